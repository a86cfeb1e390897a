"""What passes need from outside this package."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from shader_assets.errors import Diagnostic
from shader_assets.sources import Read


class Tools(Struct, frozen=True):
    validate: Callable[[bytes], None]
    """Raises ShaderError if the module is not valid."""
    optimize: Callable[[bytes, Sequence[str]], tuple[bytes, list[Diagnostic]]]
    """Runs spirv-opt's flags."""
    read: Read
    """The project's files. What it gives is part of the cache key, so passes read nothing any other way."""
