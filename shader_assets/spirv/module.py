"""A SPIR-V module as one list of instructions per section. Parsing and writing gives the same bytes."""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, Self

from msgspec import Struct, field

from shader_assets import limits
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op

MAGIC = 0x07230203
HEADER_WORDS = 5


class ModuleError(ShaderError):
    """The bytes are not a well-formed module."""

    @classmethod
    def at_word(cls, offset: int, problem: str) -> Self:
        return cls(f"malformed SPIR-V at word {offset}: {problem}")


def encode_string(text: str) -> list[int]:
    data = text.encode() + b"\0\0\0\0"
    return list(struct.unpack_from(f"<{len(data) // 4}I", data))


def decode_string(words: Sequence[int], start: int = 0) -> tuple[str, int]:
    """The string that begins at `words[start]`, and the index of the word after it."""
    tail = words[start:]
    data = struct.pack(f"<{len(tail)}I", *tail).partition(b"\0")[0]
    return data.decode(errors="replace"), start + len(data) // 4 + 1


_RESULT_INDEX = {
    op: entry.operands.index("IdResult")
    for op, entry in grammar.INSTRUCTIONS.items()
    if "IdResult" in entry.operands[:2]
}


class Instruction(Struct, eq=False, gc=False):
    """An opcode and all its operand words, result type and result id included."""

    op: int
    words: list[int]

    @property
    def result_id(self) -> int | None:
        index = _RESULT_INDEX.get(self.op)
        return None if index is None else self.words[index]

    @property
    def type_id(self) -> int | None:
        return self.words[0] if _RESULT_INDEX.get(self.op) == 1 else None

    def string(self, start: int) -> str:
        return decode_string(self.words, start)[0]

    def __repr__(self) -> str:
        return " ".join([grammar.op_name(self.op), *map(str, self.words)])


class Function(Struct, eq=False):
    instructions: list[Instruction]
    """From OpFunction to OpFunctionEnd."""
    trailer: list[Instruction] = field(default_factory=list)
    """What stands between this function and the next, such as line information."""

    @property
    def id(self) -> int:
        return self.instructions[0].words[1]

    @property
    def parameters(self) -> list[Instruction]:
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
_GLOBALS = len(_SECTION_OPS)
# An opcode that the grammar lacks stays in the section where it stands.
_SECTION_OF = dict.fromkeys(grammar.INSTRUCTIONS, _GLOBALS) | {
    op: section for section, ops in enumerate(_SECTION_OPS) for op in ops
}
_FEWEST_OPERANDS = {
    op: sum(kind[-1] not in "?*" for kind in entry.operands) for op, entry in grammar.INSTRUCTIONS.items()
}


class Module(Struct, eq=False):
    version: tuple[int, int]
    generator: int
    bound: int
    """One more than the largest id."""
    schema: int
    byte_order: Literal["<", ">"]
    capabilities: list[Instruction]
    extensions: list[Instruction]
    imports: list[Instruction]
    memory_model: list[Instruction]
    entry_points: list[Instruction]
    execution_modes: list[Instruction]
    debug_sources: list[Instruction]
    names: list[Instruction]
    processes: list[Instruction]
    annotations: list[Instruction]
    globals: list[Instruction]
    """Types, constants and global variables."""
    functions: list[Function]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Reads a module of either byte order. Raises ModuleError with the word offset of a fault."""
        order, words = _words(data)
        if words[1] & 0xFF0000FF:
            raise ModuleError.at_word(1, f"0x{words[1]:08x} is not a version")
        sections: list[list[Instruction]] = [[] for _ in range(_GLOBALS + 1)]
        functions: list[Function] = []
        current, section, inside = sections[0], 0, False
        offset, end = HEADER_WORDS, len(words)
        fewest, begins, ends = _FEWEST_OPERANDS.get, Op.Function, Op.FunctionEnd
        while offset < end:
            op, count = words[offset] & 0xFFFF, words[offset] >> 16
            if count <= fewest(op, 0) or offset + count > end:
                problem = "runs past the end" if offset + count > end else "lacks operands"
                raise ModuleError.at_word(offset, f"{grammar.op_name(op)} of {count} words {problem}")
            if op == begins:
                if inside:
                    raise ModuleError.at_word(offset, "OpFunction inside a function")
                functions.append(Function(current := []))
                inside = True
            elif not functions and _SECTION_OF.get(op, 0) > section:
                section = _SECTION_OF[op]
                current = sections[section]
            current.append(Instruction(op, words[offset + 1 : offset + count]))
            if op == ends and inside:
                current, inside = functions[-1].trailer, False
            offset += count
        if inside:
            raise ModuleError.at_word(end, "the module ends inside a function")
        version = (words[1] >> 16, words[1] >> 8 & 0xFF)
        return cls(version, words[2], words[3], words[4], order, *sections, functions)  # type: ignore[arg-type, call-arg]

    def to_bytes(self) -> bytes:
        words = [MAGIC, self.version[0] << 16 | self.version[1] << 8, self.generator, self.bound, self.schema]
        for instruction in self.instructions():
            words.append((len(instruction.words) + 1) << 16 | instruction.op)
            words += instruction.words
        return struct.pack(f"{self.byte_order}{len(words)}I", *words)

    def sections(self) -> list[list[Instruction]]:
        """Every list of instructions, in the module's order."""
        return [
            self.capabilities,
            self.extensions,
            self.imports,
            self.memory_model,
            self.entry_points,
            self.execution_modes,
            self.debug_sources,
            self.names,
            self.processes,
            self.annotations,
            self.globals,
            *(part for function in self.functions for part in (function.instructions, function.trailer)),
        ]

    def instructions(self) -> Iterator[Instruction]:
        return chain.from_iterable(self.sections())

    def offsets(self) -> Iterator[tuple[int, Instruction]]:
        """Each instruction with its word offset."""
        offset = HEADER_WORDS
        for instruction in self.instructions():
            yield offset, instruction
            offset += len(instruction.words) + 1

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1


def _words(data: bytes) -> tuple[Literal["<", ">"], list[int]]:
    if len(data) > limits.MODULE_BYTES:
        raise ModuleError(f"the module is larger than the limit of {limits.MODULE_BYTES >> 20} MiB")
    order: Literal["<", ">"] = ">" if data[:4] == MAGIC.to_bytes(4, "big") else "<"
    if data[:4] != struct.pack(f"{order}I", MAGIC):
        raise ModuleError.at_word(0, "the file does not start with SPIR-V's magic number")
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise ModuleError.at_word(len(data) // 4, f"the module is cut off after {len(data)} bytes")
    return order, list(struct.unpack(f"{order}{len(data) // 4}I", data))


def little_endian(data: bytes) -> bytes:
    """A module's bytes in the order that drivers and the tools' C interfaces expect."""
    _, words = _words(data)
    return struct.pack(f"<{len(words)}I", *words)


def requirements(data: bytes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A well-formed little-endian module's sorted capabilities and extensions, without parsing it all."""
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
    """Whether a little-endian module declares Linkage."""
    return "Linkage" in requirements(data)[0]


def count_instructions(data: bytes) -> int:
    """Of a well-formed little-endian module, without parsing it."""
    lengths, offset, count = struct.unpack(f"<{len(data) // 2}H", data)[1::2], HEADER_WORDS, 0
    while offset < len(lengths):
        offset, count = offset + max(lengths[offset], 1), count + 1
    return count
