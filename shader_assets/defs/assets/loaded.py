"""The project as it was when Dagster loaded the definitions, and the tags that its runs carry."""

from collections.abc import Iterable, Sequence

import dagster as dg
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.names import Names
from shader_assets.defs.project import ShaderProject

PROJECT_TAG = "shader-assets/project"
"""The tag that tells a project's runs from others. Its value is the key of the project's report."""
VERIFY_TAG = "shader-assets/verify"
"""The tag that makes a run rebuild without the cache, and compare the bytes with the cached ones."""
planned_ahead: list[Graph] = []
"""The graph that a run's process has made at its start, if any. The run takes it, and need not plan again."""


class LoadedProject(Struct, frozen=True):
    """The assets, names and jobs that Dagster has loaded. The files on disk may have changed since."""

    project: ShaderProject
    graph: Graph
    names: Names
    partitions: dg.StaticPartitionsDefinition
    """One for each target."""
    ops: dict[str, str]
    """For each asset, the name of its op: the Dagster function that reports it in a run."""
    jobs: dict[str, list[str]]
    """The assets of each job."""

    def plan(self) -> Graph:
        """Reads the project from disk again, and returns its present graph. Raises ConfigError."""
        return planned_ahead.pop() if planned_ahead else Graph(self.project.builder().plan())

    def assets_among(self, keys: Iterable[dg.AssetKey]) -> list[str]:
        """Returns the names of the project's built assets that have one of `keys`, in dependency order."""
        chosen = set(self.names.from_keys(keys))
        return [name for name in self.graph.assets if name in chosen]

    def selected_by(self, run: dg.DagsterRun) -> Sequence[str]:
        """Returns the names of the project's assets that a run builds: its selection, or all its job's.

        A run of the whole of a team's own job does not say which those are, and gives none.
        """
        if run.asset_selection or run.asset_check_selection:
            return self.assets_among(run.asset_selection or ())
        return self.jobs.get(run.job_name, ())
