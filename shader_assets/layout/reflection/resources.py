"""Reflects the variables that the host supplies: descriptors, push blocks and shader records."""

import math
from collections.abc import Iterator, Sequence

from msgspec import structs

from shader_assets.layout.model import Access, Block, Descriptor, Image, Member, PushBlock, end_of
from shader_assets.layout.reflection.blocks import BlockReader
from shader_assets.layout.reflection.declarations import Declarations, unique_names
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.layout.reflection.usage import VariableUsage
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


def descriptor_type(
    declarations: Declarations, variable: Instruction, base: Instruction | None
) -> str | None:
    """Returns a variable's descriptor type, such as `storage_image`, or None if it is no resource.

    `base` is the variable's type without arrays.
    """
    if variable.words[2] in (StorageClass.Uniform, StorageClass.StorageBuffer):
        # Before SPIR-V 1.3 a storage buffer was a Uniform variable decorated BufferBlock.
        old_style = base and Decoration.BufferBlock in declarations.decorations(base.words[0])
        is_storage = old_style or variable.words[2] == StorageClass.StorageBuffer
        return "storage_buffer" if is_storage else "uniform_buffer"
    if base is None or base.op not in (Op.TypeImage, Op.TypeSampledImage):
        return _OPAQUE.get(base.op) if base else None
    image = _image_type(declarations, base)
    dim, is_storage = image.words[2], image.words[6] == _STORAGE_IMAGE
    if dim == Dim.SubpassData:
        return "input_attachment"
    if dim == Dim.Buffer:
        return "storage_texel_buffer" if is_storage else "uniform_texel_buffer"
    return (
        "combined_image_sampler" if image is not base else "storage_image" if is_storage else "sampled_image"
    )


def _image_type(declarations: Declarations, kind: Instruction) -> Instruction:
    """Returns the OpTypeImage of an image type or a sampled image type."""
    image = declarations.operand(kind, 1) if kind.op == Op.TypeSampledImage else kind
    if image.op != Op.TypeImage:
        raise declarations.malformed(kind, "does not hold an image type")
    return image


