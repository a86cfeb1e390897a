"""Blocks whose layout another API's uniform buffers cannot state."""

import re
from collections.abc import Collection, Sequence

from shader_assets.layout.model import Member, end_of
from shader_assets.outputs.cross import patterns
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction, Module
from shader_assets.spirv.type_names import parse_type, round_up

BlockBinding = tuple[int, int] | None
"""A block's set and binding. None is the push block."""


def is_std140(members: Sequence[Member], *, gaps: bool = False) -> bool:
    """Whether std140 puts the members where they are. With `gaps`, they may state later offsets."""
    end = 0
    for member in members:
        kind = parse_type(member.type)
        if member.members is not None:
            if not is_std140(member.members):
                return False
            alignment, size = 16, round_up(end_of(member.members), 16)
        elif kind.columns > 1:
            row_major = member.matrix_layout == "row-major"
            count, length = (kind.rows, kind.columns) if row_major else (kind.columns, kind.rows)
            alignment = round_up(length * kind.bits // 8, 16)
            if member.matrix_stride != alignment:
                return False
            size = count * alignment
        else:
            alignment = (4 if kind.rows == 3 else kind.rows) * kind.bits // 8
            size = kind.rows * kind.bits // 8
        for stride, elements in reversed(list(zip(member.strides, kind.lengths, strict=False))):
            alignment = round_up(alignment, 16)
            if stride != round_up(size, alignment):
                return False
            size = stride * (elements or 1)
        start = round_up(end, alignment)
        if member.offset != start and not (gaps and member.offset > start and not member.offset % alignment):
            return False
        end = member.offset + size
    return True


def as_byte_buffers(spirv: bytes, places: Collection[BlockBinding], push_binding: tuple[int, int]) -> bytes:
    """Makes uniform blocks read-only storage blocks, which SPIRV-Cross's HLSL reads by byte offset."""
    module = Module.parse(spirv)
    index = Index(module)
    pointers = {i.words[0]: i for i in module.globals if i.op == Op.TypePointer}
    for variable in (i for i in module.globals if i.op == Op.Variable):
        pointer, target, storage = variable.words[:3]
        place = index.slot(target)
        if storage == StorageClass.PushConstant and None in places:
            variable.words[2] = StorageClass.StorageBuffer
            number, binding = push_binding
            module.annotations.append(Instruction(Op.Decorate, [target, Decoration.DescriptorSet, number]))
            module.annotations.append(Instruction(Op.Decorate, [target, Decoration.Binding, binding]))
        elif storage == StorageClass.Uniform and place and place in places:
            variable.words[2] = StorageClass.StorageBuffer
            module.globals.insert(
                module.globals.index(variable),
                Instruction(Op.TypePointer, [module.new_id(), variable.words[2], pointers[pointer].words[2]]),
            )
            variable.words[0] = module.bound - 1
        else:
            continue
        module.annotations.append(Instruction(Op.Decorate, [target, Decoration.NonWritable]))
    for instruction in pointers.values():
        if instruction.words[1] == StorageClass.PushConstant and None in places:
            instruction.words[1] = StorageClass.StorageBuffer
    return module.to_bytes()


def loads(name: str, word: str) -> str:
    """HLSL functions that do what a ByteAddressBuffer's do. `word` reads the four bytes at `at`."""
    lines = [f"uint {name}_Load(uint at) {{ return {word}; }}"]
    for count in (2, 3, 4):
        parts = ", ".join(f"{name}_Load(at + {4 * index}u)" for index in range(count))
        lines.append(f"uint{count} {name}_Load{count}(uint at) {{ return uint{count}({parts}); }}")
    return "\n".join(lines)


def as_constant_buffer(text: str, name: str, size: int, register: str) -> str:
    """Makes the ByteAddressBuffer `name` a constant buffer of plain words."""
    declaration = (
        f"cbuffer {name}_Block : register({register})\n"
        f"{{\n    uint4 {name}_words[{round_up(size, 16) // 16}];\n}};\n"
        + loads(name, f"{name}_words[at / 16u][at / 4u % 4u]")
    )
    text = patterns.replace(text, rf"^ByteAddressBuffer {name} : .*$", declaration, f"the block {name}")
    if not re.search(rf"(?<![.\w]){name}\.", text):
        return text
    return patterns.replace(text, rf"(?<![.\w]){name}\.(Load\d?\()", rf"{name}_\1", f"the loads from {name}")
