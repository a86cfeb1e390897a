"""A project as Dagster definitions. It translates steps, and holds no shader logic. See docs/dagster.md."""

from shader_assets.defs.component import ShaderProjectComponent
from shader_assets.defs.definitions import build_definitions
from shader_assets.defs.project import ShaderProject
from shader_assets.defs.translator import ShaderAsset, ShaderTranslator

__all__ = ["ShaderAsset", "ShaderProject", "ShaderProjectComponent", "ShaderTranslator", "build_definitions"]
