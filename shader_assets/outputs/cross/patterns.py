"""Changes to a tool's text, for what no change to the module can do. Each fails if it finds nothing."""

import re
from collections.abc import Callable

from shader_assets.errors import ShaderError


def unknown(what: str, maker: str = "SPIRV-Cross wrote") -> ShaderError:
    return ShaderError(f"{maker} {what} in a way that shader-assets does not know")


def replace(text: str, pattern: str, new: str | Callable[[re.Match[str]], str], what: str) -> str:
    """`^` and `$` match at each line."""
    text, count = re.subn(pattern, new, text, flags=re.M)
    if not count:
        raise unknown(what)
    return text
