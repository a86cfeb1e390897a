"""Refuses the casts and sizes that Slang computes otherwise than DXC. It goes by tokens, not by types."""

import math
import re
from collections.abc import Sequence

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal, Type, type_named
from shader_assets.compilers.unit import CompileOptions

_NAME = r"(?:\w+ :: )*(?P<name>[A-Za-z_]\w*)"
_CAST = re.compile(
    rf"(?:[^\w\s>]|\breturn) \( (?:const )?{_NAME}(?P<lengths>(?: \[ [^]]*\])*) \)"
    r"(?= (?:\( )*(?P<operand>[-\w.]+))"
)
_SIZE = re.compile(rf"\b(?P<word>sizeof \(|(?:Load|Store) <) {_NAME}")
_STORE = re.compile(r"\. Store \( [^;]*, (?P<name>\w+) \) ;")
_ATOMIC = re.compile(r"\. (?P<name>InterlockedM(?:in|ax)) \( [^;,]*, (?:0x[\da-fA-F]+|\d+) [,)]")
_CHANGING_BRANCH = re.compile(r"(?P<name>\?) [^;,]*(?:\+\+|--| [-+*/%&|^]?= )")
_ZERO = re.compile(r"(0+\.?0*|\.0+)[fFuU]?|false")
_OF_FOUR_BYTES = ("bool", "int", "uint", "dword", "float", "int32_t", "uint32_t", "float32_t")


def refuse_expressions(tokens: Sequence[str], found: Declarations, options: CompileOptions) -> None:
    # With one word for each token, the spaces before a match count the tokens before it.
    text = " ".join('""' if token[0] == '"' else token for token in tokens)
    types = {name.rpartition(".")[2]: each for name, each in found.types.items()}
    is_aligned = options.hlsl_packing in ("vulkan", "gl")

    def refuse(construct: str, match: re.Match[str]) -> None:
        raise Refusal(construct, text.count(" ", 0, match.start("name")))

    for match in _CAST.finditer(text):
        if _fills_a_whole(match, types, text):
            refuse(f"a cast of anything but 0 to `{match['name']}{match['lengths'].replace(' ', '')}`", match)
    for match in _SIZE.finditer(text):
        named = types.get(match["name"]) or type_named(match["name"])
        if match["word"].startswith("sizeof"):
            # The type of a variable may be any.
            candidates = [named] if named.is_numeric or match["name"] in types else list(types.values())
            if not all(map(_has_the_same_size, candidates)):
                refuse(f"`sizeof({match['name']})`", match)
        elif not _lies_alike(named, found, is_aligned):
            refuse(f"`{match['word'].replace(' ', '')}{match['name']}>`, for the layout of that type,", match)
    for match in _STORE.finditer(text):
        if not all(
            _lies_alike(each, found, is_aligned) for each in _structs_named(match["name"], types, text)
        ):
            refuse(f"the `Store` of `{match['name']}`, for the layout of its type,", match)
    for match in _ATOMIC.finditer(text):
        refuse(f"`{match['name']}` with a literal that lacks a `u`", match)
    for match in _CHANGING_BRANCH.finditer(text) if options.hlsl.version < 2021 else ():
        refuse("a `?:` that changes a variable, which HLSL before 2021 does in both branches,", match)


def _structs_named(variable: str, types: dict[str, Type], text: str) -> list[Type]:
    """The struct types with which a variable of this name, or a buffer of them, is declared anywhere."""
    names = re.findall(rf"(\w+) (?:> )?{re.escape(variable)}\b", text)
    return [types[name] for name in names if name in types and types[name].record]


def _fills_a_whole(cast: re.Match[str], types: dict[str, Type], text: str) -> bool:
    """DXC gives a scalar to every part of a struct or array, and Slang only to the first."""
    name, operand = cast["name"], cast["operand"]
    target = types.get(name) or type_named(name)
    if _ZERO.fullmatch(operand) or not (name in types or target.is_numeric):
        return False
    return bool(
        target.lengths or cast["lengths"] or (target.record and not _structs_named(operand, types, text))
    )


def _scalars(kind: Type) -> set[str]:
    if kind.record is None:
        return {kind.name}
    return {name for member in kind.record.members for name in _scalars(member.type)}


def _has_the_same_size(kind: Type) -> bool:
    """Slang counts a bool as one byte, and pads no struct at its end."""
    scalars = _scalars(kind)
    return "bool" not in scalars and (len(scalars) == 1 or scalars <= set(_OF_FOUR_BYTES))


def _lies_alike(kind: Type, found: Declarations, is_aligned: bool) -> bool:
    """In a raw buffer, Slang leaves no gaps, and DXC places members as in a structured buffer."""
    if kind.record is None:
        return len(kind.shape) < 2 or kind.name not in ("bool", "int", "uint")
    offset = 0
    for member in kind.record.members:
        inner = member.type
        if member.bits or member.attributes or not _scalars(inner) <= set(_OF_FOUR_BYTES):
            return False
        size, alignment = _size_and_alignment(inner, found)
        if len(inner.shape) == 1 and not inner.lengths:
            fits = offset % 16 + size <= 16
        else:
            fits = offset % alignment == size % alignment == 0 and 3 not in inner.shape
        if not (_lies_alike(inner, found, is_aligned) and (fits or not is_aligned)):
            return False
        offset += size * found.element_count(member)
    return True


def _size_and_alignment(kind: Type, found: Declarations) -> tuple[int, int]:
    """Of one element, with no gaps. The alignment is at least that of std430."""
    if kind.record is None:
        return 4 * math.prod(kind.shape), min(16, 4 * 2 ** (max(kind.shape, default=1) - 1))
    parts = [
        (_size_and_alignment(each.type, found), found.element_count(each)) for each in kind.record.members
    ]
    return sum(size * count for (size, _), count in parts), max((each for (_, each), _ in parts), default=4)
