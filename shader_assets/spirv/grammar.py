"""SPIR-V's grammar: the name, operands and requirements of each opcode and enumerant.

An enumerant is a named value of an operand kind, such as `Uniform` of the kind `StorageClass`. The tables are
in grammar.json, which tools/generate_grammar.py writes.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct


class Definition(Struct, frozen=True, array_like=True, gc=False):
    """The grammar's entry for one opcode or enumerant: its operands, and what a module needs to use it."""

    name: str
    operands: tuple[str, ...]
    """Operand kinds. A trailing `?` marks an optional one, and `*` a repeated one."""
    capabilities: tuple[str, ...]
    """Any one of these enables it. For a capability: those that it implies."""
    extensions: tuple[str, ...]
    """Before `version`, a module needs any one of these SPIR-V extensions."""
    version: str
    """The SPIR-V version from which it needs no extension, or "None"."""
    aliases: tuple[str, ...]

    def is_core(self, version: tuple[int, int]) -> bool:
        """Returns whether a module of this SPIR-V version, such as `(1, 3)`, needs no extension for it."""
        return self.version != "None" and self.version <= "{}.{}".format(*version)


class _Tables(Struct, frozen=True):
    """The contents of grammar.json."""

    masks: frozenset[str]
    """The operand kinds whose values are sets of bits."""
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
    """Returns an opcode's name, such as `OpLoad`, or `opcode 9999` for one that the grammar lacks."""
    return INSTRUCTIONS[op].name if op in INSTRUCTIONS else f"opcode {op}"


def name_of(kind: str, value: int) -> str:
    """Returns an enumerant's name: `name_of("StorageClass", 2)` gives `Uniform`.

    A value that is newer than the grammar gives its number as text.
    """
    entry = KINDS[kind].get(value)
    return entry.name if entry else str(value)


@cache
def values_of(kind: str) -> dict[str, int]:
    """Returns the number of each enumerant of an operand kind such as `BuiltIn`, by name and by alias."""
    return {name: value for value, entry in KINDS[kind].items() for name in (entry.name, *entry.aliases)}


def enumerants(kind: str, value: int) -> list[Definition]:
    """Returns the grammar's entries for an operand's value: one entry, or for a mask one for each set bit.

    `kind` names the operand's enumeration, such as `Decoration` or `ImageOperands`. Values and bits that the
    grammar lacks are left out.
    """
    table = KINDS[kind]
    if kind in _TABLES.masks:
        return [entry for bit, entry in table.items() if value & bit]
    return [table[value]] if value in table else []


def operands(op: int, words: Sequence[int], literal_words: int = 1) -> Iterator[tuple[str, int]]:
    """Yields each operand of an instruction, as its kind (such as `IdRef`) and its first index in `words`.

    An unknown opcode has none. `literal_words` is how many words an OpSwitch's case or an OpConstant's value
    takes: 2 for a 64-bit type.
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
    """Returns the indexes in `words` of the ids that an instruction refers to, its result type included.

    Its own result is left out. `literal_words` is how many words each case of an OpSwitch takes.
    """
    return [i for kind, i in operands(op, words, literal_words) if kind[:2] == "Id" and kind != "IdResult"]
