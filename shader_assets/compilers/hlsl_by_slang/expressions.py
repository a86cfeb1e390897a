"""Refuses the HLSL expressions that Slang computes otherwise than DXC, such as some casts and sizes.

It goes by tokens, and does not work out the types of expressions.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal, Type, type_named
from shader_assets.compilers.unit import CompileOptions

_NAME = r"(?::: )?(?:\w+ :: )*(?P<name>[A-Za-z_]\w*)"
_CAST = re.compile(
    rf"(?<!\w )(?:return )?\( (?:const )?{_NAME}(?: const)?(?P<lengths>(?: \[ [^]]*\])*) \) (?=[-+~!.(\w])"
)
_DECLARED = re.compile(r"(?<!\S)(\w+)(?= (?:> )?([A-Za-z_]\w*))")
_SIZE = re.compile(rf"\b(?P<word>sizeof \(|(?:Load|Store) <) {_NAME}")
_STORE = re.compile(r"\. Store \( [^;]*, (?P<name>\w+) \) ;")
_ATOMIC = re.compile(r"\. (?P<name>InterlockedM(?:in|ax)) \( [^;,]*, (?:0x[\da-fA-F]+|\d+) [,)]")
_CHANGING_BRANCH = re.compile(r"(?P<name>\?) [^;,?]*(?:\+\+|--| [-+*/%&|^]?= )")
_TOKEN = re.compile(r"\S+")
_ZERO = re.compile(r"(0+\.?0*|\.0+|0x0+)[fFuU]?|false")
_OF_FOUR_BYTES = ("bool", "int", "uint", "dword", "float", "int32_t", "uint32_t", "float32_t")


class _Names:
    """The types that each unqualified name may have in any scope.

    `text` is the source's tokens, with spaces.
    """

    def __init__(self, found: Declarations, text: str) -> None:
        self._types: defaultdict[str, list[Type]] = defaultdict(list)
        for name, kind in found.types.items():
            self._types[name.rpartition(".")[2]].append(kind)
        self._declared_as: defaultdict[str, list[str]] = defaultdict(list)
        for type_name, name in set(_DECLARED.findall(text)):
            self._declared_as[name].append(type_name)

    def types(self, name: str) -> list[Type]:
        """Returns the declared types with this name, or else the built-in numeric one, or else none."""
        return self._types.get(name) or ([built_in] if (built_in := type_named(name)).is_numeric else [])

    def types_of(self, variable: str) -> list[Type]:
        """Returns the types of all variables, members and functions with this name.

        A buffer gives its elements'.
        """
        return [kind for name in self._declared_as.get(variable, ()) for kind in self.types(name)]


def refuse_expressions(tokens: Sequence[str], found: Declarations, options: CompileOptions) -> None:
    """Raises Refusal for the first cast, `sizeof`, raw buffer access or `?:` that Slang would get wrong."""
    # With one word for each token, the spaces before a match count the tokens before it.
    text = " ".join('""' if token[0] == '"' else token for token in tokens)
    names = _Names(found, text)
    is_aligned = options.hlsl_packing in ("vulkan", "gl")

    def refuse(construct: str, match: re.Match[str]) -> None:
        """Raises Refusal for a construct, at the token that the match's group `name` starts on."""
        raise Refusal(construct, text.count(" ", 0, match.start("name")))

    @cache
    def is_struct(variable: str) -> bool:
        """Returns whether everything with this name has a struct type."""
        return bool(types := names.types_of(variable)) and all(kind.record for kind in types)

    @cache
    def is_stored_alike(variable: str) -> bool:
        """Returns whether each struct type that this name may have is laid out alike by both compilers."""
        return all(
            _has_the_same_layout(kind, found, is_aligned) for kind in names.types_of(variable) if kind.record
        )

    # DXC gives a scalar to every part of a struct or array, and Slang only to the first.
    for match in _CAST.finditer(text):
        targets = names.types(match["name"])
        is_array = any(kind.lengths or match["lengths"] for kind in targets)
        if is_array or any(kind.record for kind in targets):
            operand = _operand(text, match.end())
            if not _ZERO.fullmatch(operand) and (is_array or not is_struct(operand)):
                whole = match["name"] + match["lengths"].replace(" ", "")
                refuse(f"a cast of anything but 0 to `{whole}`", match)
    # The type of a variable may be any.
    all_sizes_agree = "sizeof" not in tokens or all(map(_has_the_same_size, found.types.values()))
    for match in _SIZE.finditer(text):
        types = names.types(match["name"])
        if match["word"].startswith("sizeof"):
            if not (all(map(_has_the_same_size, types)) if types else all_sizes_agree):
                refuse(f"`sizeof({match['name']})`", match)
        elif not all(_has_the_same_layout(kind, found, is_aligned) for kind in types):
            refuse(f"`{match['word'].replace(' ', '')}{match['name']}>`, for the layout of that type,", match)
    for match in _STORE.finditer(text):
        if not is_stored_alike(match["name"]):
            refuse(f"the `Store` of `{match['name']}`, for the layout of its type,", match)
    for match in _ATOMIC.finditer(text):
        refuse(f"`{match['name']}` with a literal that lacks a `u`", match)
    for match in _CHANGING_BRANCH.finditer(text) if options.hlsl.version < 2021 else ():
        refuse("a `?:` that changes a variable, which HLSL before 2021 does in both branches,", match)


