"""Changes a tool's text where no change to the module would do, and fails if the text is not as expected."""

import re
from collections.abc import Callable

from shader_assets.errors import ShaderError


def unknown(what: str, maker: str = "SPIRV-Cross wrote") -> ShaderError:
    """Returns the error for generated text that is not as expected, as from another version of the tool.

    It reads "`maker` `what` in a way that shader-assets does not know".
    """
    return ShaderError(f"{maker} {what} in a way that shader-assets does not know")


def replace(text: str, pattern: str, new: str | Callable[[re.Match[str]], str], what: str) -> str:
    """Returns `text` with every match of `pattern` replaced by `new`. `^` and `$` match at each line.

    If nothing matches, it raises a ShaderError that names `what` was looked for.
    """
    text, count = re.subn(pattern, new, text, flags=re.M)
    if not count:
        raise unknown(what)
    return text
