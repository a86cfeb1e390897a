"""The module that a workspace.yaml has Dagster load. Its `working_directory` is the project."""

import gc
import os
import sys
from pathlib import Path

import dagster as dg

from shader_assets.defs import build_definitions, warm
from shader_assets.errors import ConfigError
from shader_assets.project import profiles


def _project() -> Path:
    """Returns the project's folder, which is the `working_directory` in workspace.yaml.

    Raises ConfigError if that is relative and Dagster was started in another folder than the file's.
    """
    # Dagster tells a module its working directory in only one way: it is first on the path during the import.
    folder = Path(sys.path[0])
    is_beside_ours = (b"shader_assets" in file.read_bytes() for file in Path().glob("workspace.y*ml"))
    if not folder.is_absolute() and not any(is_beside_ours):
        raise ConfigError(
            "Dagster looks for the project from the folder that it is started in: "
            "start it beside workspace.yaml, or run `shader-assets dev PROJECT`"
        )
    return folder


# This process is ours alone. Definitions and events are many small objects that live long, and by default
# Python would search them for cycles over and over.
gc.freeze()
gc.set_threshold(100_000)

warm.enable(_project())

# The jobs name their own executor. This one is for what is materialized from the lineage view.
defs = dg.Definitions.merge(
    build_definitions(_project(), profile=os.environ.get(profiles.OF_DEV), survive_errors=True),
    dg.Definitions(executor=dg.in_process_executor),
)
