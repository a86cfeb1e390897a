"""The files for Dagster's own commands: a workspace.yaml that says where a project is, and their settings."""

import json

SETTINGS = """\
# For `dagster dev`, started in this folder without DAGSTER_HOME. `shader-assets dev` does not use this file.
telemetry:
  enabled: false
"""
"""The text of the dagster.yaml beside it. Dagster decides on telemetry before it loads any code of ours."""


def text(project_folder: str = ".") -> str:
    """Returns the text of a workspace.yaml that loads the project in `project_folder`.

    Dagster resolves a relative folder from where it is started, so that must be the file's own folder.
    """
    return f"""\
# For `dagster dev`, started in this folder.
load_from:
  - python_module:
      location_name: shaders
      module_name: shader_assets.defs.workspace
      working_directory: {json.dumps(project_folder, ensure_ascii=False)}  # the project
"""
