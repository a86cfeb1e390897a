# For Dagster's own commands, which docs/reference/dagster.md describes. It loads from any folder.
load_from:
  - python_file:
      location_name: shaders
      relative_path: shader_assets/defs/workspace.py
      working_directory: shaders  # the project