def _operand(text: str, start: int) -> str:
    """Returns the name or literal that gives a cast's operand its type, as `c` in `(a.b[1].c)`.

    The operand starts at the offset `start` of `text`. The result is empty if the operand has an operator.
    """
    word, around, inside = "", 0, 0
    for match in _TOKEN.finditer(text, start):
        token = match[0]
        if inside or (word and token in ("(", "[")):
            inside += (token in ("(", "[")) - (token in (")", "]"))
        elif token == "(" or (token == ")" and around):
            around += 1 if token == "(" else -1
        elif token in (".", "::"):
            word = ""
        elif not word and (token[-1].isalnum() or token[-1] in "._"):
            word = token
        else:
            return "" if around else word
    return word


def _scalars(kind: Type) -> set[str]:
    """Returns the names of the scalar types that a type is made of."""
    if kind.record is None:
        return {kind.name}
    return {name for member in kind.record.members for name in _scalars(member.type)}


def _has_the_same_size(kind: Type) -> bool:
    """Returns whether `sizeof` a type is sure to be the same in Slang and DXC.

    Slang counts a bool as one byte, and pads no struct at its end.
    """
    scalars = _scalars(kind)
    return "bool" not in scalars and (len(scalars) == 1 or scalars <= set(_OF_FOUR_BYTES))


def _has_the_same_layout(kind: Type, found: Declarations, is_aligned: bool) -> bool:
    """Returns whether Slang and DXC lay a type out alike in a ByteAddressBuffer.

    Slang leaves no gaps, and DXC places members as in a structured buffer. `is_aligned` says that the packing
    rule aligns vectors there.
    """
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
        if not (_has_the_same_layout(inner, found, is_aligned) and (fits or not is_aligned)):
            return False
        offset += size * found.element_count(member)
    return True


def _size_and_alignment(kind: Type, found: Declarations) -> tuple[int, int]:
    """Returns the size in bytes, with no gaps, and the alignment of one element of a type of 4-byte scalars.

    The alignment is at least that of std430.
    """
    if kind.record is None:
        return 4 * math.prod(kind.shape), min(16, 4 * 2 ** (max(kind.shape, default=1) - 1))
    parts = [
        (_size_and_alignment(member.type, found), found.element_count(member))
        for member in kind.record.members
    ]
    size = sum(size * count for (size, _), count in parts)
    return size, max((alignment for (_, alignment), _ in parts), default=4)
