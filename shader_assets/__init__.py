"""A shader build system: sources to SPIR-V or DXIL, manifests and host code.

docs/reference/python.md describes this API.
"""

TYPE_CHECKING = False  # Importing typing for it would slow the build server's client down.

if TYPE_CHECKING:
    from shader_assets.builder import BuildResult, build
    from shader_assets.errors import ConfigError, Diagnostic, ShaderAssetsError, ShaderError
    from shader_assets.layout.api import reflect
    from shader_assets.outputs.pack.read import read_pack
    from shader_assets.report.table import report_table
    from shader_assets.spirv.module import Module

__all__ = [
    "BuildResult",
    "ConfigError",
    "Diagnostic",
    "Module",
    "ShaderAssetsError",
    "ShaderError",
    "build",
    "read_pack",
    "reflect",
    "report_table",
]
_HOMES = {
    "BuildResult": "builder",
    "build": "builder",
    "read_pack": "outputs.pack.read",
    "reflect": "layout.api",
    "Module": "spirv.module",
    "report_table": "report.table",
}
"""The module that defines each public name. The others are in `errors`."""


def __getattr__(name: str) -> object:
    """Returns one of the package's public names, and imports its module on first use."""
    # Every worker and every command imports this package, and most need none of these.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
