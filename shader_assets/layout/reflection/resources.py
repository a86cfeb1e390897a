"""Descriptors, push blocks and shader records: the variables that the host supplies."""

import math
from collections.abc import Sequence

from msgspec import structs

from shader_assets.layout.model import Access, Block, Descriptor, Image, Member, PushBlock, end_of
from shader_assets.layout.reflection.blocks import Blocks
from shader_assets.layout.reflection.declarations import distinct
from shader_assets.layout.reflection.reach import Reach
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Dim, ImageFormat, Op, StorageClass
from shader_assets.spirv.module import Instruction

DESCRIPTOR_CLASSES = {
    StorageClass.UniformConstant,
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.TileAttachmentQCOM,
}
_OPAQUE = {
    Op.TypeSampler: "sampler",
    Op.TypeAccelerationStructureKHR: "acceleration_structure",
    Op.TypeTensorARM: "tensor",
}
_ACCESS: dict[tuple[bool, bool], Access] = {
    (True, False): "read_only",
    (False, True): "write_only",
    (True, True): "none",
}
_STORAGE_IMAGE = 2
"""OpTypeImage's Sampled operand for an image that is used without a sampler."""


class Resources:
    def __init__(self, shapes: Shapes, reach: Reach, reached: Sequence[set[int]]) -> None:
        """`reached` holds the variables that each entry point reaches."""
        self._shapes = shapes
        self._declarations = shapes.declarations
        self._reach = reach
        self._reached = reached
        self.blocks = Blocks(shapes)

    def slot(self, variable: int) -> tuple[int, int] | None:
        binding = self._declarations.number(variable, Decoration.Binding)
        if binding is None:
            return None
        # A module for OpenGL has no sets.
        return self._declarations.number(variable, Decoration.DescriptorSet) or 0, binding

    def descriptors(self, variables: Sequence[Instruction]) -> tuple[Descriptor, ...]:
        # Compilers declare variables as the body first uses them, so their order must leave no trace.
        bound = [(slot, self._name(v), v) for v in variables if (slot := self.slot(v.words[1]))]
        bound.sort(key=lambda item: item[:2])
        found = [d for slot, name, variable in bound if (d := self._descriptor(variable, slot, name))]
        if len({d.name for d in found}) == len(found):
            return tuple(found)
        found.sort(key=lambda d: (d.set, d.binding, d.name, d.type, repr((d.image, d.members))))
        names = distinct(d.name for d in found)
        return tuple(structs.replace(d, name=name) for d, name in zip(found, names, strict=True))

    def push_blocks(self, variables: Sequence[Instruction]) -> dict[int, PushBlock]:
        """Each push block, by the id of its variable."""
        ordered = sorted(variables, key=self._name)
        blocks = {}
        for variable, name in zip(ordered, distinct(self._name(v) or "push" for v in ordered), strict=True):
            kind = self._declarations.pointee(variable)
            members = self.blocks.members(kind) if kind else ()
            start = min([member.offset for member in members], default=0)
            blocks[variable.words[1]] = PushBlock(
                name=name,
                type_name=self._type_name(kind),
                offset=start,
                size=end_of(members) - start,
                used_by=self._used_by(variable.words[1]),
                members=members,
                unused_members=self._unused(variable, 0, members),
            )
        return blocks

    def shader_records(self, variables: Sequence[Instruction]) -> tuple[Block, ...]:
        ordered = sorted(variables, key=self._name)
        records = []
        for variable, name in zip(ordered, distinct(self._name(v) or "record" for v in ordered), strict=True):
            kind = self._declarations.pointee(variable)
            members = self.blocks.members(kind) if kind else ()
            records.append(Block(name=name, size=end_of(members), members=members))
        return tuple(records)

    def _name(self, variable: Instruction) -> str:
        """A block with no instance name goes by its type's."""
        own = self._declarations.name(variable.words[1])
        return own or self._type_name(self._declarations.pointee(variable)) or ""

    def _type_name(self, kind: Instruction | None) -> str | None:
        base = self._shapes.of(kind).base if kind else None
        return self._declarations.name(base.words[0]) or None if base and base.op == Op.TypeStruct else None

    def _used_by(self, variable: int) -> tuple[int, ...] | None:
        if len(self._reached) < 2:
            return None
        return tuple(entry for entry, reached in enumerate(self._reached) if variable in reached)

    def _unused(self, variable: Instruction, arrays: int, members: Sequence[Member]) -> tuple[str, ...]:
        used = self._reach.members(variable.words[1], arrays)
        return tuple([member.name for i, member in enumerate(members) if i not in used]) if used else ()

    def _descriptor(self, variable: Instruction, slot: tuple[int, int], name: str) -> Descriptor | None:
        declarations, own = self._declarations, variable.words[1]
        kind = declarations.pointee(variable)
        shape = self._shapes.of(kind) if kind else None
        base = shape.base if shape else None
        members = image = None
        if variable.words[2] in (StorageClass.Uniform, StorageClass.StorageBuffer):
            members = self.blocks.members(base) if base else ()
            # Before SPIR-V 1.3 a storage buffer was a Uniform variable marked BufferBlock.
            old_style = base and Decoration.BufferBlock in declarations.decorations(base.words[0])
            is_storage = old_style or variable.words[2] == StorageClass.StorageBuffer
            type_ = "storage_buffer" if is_storage else "uniform_buffer"
        elif base and base.op in (Op.TypeImage, Op.TypeSampledImage):
            type_, image = self._image(base)
        elif base and base.op in _OPAQUE:
            type_ = _OPAQUE[base.op]
        else:
            return None  # One of OpenGL's loose uniforms.
        lengths = shape.lengths if shape else ()
        count = None if None in lengths else math.prod(length or 0 for length in lengths)
        if count and count >> 32:
            raise declarations.refusal(variable, "the array has more descriptors than Vulkan can count")
        return Descriptor(
            name=name or f"set{slot[0]}_binding{slot[1]}",
            set=slot[0],
            binding=slot[1],
            type=type_,
            count=count,
            used=any(own in reached for reached in self._reached),
            used_by=self._used_by(own),
            spec_ids=shape.spec_ids if shape else (),
            access=self._access(own, base) if type_.startswith("storage") else None,
            image=image,
            input_attachment_index=declarations.number(own, Decoration.InputAttachmentIndex),
            type_name=self._type_name(base),
            size=None if members is None else end_of(members),
            members=members,
            unused_members=self._unused(variable, len(lengths), members) if members else (),
            assigned=f"resource {self._type_name(base) or name}" in self._shapes.facts.assigned,
        )

    def _image(self, kind: Instruction) -> tuple[str, Image]:
        image = self._declarations.operand(kind, 1) if kind.op == Op.TypeSampledImage else kind
        if image.op != Op.TypeImage:
            raise self._declarations.fault(kind, "does not hold an image type")
        dim, depth, arrayed, multisampled, sampled, format_ = image.words[2:8]
        if dim == Dim.SubpassData:
            type_ = "input_attachment"
        elif dim == Dim.Buffer:
            type_ = "storage_texel_buffer" if sampled == _STORAGE_IMAGE else "uniform_texel_buffer"
        elif kind is not image:
            type_ = "combined_image_sampler"
        else:
            type_ = "storage_image" if sampled == _STORAGE_IMAGE else "sampled_image"
        return type_, Image(
            dim=grammar.name_of("Dim", dim),
            sampled_type=self._shapes.of(self._declarations.operand(image, 1)).text,
            format=None if format_ == ImageFormat.Unknown else grammar.name_of("ImageFormat", format_),
            arrayed=bool(arrayed),
            multisampled=bool(multisampled),
            depth=depth == 1,
        )

    def _access(self, variable: int, base: Instruction | None) -> Access | None:
        """Compilers mark either the variable or each member of its block."""
        decorations = self._declarations.decorations
        is_block = base is not None and base.op == Op.TypeStruct
        members = [(base.words[0], i) for i in range(len(base.words) - 1)] if base and is_block else []

        def marked(mark: int) -> bool:
            on_members = bool(members) and all(mark in decorations(member) for member in members)
            return on_members or mark in decorations(variable)

        return _ACCESS.get((marked(Decoration.NonWritable), marked(Decoration.NonReadable)))
