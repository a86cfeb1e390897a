"""SPIR-V's grammar: the name, operands and requirements of each opcode and enumerant."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct


class Definition(Struct, frozen=True, array_like=True, gc=False):
    """An instruction or an enumerant."""

    name: str
    operands: tuple[str, ...]
    """Operand kinds. A trailing `?` marks an optional one, and `*` a repeated one."""
    capabilities: tuple[str, ...]
    """Any one of these enables it. For a capability: those that it implies."""
    extensions: tuple[str, ...]
    version: str
    """The SPIR-V version from which it needs no extension, or "None"."""
    aliases: tuple[str, ...]

    def is_core(self, version: tuple[int, int]) -> bool:
        return self.version != "None" and self.version <= "{}.{}".format(*version)


class _Tables(Struct, frozen=True):
    masks: frozenset[str]
    instructions: dict[int, Definition]
    kinds: dict[str, dict[int, Definition]]


_TABLES = msgspec.json.decode(Path(__file__).with_name("grammar.json").read_bytes(), type=_Tables)
INSTRUCTIONS = _TABLES.instructions
KINDS = _TABLES.kinds
_PAIRS = {
    "PairLiteralIntegerIdRef": ("LiteralContextDependentNumber", "IdRef"),
    "PairIdRefLiteralInteger": ("IdRef", "LiteralInteger"),
    "PairIdRefIdRef": ("IdRef", "IdRef"),
}


def op_name(op: int) -> str:
    return INSTRUCTIONS[op].name if op in INSTRUCTIONS else f"opcode {op}"


def name_of(kind: str, value: int) -> str:
    """An enumerant's name, or its number as text if the grammar is older than it."""
    entry = KINDS[kind].get(value)
    return entry.name if entry else str(value)


@cache
def values_of(kind: str) -> dict[str, int]:
    """The enumerants of `kind` by name, aliases included."""
    return {name: value for value, entry in KINDS[kind].items() for name in (entry.name, *entry.aliases)}


def enumerants(kind: str, value: int) -> list[Definition]:
    """The known enumerants that an operand's value names: one, or one for each bit of a mask."""
    table = KINDS[kind]
    if kind in _TABLES.masks:
        return [entry for bit, entry in table.items() if value & bit]
    return [table[value]] if value in table else []


def operands(op: int, words: Sequence[int], literal_words: int = 1) -> Iterator[tuple[str, int]]:
    """The kind and the index in `words` of each operand. An unknown opcode has none.

    `literal_words` is the width of an OpSwitch's cases or an OpConstant's value.
    """
    pending = list(reversed(INSTRUCTIONS[op].operands)) if op in INSTRUCTIONS else []
    index = 0
    while pending and index < len(words):
        kind = pending.pop()
        if kind[-1] == "*":
            pending.append(kind)
        kind = kind.rstrip("?*")
        if kind in _PAIRS:
            pending += reversed(_PAIRS[kind])
            continue
        yield kind, index
        if kind == "LiteralString":
            while index < len(words) and words[index] >> 24:
                index += 1
        elif kind == "LiteralContextDependentNumber":
            index += literal_words - 1
        elif kind == "LiteralSpecConstantOpInteger":
            inner = INSTRUCTIONS.get(words[index])
            pending = list(reversed(inner.operands[2:])) if inner else []
        elif kind in KINDS:
            for entry in reversed(enumerants(kind, words[index])):
                pending += reversed(entry.operands)
        index += 1


def id_uses(op: int, words: Sequence[int], literal_words: int = 1) -> list[int]:
    """The indexes in `words` of the ids that an instruction refers to. Its own result is not one."""
    return [i for kind, i in operands(op, words, literal_words) if kind[:2] == "Id" and kind != "IdResult"]
