"""A project as Dagster definitions. It translates steps, and holds no shader logic. See docs/dagster.md."""

from shader_assets.defs.definitions import build_definitions

__all__ = ["build_definitions"]
