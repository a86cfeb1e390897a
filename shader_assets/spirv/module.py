"""Parses and writes SPIR-V modules, as one list of instructions for each section.

A module that is parsed and written again has the same bytes. The functions at the end answer simple questions
from the bytes alone, which is quicker than parsing.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, Self

from msgspec import Struct, field, structs

from shader_assets import limits
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op

MAGIC = 0x07230203
HEADER_WORDS = 5
DONT_INLINE = 2
"""The bit among the hints of an OpFunction that asks for its calls to stay."""
_FUNCTION_START = re.compile(rb"(?s)\x36\0\x05\0.{16}(?:\x37\0\x03\0|\xf8\0\x02\0)")
"""Matches an OpFunction and the OpFunctionParameter or OpLabel after it. Its first word alone could be a
constant, or the end of a name such as `f16` and the start of the next OpName."""


class ModuleError(ShaderError):
    """The error for bytes that are no well-formed SPIR-V module, or that pass a limit on size or nesting."""

    @classmethod
    def at_word(cls, offset: int, problem: str) -> Self:
        """Returns the error for a `problem` that lies `offset` 32-bit words from the start of the module."""
        return cls(f"malformed SPIR-V at word {offset}: {problem}")


def encode_string(text: str) -> list[int]:
    """Returns the words of a SPIR-V literal string: UTF-8, ended and padded with zero bytes."""
    data = text.encode() + b"\0\0\0\0"
    return list(struct.unpack_from(f"<{len(data) // 4}I", data))


def decode_string(words: Sequence[int], start: int = 0) -> tuple[str, int]:
    """Returns the literal string that begins at `words[start]`, and the index of the word after it."""
    data = _string_bytes(words[start:])
    return data.decode(errors="replace"), start + len(data) // 4 + 1


def _string_bytes(words: Sequence[int]) -> bytes:
    """Returns the bytes of the literal string that some words begin with, without its ending."""
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]


_RESULT_INDEX = {
    op: entry.operands.index("IdResult")
    for op, entry in grammar.INSTRUCTIONS.items()
    if "IdResult" in entry.operands[:2]
}


class Instruction(Struct, eq=False, gc=False):
    """One SPIR-V instruction: its opcode and all its operand words, result type and result id included.

    Instructions compare and hash by identity.
    """

    op: int
    words: list[int]

    @property
    def result_id(self) -> int | None:
        """The id that this instruction defines, or None if it defines none."""
        index = _RESULT_INDEX.get(self.op)
        return None if index is None else self.words[index]

    @property
    def type_id(self) -> int | None:
        """The id of the result's type, or None if this instruction has no result type."""
        return self.words[0] if _RESULT_INDEX.get(self.op) == 1 else None

    def string(self, start: int) -> str:
        """Returns the literal string operand that begins at `words[start]`."""
        return _string_bytes(self.words[start:]).decode("utf-8", "replace")

    def __repr__(self) -> str:
        return " ".join([grammar.op_name(self.op), *map(str, self.words)])


class Function(Struct, eq=False):
    """The instructions of one function in a module."""

    instructions: list[Instruction]
    """From OpFunction to OpFunctionEnd."""
    trailer: list[Instruction] = field(default_factory=list)
    """What stands between this function and the next, such as line information."""

    @property
    def id(self) -> int:
        """The result id of its OpFunction."""
        return self.instructions[0].words[1]

    @property
    def parameters(self) -> list[Instruction]:
        """Its OpFunctionParameter instructions, in order."""
        return [i for i in self.instructions if i.op == Op.FunctionParameter]


_SECTION_OPS = (
    [Op.Capability],
    [Op.Extension],
    [Op.ExtInstImport],
    [Op.MemoryModel, Op.SamplerImageAddressingModeNV],
    [Op.EntryPoint],
    [Op.ExecutionMode, Op.ExecutionModeId],
    [Op.String, Op.SourceExtension, Op.Source, Op.SourceContinued],
    [Op.Name, Op.MemberName],
    [Op.ModuleProcessed],
    [op for op, entry in grammar.INSTRUCTIONS.items() if "Decorat" in entry.name],
)
"""The opcodes of each section before the globals, in the order of `Module`'s fields."""
_GLOBALS = len(_SECTION_OPS)
# An opcode that the grammar lacks stays in the section where it stands.
_SECTION_OF = dict.fromkeys(grammar.INSTRUCTIONS, _GLOBALS) | {
    op: section for section, ops in enumerate(_SECTION_OPS) for op in ops
}
_FEWEST_OPERANDS = {
    op: sum(kind[-1] not in "?*" for kind in entry.operands) for op, entry in grammar.INSTRUCTIONS.items()
}


