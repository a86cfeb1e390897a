"""The Dagster resource that says where a project and its outputs are.

A resource is an object that Dagster hands to the assets which ask for it by name. The definitions offer this
one as `shader_project`, after any prefix. The UI shows the class's docstring.
"""

from pathlib import Path

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError


class ShaderProject(dg.ConfigurableResource[None]):
    """A shader project's folders, builder and published files, for a team's own assets to use."""

    project: str
    out: str | None = None
    cache: str | None = None
    jobs: int | None = None
    profile: str | None = None

    def builder(self, scheduler: str | None = None) -> Builder:
        """Returns a new builder for the project. `scheduler` is the address of a Dask cluster to build on."""
        return Builder(
            self.project,
            out=self.out,
            cache=self.cache,
            jobs=self.jobs,
            scheduler=scheduler,
            profile=self.profile,
            for_dagster=True,
        )

    def files(self, asset: str, target: str) -> list[Path]:
        """Returns the paths of the files that an asset has published for one target, as far as they exist.

        `asset` is a name such as `forward/forward_spirv.cpp`, without any prefix. Raises ConfigError if the
        project has no such asset.
        """
        planned = self.builder().plan()
        steps = [step for step in planned.steps if step.asset == asset]
        if not steps:
            raise ConfigError(f"{self.project} has no asset {asset}")
        paths = (
            planned.project.out / path for step in steps if step.partition == target for path in step.files
        )
        return [path for path in paths if path.exists()]
