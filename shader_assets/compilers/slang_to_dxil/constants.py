"""Fixes specialization constants at their defaults, since Direct3D has no such constants.

Slang would make each a uniform and drop its default, so a program that knows only Vulkan's would read zeros.
"""

import re

from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.lexer import NOT_CODE
from shader_assets.source.text import Read, narrowed

NOT_FIXED = (
    "Direct3D has no specialization constants, and the build cannot fix this one at its default; declare it "
    "in a source file as `[vk::constant_id(0)] const int N = 4;`, or make it `static const`"
)
_WORDS = ("constant_id", "specialization_constant", "SpecializationConstant")
_NAME = r"(?:vk\s*(?:::|_)\s*(?:constant_id|specialization_constant)|SpecializationConstant)\b"
_ANY = rf"[\[,]\s*{_NAME}|\blayout\s*\([^()]*\bconstant_id\b"
_DECLARATION = (
    rf"(?P<attribute>\[(?P<double>\[)? *{_NAME}[^\[\],\n]*\](?(double)\])"
    r"|\blayout *\( *constant_id *=[^(),\n]*\))"
    r"(?:(?P<space>\s*)uniform\b)?(?:(?P<without_default>[\w\s]*);)?"
)
_PIECE = rf"(?s){NOT_CODE}|#(?P<directive>(?:\\\r?\n|[^\n])*)|{_DECLARATION}"


def with_defaults(read: Read, path: str) -> bytes | None:
    """Returns a file through `read`, with `static` in the place of `[vk::constant_id]` and its like."""
    data = read(path)
    if not data or path.endswith(COMPILED_MODULE):
        return data
    text = narrowed(data).decode("latin-1")
    return re.sub(_PIECE, _fixed, text).encode("latin-1") if any(word in text for word in _WORDS) else data


def _fixed(piece: re.Match[str]) -> str:
    """Returns what stands for a comment, a literal, a directive or the start of a constant's declaration."""
    if piece["directive"]:  # By itself, so that the next line is not taken for the rest of a declaration.
        return "#" + re.sub(_PIECE, _fixed, piece["directive"])
    if not piece["attribute"]:
        return piece[0]
    zeroed = piece["without_default"] and f"{piece['without_default']} = {{}};"
    return f"static {piece['space'] or ''}{zeroed or ''}"


def refuse_others(attempt: Attempt) -> None:
    """Raises ShaderError if the source still has a specialization constant, as where macros spell it."""
    if attempt.mentions(*_WORDS) and any(re.search(_ANY, code) for code in attempt.code.values()):
        raise attempt.error(NOT_FIXED, rf"{_ANY}|{'|'.join(_WORDS)}")
