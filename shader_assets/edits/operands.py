"""Converts a decoration's operands between the values that users write and SPIR-V words, by the grammar."""

import struct
from collections.abc import Callable, Sequence

from shader_assets.base.suggestions import did_you_mean
from shader_assets.edits.parameter_types import DecorationValue, Operand
from shader_assets.spirv import grammar
from shader_assets.spirv.module import decode_string, encode_string


def enumerant(kind: str, name: str) -> int:
    """Returns the number of a SPIR-V enumerant: `("Decoration", "flat")` gives that of `Flat`.

    `kind` is the grammar's name for the enumeration. Letter case is ignored. An unknown name raises a
    ValueError that suggests the nearest ones.
    """
    known = {spelling.lower(): spelling for spelling in grammar.values_of(kind)}
    if name.lower() not in known:
        raise ValueError(f"SPIR-V has no {kind} `{name}`{did_you_mean(name, known.values())}")
    return grammar.values_of(kind)[known[name.lower()]]


def kinds(decoration: int, count: int) -> list[str]:
    """Returns the grammar's kind for each operand of a decoration, such as `LiteralInteger` or `BuiltIn`.

    If the last operand may repeat, it is repeated until the list has `count` kinds. An unknown decoration is
    taken to have integers.
    """
    entry = grammar.KINDS["Decoration"].get(decoration)
    listed = list(entry.operands) if entry else ["LiteralInteger*"]
    if listed and listed[-1].endswith("*"):
        return listed[:-1] + [listed[-1][:-1]] * (count - len(listed) + 1)
    return listed


def encode(decoration: int, value: DecorationValue, find_id: Callable[[str], int]) -> list[int]:
    """Returns the operand words for a decoration's value, which is `true` if it has no operands.

    `find_id` gives the id of a name, for an operand that is an id. A value that does not fit raises a
    ValueError that says what the decoration takes.
    """
    values = value if isinstance(value, tuple) else () if value is True else (value,)
    wanted = kinds(decoration, len(values))
    usage = f"{grammar.name_of('Decoration', decoration)} takes {', '.join(map(_describe, wanted)) or 'true'}"
    if len(wanted) != len(values):
        raise ValueError(usage)
    words: list[int] = []
    for kind, item in zip(wanted, values, strict=True):
        if isinstance(item, bool):
            raise ValueError(usage)
        if kind == "LiteralInteger" and isinstance(item, int) and 0 <= item < 2**32:
            words.append(item)
        elif kind == "LiteralFloat" and not isinstance(item, str) and abs(item) < 3.4e38:
            words += struct.unpack("<I", struct.pack("<f", item))
        elif kind == "LiteralString" and isinstance(item, str) and "\0" not in item:
            words += encode_string(item)
        elif kind.startswith("Id") and isinstance(item, str):
            words.append(find_id(item))
        elif kind in grammar.KINDS and isinstance(item, str):
            words.append(sum({enumerant(kind, name.strip()) for name in item.split("|")}))
        else:
            raise ValueError(usage)
    return words


def decode(decoration: int, words: Sequence[int]) -> DecorationValue:
    """Returns a decoration's operand words as the value that a user would write: the reverse of `encode`."""
    values: list[Operand] = []
    index = 0
    for kind in kinds(decoration, len(words)):
        if index >= len(words):
            break
        word, start, index = words[index], index, index + 1
        if kind == "LiteralString":
            text, index = decode_string(words, start)
            values.append(text)
        elif kind == "LiteralFloat":
            values += struct.unpack("<f", struct.pack("<I", word))
        elif kind in grammar.KINDS:
            values.append(
                "|".join(e.name for e in grammar.enumerants(kind, word)) or grammar.name_of(kind, word)
            )
        else:
            values.append(f"%{word}" if kind.startswith("Id") else word)
    return tuple(values) if len(values) > 1 else values[0] if values else True


def _describe(kind: str) -> str:
    """Returns the words that an error message uses for a kind of operand."""
    plain = {
        "LiteralInteger": "a whole number from 0 up",
        "LiteralFloat": "a number",
        "LiteralString": "text",
    }
    return plain.get(
        kind, "the name of a constant or variable" if kind[:2] == "Id" else f"the name of a {kind}"
    )