class ResourceReader:
    """Turns one module's global variables into descriptors, push blocks and shader records."""

    def __init__(self, types: TypeReader, usage: VariableUsage) -> None:
        self._types = types
        self._declarations = types.declarations
        self._usage = usage
        self.blocks = BlockReader(types)

    def slot(self, variable: int) -> tuple[int, int] | None:
        """Returns the descriptor set and binding of a variable's id, or None if it has no binding."""
        binding = self._declarations.number(variable, Decoration.Binding)
        if binding is None:
            return None
        # A module for OpenGL has no sets.
        return self._declarations.number(variable, Decoration.DescriptorSet) or 0, binding

    def descriptors(self, variables: Sequence[Instruction]) -> tuple[Descriptor, ...]:
        """Returns the descriptors among `variables`, with unique names, by set, binding and name."""
        # Compilers declare variables as the body first uses them, so their order must leave no trace.
        bound = [(slot, self._name(v), v) for v in variables if (slot := self.slot(v.words[1]))]
        bound.sort(key=lambda item: item[:2])
        found = [d for slot, name, variable in bound if (d := self._descriptor(variable, slot, name))]
        if len({d.name for d in found}) == len(found):
            return tuple(found)
        found.sort(key=lambda d: (d.set, d.binding, d.name, d.type, repr((d.image, d.members))))
        names = unique_names(d.name for d in found)
        return tuple(structs.replace(d, name=name) for d, name in zip(found, names, strict=True))

    def push_blocks(self, variables: Sequence[Instruction]) -> dict[int, PushBlock]:
        """Returns the push block of each PushConstant variable, by the variable's id and in order of name."""
        blocks = {}
        for variable, name, members in self._named_blocks(variables, "push"):
            start = min([member.offset for member in members], default=0)
            blocks[variable.words[1]] = PushBlock(
                name=name,
                type_name=self._type_name(self._declarations.pointee(variable)),
                offset=start,
                size=end_of(members) - start,
                used_by=self._used_by(variable.words[1]),
                members=members,
                unused_members=self._unused_members(variable, 0, members),
            )
        return blocks

    def shader_records(self, variables: Sequence[Instruction]) -> tuple[Block, ...]:
        """Returns the block of each ShaderRecordBuffer variable, in order of name."""
        blocks = self._named_blocks(variables, "record")
        return tuple(Block(name=name, size=end_of(members), members=members) for _, name, members in blocks)

    def _named_blocks(
        self, variables: Sequence[Instruction], default_name: str
    ) -> Iterator[tuple[Instruction, str, tuple[Member, ...]]]:
        """Yields each block variable in order of name, with a unique name and its members."""
        ordered = sorted(variables, key=self._name)
        names = unique_names(self._name(variable) or default_name for variable in ordered)
        for variable, name in zip(ordered, names, strict=True):
            kind = self._declarations.pointee(variable)
            yield variable, name, self.blocks.members(kind) if kind else ()

    def _name(self, variable: Instruction) -> str:
        """Returns a variable's debug name, or else that of its block's type, or else ""."""
        name = self._declarations.name(variable.words[1])
        return name or self._type_name(self._declarations.pointee(variable)) or ""

    def _type_name(self, kind: Instruction | None) -> str | None:
        """Returns the debug name of a struct type, or of the struct inside an array type. Otherwise None."""
        base = self._types.read(kind).base if kind else None
        return self._declarations.name(base.words[0]) or None if base and base.op == Op.TypeStruct else None

    def _used_by(self, variable: int) -> tuple[int, ...] | None:
        """Returns the indexes of the entry points that use a variable.

        The result is None in a module with fewer than two entry points.
        """
        if len(self._usage.by_entry) < 2:
            return None
        return tuple(entry for entry, used in enumerate(self._usage.by_entry) if variable in used)

    def _unused_members(
        self, variable: Instruction, arrays: int, members: Sequence[Member]
    ) -> tuple[str, ...]:
        """Returns the names of those `members` of a variable's block that no entry point accesses.

        `arrays` is the number of array levels around the block. The result is empty for a block that is not
        used at all.
        """
        used = self._usage.used_members(variable.words[1], arrays)
        return tuple([member.name for i, member in enumerate(members) if i not in used]) if used else ()

    def _descriptor(self, variable: Instruction, slot: tuple[int, int], name: str) -> Descriptor | None:
        """Returns the descriptor for a variable at the set and binding `slot`, or None if it is no resource.

        Without a `name`, it gets one such as `set0_binding1`.
        """
        declarations, id_ = self._declarations, variable.words[1]
        kind = declarations.pointee(variable)
        info = self._types.read(kind) if kind else None
        base = info.base if info else None
        if (type_ := descriptor_type(declarations, variable, base)) is None:
            return None  # One of OpenGL's loose uniforms.
        members = image = None
        if type_ in ("uniform_buffer", "storage_buffer"):
            members = self.blocks.members(base) if base else ()
        elif base and base.op not in _OPAQUE:
            image = self._image(_image_type(declarations, base))
        lengths = info.lengths if info else ()
        count = None if None in lengths else math.prod(length or 0 for length in lengths)
        if count and count >> 32:
            raise declarations.over_limit(variable, "the array has more descriptors than Vulkan can count")
        type_name, facts = self._type_name(base), self._types.facts
        is_unbounded = bool(lengths) and name in facts.unbounded
        return Descriptor(
            name=name or f"set{slot[0]}_binding{slot[1]}",
            set=slot[0],
            binding=slot[1],
            type=type_,
            count=None if is_unbounded else count,
            module_count=count if is_unbounded else None,
            used=any(id_ in used for used in self._usage.by_entry),
            used_by=self._used_by(id_),
            spec_ids=info.spec_ids if info else (),
            access=self._access(id_, base) if type_.startswith("storage") else None,
            image=image,
            input_attachment_index=declarations.number(id_, Decoration.InputAttachmentIndex),
            type_name=type_name,
            size=None if members is None else end_of(members),
            members=members,
            unused_members=self._unused_members(variable, len(lengths), members) if members else (),
            assigned=f"resource {type_name or name}" in facts.assigned,
        )

    def _image(self, image: Instruction) -> Image:
        """Returns the details of an OpTypeImage."""
        dim, depth, arrayed, multisampled, _, format_ = image.words[2:8]
        return Image(
            dim=grammar.name_of("Dim", dim),
            sampled_type=self._types.read(self._declarations.operand(image, 1)).text,
            format=None if format_ == ImageFormat.Unknown else grammar.name_of("ImageFormat", format_),
            arrayed=bool(arrayed),
            multisampled=bool(multisampled),
            depth=depth == 1,
        )

    def _access(self, variable: int, base: Instruction | None) -> Access | None:
        """Returns how a storage resource's access is restricted, or None if it is read and written.

        `base` is the variable's type without arrays. Compilers put NonWritable and NonReadable either on the
        variable or on each member of its block.
        """
        decorations = self._declarations.decorations
        is_block = base is not None and base.op == Op.TypeStruct
        members = [(base.words[0], i) for i in range(len(base.words) - 1)] if base and is_block else []

        def has(decoration: int) -> bool:
            """Returns whether the variable, or every member of its block, has the decoration."""
            on_members = bool(members) and all(decoration in decorations(member) for member in members)
            return on_members or decoration in decorations(variable)

        return _ACCESS.get((has(Decoration.NonWritable), has(Decoration.NonReadable)))
