# For `dagster dev -w workspace.yaml` or `dg dev -w workspace.yaml`, started in any folder.
load_from:
  - python_file:
      location_name: shaders
      relative_path: shader_assets/defs/workspace.py
      working_directory: shaders  # the project
