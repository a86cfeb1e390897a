"""The import path that the manual gives a team's own passes for `Index`, which finds things in a module."""

from shader_assets.spirv.index import Index

__all__ = ["Index"]
