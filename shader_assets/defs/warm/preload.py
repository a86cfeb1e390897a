"""Loads a project's definitions and the modules that a run needs, so that runs start with them in memory.

Python's fork server imports this once, and each run is a fork of that process.
"""

import contextlib
import gc
import importlib
import os
import sys
import tempfile
from pathlib import Path

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.loaded import planned_ahead
from shader_assets.defs.warm import PROJECT_VARIABLE
from shader_assets.engine.identity import code_digest
from shader_assets.project import profiles
from shader_assets.report import page
from shader_assets.tracking.recorder import Recorder

_WORKSPACE = "shader_assets.defs.workspace"
_PROJECT = os.environ[PROJECT_VARIABLE]


def _plan() -> Graph | None:
    """Returns the project's present graph, or None if the project cannot be read."""
    try:
        return Graph(Builder(_PROJECT, profile=os.environ.get(profiles.OF_DEV), for_dagster=True).plan())
    except Exception:  # A run then loads the definitions itself, and Dagster reports what goes wrong.
        return None


def drop_if_stale() -> None:
    """Forgets the loaded definitions if the project would now give others. Dagster then loads them anew."""
    planned_ahead.clear()
    if _loaded and (graph := _plan()) and graph.version_of_shape == _loaded.version_of_shape:
        planned_ahead.append(graph)
    else:
        sys.modules.pop(_WORKSPACE, None)


def _load_definitions() -> None:
    """Imports the definitions as Dagster would, with the project first on the path, and makes the jobs."""
    sys.path.insert(0, _PROJECT)
    try:
        workspace = importlib.import_module(_WORKSPACE)
    finally:
        del sys.path[0]
    workspace.defs.get_repository_def().load_all_definitions()


def _rehearse() -> None:
    """Runs an empty asset in a temporary Dagster home, so that what Dagster imports on demand is loaded."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "dagster.yaml").write_text("telemetry: {enabled: false}")
        with dg.DagsterInstance.from_config(home) as instance:
            quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
            dg.materialize([dg.asset(name="empty")(lambda: None)], quiet, instance)
    for module in (
        "shader_assets.defs.storage",
        "shader_assets.defs.run_queue",
        "shader_assets.report.summaries",
        "shader_assets.report.table",
    ):
        importlib.import_module(module)
    page.template()


code_digest(Recorder())  # It is computed once, and must be that of the code which is loaded now.
_loaded = _plan()
# The fork server must start in any case. A run then meets the same error, and reports it.
with contextlib.suppress(Exception):
    _load_definitions()
    _rehearse()
drop_if_stale()
gc.freeze()
