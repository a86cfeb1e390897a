"""Lets a `dg` project declare a shader project in a `defs.yaml`, as what Dagster calls a component."""

import dagster as dg

from shader_assets.defs.definitions import build_definitions
from shader_assets.defs.translator import ShaderTranslator


class ShaderProjectComponent(dg.Component, dg.Model, dg.Resolvable):
    """The shaders of a shader-assets project. Paths count from the folder of the `defs.yaml`."""

    project: str
    prefix: str | None = None
    out: str | None = None
    cache: str | None = None
    jobs: int | None = None
    profile: str | None = None
    automation: bool = True

    def get_translator(self) -> ShaderTranslator:
        """Returns the translator that chooses asset keys, groups, owners and tags. Override it in a subclass.

        The default changes nothing.
        """
        return ShaderTranslator()

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        """Returns the project's definitions. A wrong shaders.toml fails its runs, and not the loading."""
        return build_definitions(
            context.path / self.project,
            prefix=self.prefix,
            out=context.path / self.out if self.out else None,
            cache=context.path / self.cache if self.cache else None,
            jobs=self.jobs,
            profile=self.profile,
            automation=self.automation,
            translator=self.get_translator(),
            survive_errors=True,
        )
