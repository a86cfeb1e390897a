"""What a team's own pass needs to find things in a module."""

from shader_assets.spirv.changes import forget
from shader_assets.spirv.index import ACCESS_CHAINS, ARRAYS, Index, decoration_of, drop_unused_function_types

__all__ = ["ACCESS_CHAINS", "ARRAYS", "Index", "decoration_of", "drop_unused_function_types", "forget"]
