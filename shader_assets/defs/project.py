"""The resource that says where a project and its outputs are."""

from pathlib import Path

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError


class ShaderProject(dg.ConfigurableResource[None]):
    """The definitions offer one as `shader_project`, after any prefix, for a team's own assets."""

    project: str
    out: str | None = None
    cache: str | None = None
    jobs: int | None = None

    def builder(self, scheduler: str | None = None) -> Builder:
        return Builder(self.project, out=self.out, cache=self.cache, jobs=self.jobs, scheduler=scheduler)

    def files(self, asset: str, target: str) -> list[Path]:
        """The published files of an asset such as `forward/forward_spirv.cpp`, named without any prefix."""
        planned = self.builder().plan()
        steps = [step for step in planned.steps if step.asset == asset]
        if not steps:
            raise ConfigError(f"{self.project} has no asset {asset}")
        paths = (
            planned.project.out / path for step in steps if step.partition == target for path in step.files
        )
        return [path for path in paths if path.exists()]
