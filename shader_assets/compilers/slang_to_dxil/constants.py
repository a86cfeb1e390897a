"""Fixes specialization constants at their defaults, since Direct3D has no such constants.

Slang would make each a uniform and drop its default, so a program that knows only Vulkan's would read zeros.
"""

import re

from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.text import Read, narrowed

NOT_FIXED = (
    "Direct3D has no specialization constants, and the build cannot fix this one at its default; declare it "
    "in a source file as `[vk::constant_id(0)] const int N = 4;`, or make it `static const`"
)
_WORDS = ("constant_id", "specialization_constant", "SpecializationConstant")
_NAME = r"(?:vk\s*(?:::|_)\s*(?:constant_id|specialization_constant)|SpecializationConstant)\b"
_ANY = rf"[\[,]\s*{_NAME}|\blayout\s*\([^()]*\bconstant_id\b"
_DECLARATION = re.compile(
    rf"(?:\[(?P<double>\[)? *{_NAME}[^\[\],\n]*\](?(double)\])|\blayout *\( *constant_id *=[^(),\n]*\))"
    r"(?:(?P<space>\s*)uniform\b)?(?:(?P<without_default>[\w\s]*);)?".encode()
)


def with_defaults(read: Read, path: str) -> bytes | None:
    """Returns a file through `read`, with `static` in the place of `[vk::constant_id]` and its like."""
    data = read(path)
    if not data or path.endswith(COMPILED_MODULE) or b"onstant" not in (data := narrowed(data)):
        return data

    def fixed(match: re.Match[bytes]) -> bytes:
        """Returns the start of a static variable's declaration. One without a default is zero."""
        rest = match["without_default"]
        return b"static " + (match["space"] or b"") + (rest + b" = {};" if rest else b"")

    return _DECLARATION.sub(fixed, data)


def refuse_others(attempt: Attempt) -> None:
    """Raises ShaderError if the source still has a specialization constant, as where macros spell it."""
    if attempt.mentions(*_WORDS) and any(re.search(_ANY, code) for code in attempt.code.values()):
        raise attempt.error(NOT_FIXED, rf"{_ANY}|{'|'.join(_WORDS)}")