class Module(Struct, eq=False):
    """A SPIR-V module that can be changed in place: its header, and a list of instructions for each section.

    The fields after `byte_order` are the sections, in the order that SPIR-V prescribes.
    """

    version: tuple[int, int]
    generator: int
    """The tool that wrote the module: its registered id in the high 16 bits, and its version in the low."""
    bound: int
    """One more than the largest id."""
    schema: int
    byte_order: Literal["<", ">"]
    capabilities: list[Instruction]
    extensions: list[Instruction]
    imports: list[Instruction]
    """The extended instruction sets, such as GLSL.std.450."""
    memory_model: list[Instruction]
    entry_points: list[Instruction]
    execution_modes: list[Instruction]
    debug_sources: list[Instruction]
    names: list[Instruction]
    processes: list[Instruction]
    """The OpModuleProcessed instructions."""
    annotations: list[Instruction]
    """The decorations."""
    globals: list[Instruction]
    """Types, constants and global variables."""
    functions: list[Function]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Returns the module in `data`, which may have either byte order.

        It checks the header, the instructions' lengths and the functions' ends, and raises ModuleError with
        the word offset of a fault. It does not validate.
        """
        order, words = _words(data)
        if words[1] & 0xFF0000FF:
            raise ModuleError.at_word(1, f"0x{words[1]:08x} is not a version")
        sections: list[list[Instruction]] = [[] for _ in range(_GLOBALS + 1)]
        functions: list[Function] = []
        current, section, inside = sections[0], 0, False
        offset, end = HEADER_WORDS, len(words)
        fewest, section_of = _FEWEST_OPERANDS.get, _SECTION_OF.get
        begins, ends = Op.Function, Op.FunctionEnd
        while offset < end:
            op, count = words[offset] & 0xFFFF, words[offset] >> 16
            if count <= fewest(op, 0) or (after := offset + count) > end:
                problem = "runs past the end" if offset + count > end else "lacks operands"
                raise ModuleError.at_word(offset, f"{grammar.op_name(op)} of {count} words {problem}")
            if op == begins:
                if inside:
                    raise ModuleError.at_word(offset, "OpFunction inside a function")
                functions.append(Function(current := []))
                inside = True
            elif not functions and section_of(op, 0) > section:
                section = _SECTION_OF[op]
                current = sections[section]
            current.append(Instruction(op, words[offset + 1 : after]))
            if op == ends and inside:
                current, inside = functions[-1].trailer, False
            offset = after
        if inside:
            raise ModuleError.at_word(end, "the module ends inside a function")
        version = (words[1] >> 16, words[1] >> 8 & 0xFF)
        return cls(version, words[2], words[3], words[4], order, *sections, functions)  # type: ignore[arg-type, call-arg]

    def to_bytes(self) -> bytes:
        """Returns the module as a SPIR-V binary, in its own `byte_order`."""
        words = [MAGIC, self.version[0] << 16 | self.version[1] << 8, self.generator, self.bound, self.schema]
        for instruction in self.instructions():
            words.append((len(instruction.words) + 1) << 16 | instruction.op)
            words += instruction.words
        return struct.pack(f"{self.byte_order}{len(words)}I", *words)

    def sections(self) -> list[list[Instruction]]:
        """Returns the module's own lists of instructions in order: each section's, then each function's."""
        _version, _generator, _bound, _schema, _byte_order, *sections, functions = structs.astuple(self)
        return sections + [part for f in functions for part in (f.instructions, f.trailer)]

    def instructions(self) -> Iterator[Instruction]:
        """Yields every instruction of the module, in the order of the binary."""
        return chain.from_iterable(self.sections())

    def offsets(self) -> Iterator[tuple[int, Instruction]]:
        """Yields each instruction's offset in words from the start of the binary, and the instruction."""
        offset = HEADER_WORDS
        for instruction in self.instructions():
            yield offset, instruction
            offset += len(instruction.words) + 1

    def new_id(self) -> int:
        """Returns an id that nothing uses yet, and raises the module's `bound` past it."""
        self.bound += 1
        return self.bound - 1


def _words(data: bytes) -> tuple[Literal["<", ">"], list[int]]:
    """Returns a binary's byte order, as `struct` spells it, and its 32-bit words.

    Raises ModuleError if the data is too large, is cut off, or lacks SPIR-V's magic number.
    """
    if len(data) > limits.MODULE_BYTES:
        raise ModuleError(f"the module is larger than the limit of {limits.MODULE_BYTES >> 20} MiB")
    if data[:4] == b"DXBC":
        raise ModuleError("this is Direct3D's bytecode (DXIL or DXBC), and only SPIR-V can be used here")
    order: Literal["<", ">"] = ">" if data[:4] == MAGIC.to_bytes(4, "big") else "<"
    if data[:4] != struct.pack(f"{order}I", MAGIC):
        raise ModuleError.at_word(0, "this is not a compiled shader, since it lacks SPIR-V's magic number")
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise ModuleError.at_word(len(data) // 4, f"the module is cut off after {len(data)} bytes")
    return order, list(struct.unpack(f"{order}{len(data) // 4}I", data))


def little_endian(data: bytes) -> bytes:
    """Returns a module's bytes in little-endian order, which drivers and the tools' C interfaces expect."""
    _, words = _words(data)
    return struct.pack(f"<{len(words)}I", *words)


def capabilities_and_extensions(data: bytes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the sorted names of the capabilities, and of the extensions, that a module declares.

    It reads only the first instructions. The module must be well formed and little-endian.
    """
    capabilities, extensions, offset = set(), set(), 4 * HEADER_WORDS
    while offset + 8 <= len(data):
        op, count, operand = struct.unpack_from("<HHI", data, offset)
        if op == Op.Capability:
            capabilities.add(grammar.name_of("Capability", operand))
        elif op == Op.Extension:
            extensions.add(data[offset + 4 : offset + 4 * count].partition(b"\0")[0].decode(errors="replace"))
        else:
            break
        offset += 4 * max(count, 1)
    return tuple(sorted(capabilities)), tuple(sorted(extensions))


def is_library(data: bytes) -> bool:
    """Returns whether a little-endian module is a library, that is, declares the Linkage capability."""
    return "Linkage" in capabilities_and_extensions(data)[0]


def count_instructions(data: bytes) -> int:
    """Returns the number of instructions in a well-formed little-endian module, without parsing it."""
    lengths, offset, end, count = memoryview(data).cast("H")[1::2], HEADER_WORDS, len(data) // 4, 0
    while offset < end:
        offset += lengths[offset] or 1
        count += 1
    return count


def before_code(data: bytes) -> bytes:
    """Returns the start of a little-endian module, with all its names, decorations and global declarations.

    It ends at the first function, or later. Quick searches among the declarations need read no further.
    """
    return data[: found.start()] if (found := _FUNCTION_START.search(data)) else data
