"""What one loading of the definitions knows. The project may have changed since."""

from collections.abc import Sequence

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.names import Names
from shader_assets.defs.project import ShaderProject

PROJECT_TAG = "shader-assets/project"
"""On the runs of our jobs: the key of the project's report."""
VERIFY_TAG = "shader-assets/verify"
"""On a run: rebuild without the cache, and compare."""


class Loaded(Struct, frozen=True):
    project: ShaderProject
    graph: Graph
    names: Names
    ops: dict[str, str]
    """The op of each asset."""
    jobs: dict[str, Sequence[str]]
    """The assets of each job."""

    def plan(self) -> Graph:
        """The project as it is now. Raises ConfigError."""
        return Graph(self.project.builder().plan())

    def selected_by(self, run: dg.DagsterRun) -> list[str] | None:
        """Our assets in a run, as far as the run says: its selection, or else all of its job's.

        None for a team's own job.
        """
        if run.asset_selection or run.asset_check_selection:
            chosen = set(self.names.of_keys(run.asset_selection or ()))
            return [name for name in self.graph.assets if name in chosen]
        return list(self.jobs[run.job_name]) if run.job_name in self.jobs else None
