"""The workspace.yaml that tells Dagster's own commands where a project is."""

import json


def text(project_folder: str = ".") -> str:
    """`project_folder` is relative to the file. Dagster reads it from the folder that it is started in."""
    return f"""\
# For `dagster dev` or `dg dev -w workspace.yaml`, started in this folder.
load_from:
  - python_module:
      location_name: shaders
      module_name: shader_assets.defs.workspace
      working_directory: {json.dumps(project_folder, ensure_ascii=False)}  # the project
"""
