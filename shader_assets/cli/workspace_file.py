"""The workspace.yaml that tells Dagster's own commands where a project is."""

import json


def text(project_folder: str = ".") -> str:
    """Returns the text of a workspace.yaml that loads the project in `project_folder`.

    Dagster resolves a relative folder from where it is started, so that must be the file's own folder.
    """
    return f"""\
# For `dagster dev` or `dg dev -w workspace.yaml`, started in this folder.
load_from:
  - python_module:
      location_name: shaders
      module_name: shader_assets.defs.workspace
      working_directory: {json.dumps(project_folder, ensure_ascii=False)}  # the project
"""
