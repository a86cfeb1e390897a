"""Reads the types, functions and metadata of a DXIL program, which is a module of LLVM 3.7.

DXIL states its resources, signatures and entry points as metadata. docs/DXIL.rst in DXC's source specifies
them. Malformed data raises one of the errors that `container.reading` reports.
"""

from functools import cached_property
from typing import Any

from msgspec import Struct

from shader_assets.dxil.bitstream import Bitstream, Block, Record

Node = Any
"""Metadata: a list of nodes, a `str`, an unsigned `int`, another constant as a `Value`, or None."""

_CONSTANTS, _FUNCTION_BODY, _SYMBOLS, _METADATA, _TYPES = 11, 12, 14, 15, 17
_DATA_LAYOUT, _VARIABLE, _FUNCTION, _ALIAS = 3, 7, 8, 14
_INTERNAL = 3
_TYPE_COUNT, _STRUCT_NAME = 1, 19
_SET_TYPE, _NULL, _INTEGER = 1, 2, 4
_STRING, _VALUE, _NODE, _NAME, _DISTINCT_NODE, _KIND, _NAMED_NODE = 1, 2, 3, 4, 5, 6, 10
_CALL, _EXPLICIT_TYPE = 34, 1 << 15
_FLOAT_BITS = {10: 16, 3: 32, 4: 64}


class Type(Struct, eq=False):
    """A type of LLVM. A module has each type once, so types compare by identity."""

    kind: str = "other"
    """`int`, `float`, `vector`, `array`, `struct`, `pointer`, `function` or `other`."""
    count: int = 0
    """The bits of a scalar, or the length of a vector or an array."""
    parts: "tuple[Type, ...]" = ()
    """The element, the target or the members. For a function, its result and then its parameters."""
    name: str = ""


class Value(Struct, eq=False):
    """A function, a global variable or a constant."""

    type: Type
    number: int | None = None
    """The value of an integer constant, without a sign."""
    body: Block | None = None
    is_internal: bool = False
    """Whether it is a function that other modules cannot link to."""


def tagged(node: Node) -> dict[Node, Node]:
    """Returns the values of a node that lists tags and values in turn, by tag. None has no values."""
    return dict(zip(node[::2], node[1::2], strict=True)) if node else {}


class Module:
    """The declarations in LLVM bitcode. `metadata` has the named nodes, such as `dx.resources`."""

    def __init__(self, bitcode: bytes) -> None:
        self._stream = Bitstream(bitcode)
        records, self._blocks = self._stream.read(self._stream.top)
        self._types = _types(self._records(_TYPES))
        self._values: list[Value] = []
        self.has_16_bit_types = False
        """Whether it was compiled with `-enable-16bit-types`. Otherwise such types are stored in 32 bits."""
        self._read_globals(records)
        self._read_constants()
        self.metadata = self._read_metadata()

    @cached_property
    def functions(self) -> dict[str, Value]:
        """The functions by name, both the module's own and the operations that it calls."""
        named = ((_text(operands[1:]), self._values[operands[0]]) for _, operands in self._records(_SYMBOLS))
        return {name: value for name, value in named if value.type.kind == "function"}

    def called_types(self, function: Value) -> set[Type]:
        """Returns the types of the functions that `function` calls. This decodes its body, which is slow."""
        records = self._stream.read(function.body)[0] if function.body else []
        return {self._types[call[2]] for code, call in records if code == _CALL and call[1] & _EXPLICIT_TYPE}

    def _records(self, block_id: int) -> list[Record]:
        """Returns the records of the module's blocks that have this id."""
        blocks = (block for block in self._blocks if block.id == block_id)
        return [record for block in blocks for record in self._stream.read(block)[0]]

    def _read_globals(self, records: list[Record]) -> None:
        """Numbers the variables and functions, which are the first values, and gives each body its owner."""
        bodies = (block for block in self._blocks if block.id == _FUNCTION_BODY)
        for code, operands in records:
            if code == _DATA_LAYOUT:
                self.has_16_bit_types = "f16:16" in _text(operands)
            elif code in (_VARIABLE, _FUNCTION, _ALIAS):
                type_ = self._types[operands[0]]
                self._values.append(value := Value(type_))
                if code == _FUNCTION and not operands[2]:  # It is no mere declaration.
                    value.body, value.is_internal = next(bodies, None), operands[3] == _INTERNAL

    def _read_constants(self) -> None:
        """Numbers the constants, and keeps the values of those that are integers."""
        type_ = Type("int", 32)
        for code, operands in self._records(_CONSTANTS):
            number = None
            if code == _SET_TYPE:
                type_ = self._types[operands[0]]
                continue
            if code == _INTEGER:  # The lowest bit is the sign.
                number = (operands[0] >> 1) * (-1 if operands[0] & 1 else 1) % (1 << min(type_.count, 64))
            elif code == _NULL and type_.kind == "int":
                number = 0
            self._values.append(Value(type_, number))

    def _read_metadata(self) -> dict[str, Node]:
        """Returns the operands of each named node, by its name."""
        nodes: list[Node] = [None]  # Operands count from 1, since 0 is null.
        lists, named, name = [], {}, ""
        for code, operands in self._records(_METADATA):
            if code in (_NODE, _DISTINCT_NODE):
                nodes.append(operands)
                lists.append(operands)
            elif code == _STRING:
                nodes.append(_text(operands))
            elif code == _VALUE:
                value = self._values[operands[1]]
                nodes.append(value if value.number is None else value.number)
            elif code == _NAME:
                name = _text(operands)
            elif code == _NAMED_NODE:
                named[name] = [nodes[index + 1] for index in operands]
            elif code != _KIND:
                nodes.append(None)  # Debug information.
        # A node may refer to a later one.
        for operands in lists:
            operands[:] = [nodes[index] for index in operands]
        return named


def _text(characters: list[int]) -> str:
    """Returns the text that a record's operands spell."""
    return bytes(characters).decode(errors="replace")


def _types(records: list[Record]) -> list[Type]:
    """Returns the types in the order of their numbers, given the records of the type table."""
    types = [Type() for _ in records]
    count, name = 0, ""
    for code, operands in records:
        if code == _STRUCT_NAME:
            name = _text(operands)
        if code in (_TYPE_COUNT, _STRUCT_NAME):
            continue
        type_, parts = types[count], []
        match code:
            case 3 | 4 | 10:
                type_.kind, type_.count = "float", _FLOAT_BITS[code]
            case 7:
                type_.kind, type_.count = "int", operands[0]
            case 8:
                type_.kind, parts = "pointer", operands[:1]
            case 11 | 12:
                type_.kind, type_.count, parts = (
                    "array" if code == 11 else "vector",
                    operands[0],
                    operands[1:2],
                )
            case 6 | 18 | 20:
                type_.kind, type_.name, parts, name = "struct", name, operands[1:], ""
            case 21:
                type_.kind, parts = "function", operands[1:]
        # Only a pointer may lead to a later type. So no type contains itself.
        if type_.kind != "pointer" and max(parts, default=-1) >= count:
            raise ValueError("a type contains a later one")
        type_.parts = tuple([types[index] for index in parts])
        count += 1
    return types
