"""Reflects the members of uniform, storage and push blocks, and of the blocks that their pointers lead to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from shader_assets.errors import ShaderError
from shader_assets.layout.facts import (
    COLUMNS_OF_MATRIX,
    DeclaredBits,
    SourceFacts,
    is_named_by_slang,
    source_name,
    source_path,
)
from shader_assets.layout.model import BitField, Block, Member, end_of
from shader_assets.layout.reflection.declarations import IdOrMember, unique_names
from shader_assets.layout.reflection.pointers import PointerUse, heap_blocks
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import array_suffix, parse_type, round_up

_MOST_BYTES = 2**62
_SLANG_BIT_FIELDS = "$bit_field_backing"


class BlockReader:
    """Reads the members of one module's blocks, and collects the types that pointers in them lead to."""

    def __init__(self, types: TypeReader) -> None:
        self._types = types
        self._declarations = types.declarations
        self._targets: list[Instruction] = []
        self._target_names: dict[Instruction, str] = {}
        self._names: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def members(self, struct: Instruction, depth: int = 1) -> tuple[Member, ...]:
        """Returns a struct type's members, in declaration order, with their offsets, sizes and strides.

        Any other type gives one member, named `value`. `depth` is how deeply the struct is nested.
        """
        declarations, owner = self._declarations, struct.words[0]
        if struct.op != Op.TypeStruct:
            return (self._member("value", 0, struct, owner, depth),)
        positions = self._types.member_indexes(struct, depth)
        names = unique_names([declarations.name((owner, i)) or f"member{i}" for i in positions])
        members = []
        for i, name in enumerate(names):
            offset = declarations.number((owner, i), Decoration.Offset)
            if offset is None and i:
                raise declarations.malformed(struct, f"is in a block, but its member {i} has no Offset")
            kind = declarations.operand(struct, i + 1)
            members.append(self._member(name, offset or 0, kind, (owner, i), depth))
        return with_declared_bit_fields(tuple(members), declarations.name(owner), self._types.facts)

    def referenced(self) -> tuple[Block, ...]:
        """Returns the blocks that buffer references lead to, sorted by name. Read all other blocks first.

        Those are the targets of the pointers met so far, each struct that an address is cast to, each block
        in a heap of `VK_EXT_descriptor_heap`, and the targets of pointers in these.
        """
        pointers = PointerUse(self._declarations, self._types.facts.alignments)
        for target in (*pointers.cast_targets(), *heap_blocks(self._declarations)):
            if self._types.read(target).base.op == Op.TypeStruct:
                self._add_target(target)
        blocks = []
        # Reading a target can add to this list. Each is added once, so cycles end.
        for target in self._targets:
            members = self.members(target)
            size = end_of(members)
            # A struct that ends in a runtime array has no next one.
            is_unbounded = any("[]" in member.type for member in members)
            stride = None if is_unbounded else pointers.stride(target.words[0], size)
            if stride == round_up(size, _widest_scalar(members)):
                stride = None
            blocks.append(Block(name=self._target_names[target], size=size, members=members, stride=stride))
        return tuple(sorted(blocks, key=lambda block: block.name))

    def _member(self, name: str, offset: int, kind: Instruction, place: IdOrMember, depth: int) -> Member:
        """Returns the `Member` at `offset` whose type the instruction `kind` declares.

        `place` is the struct member or id that has its matrix decorations, and `depth` how deeply its struct
        is nested.
        """
        declarations, info = self._declarations, self._types.read(kind)
        base, size = info.base, info.scalar_bytes * info.rows
        members = type_name = matrix_stride = None
        by_rows = False
        if base.op == Op.TypeStruct:
            members = self.members(base, depth + 1 + len(info.lengths))
            size, type_name = end_of(members), declarations.name(base.words[0]) or None
        elif base.op == Op.TypeMatrix:
            place = place if info.wrapper is None else (info.wrapper, 0)
            by_rows = Decoration.RowMajor in declarations.decorations(place)
            count, length = (info.rows, info.columns) if by_rows else (info.columns, info.rows)
            matrix_stride = declarations.number(place, Decoration.MatrixStride) or length * info.scalar_bytes
            size = count * matrix_stride
        elif base.op == Op.TypePointer:
            type_name = self._add_target(declarations.operand(base, 2))
        strides: list[int] = []
        for level in range(len(info.lengths) - 1, -1, -1):
            strides.insert(0, info.strides[level] or size)
            size = strides[0] * (info.lengths[level] or 0)
        if size > _MOST_BYTES or (strides and max(strides) > _MOST_BYTES):
            raise declarations.over_limit(kind, "the type is larger than any memory")
        text = info.text
        if info.wrapper is not None and declarations.name(info.wrapper) == COLUMNS_OF_MATRIX:
            text = f"{info.element}x{info.lengths[-1]}{array_suffix(info.lengths[:-1])}"
            matrix_stride, by_rows = strides.pop(), True  # A column of HLSL is a row of SPIR-V.
        return Member(
            name=name,
            offset=offset,
            size=size,
            type=text,
            type_name=type_name,
            array_stride=strides[0] if strides else None,
            inner_strides=tuple(strides[1:]),
            matrix_stride=matrix_stride,
            matrix_layout=None if matrix_stride is None else "row-major" if by_rows else "column-major",
            spec_ids=info.spec_ids,
            members=members,
        )

    def _add_target(self, target: Instruction) -> str:
        """Records a type that a pointer leads to, and returns its unique name in `Layout.referenced`."""
        if target not in self._target_names:
            text = self._types.read(target).text
            name = stem = (self._declarations.name(target.words[0]) or "Block") if text == "struct" else text
            while name in self._names:
                self._repeats[stem] += 1
                name = f"{stem}_{self._repeats[stem] + 1}"
            self._names.add(name)
            self._target_names[target] = name
            self._targets.append(target)
        return self._target_names[target]


def _widest_scalar(members: Iterable[Member]) -> int:
    """Returns the size in bytes of the widest scalar among `members` and their nested ones. At least 1."""
    sizes = (_widest_scalar(m.members) if m.members else parse_type(m.type).bits // 8 for m in members)
    return max([1, *sizes])


def with_declared_bit_fields(
    members: tuple[Member, ...], type_name: str, facts: SourceFacts
) -> tuple[Member, ...]:
    """Returns the members of the struct `type_name`, with the bit fields that its source packs into them."""
    runs = facts.bit_fields and _declared_bit_fields(facts, type_name, [member.name for member in members])
    return tuple(_with_bit_fields(members, runs)) if runs else members


def _declared_bit_fields(
    facts: SourceFacts, type_name: str, names: Sequence[str]
) -> list[list[DeclaredBits]] | None:
    """Returns the bit fields that the source declares in a SPIR-V struct, in groups of adjacent ones.

    `type_name` and `names` are the struct's and its members' names in the module. The result is None if the
    source gives none. Raises ShaderError if a width is unknown, or if the struct cannot be told from another
    of its name that has other bit fields.
    """
    found = facts.bit_fields.get(source_name(type_name), [])
    if len(found) > 1:
        source_names = {name for name in names if not name.startswith((_SLANG_BIT_FIELDS, "member"))}
        found = [struct for struct in found if source_names.issubset(struct.names)]
    is_packed = bool(found) and any(name.startswith(_SLANG_BIT_FIELDS) for name in names)
    if len(found) > 1 and is_packed:
        found = [struct for struct in found if struct.runs and struct.path == source_path(type_name)]
    # Slang shows that a struct has bit fields by a member's name. DXC does not.
    if not found or (is_named_by_slang(type_name) and not is_packed):
        return None
    subject = f"the manifest cannot have the bit fields of `{source_name(type_name)}`"
    if any(struct.runs != found[0].runs for struct in found):
        raise ShaderError(f"{subject}, since two structs have that name and those members; rename one")
    if found[0].runs is None:
        raise ShaderError(f"{subject}; write their widths without casts, `sizeof` or template arguments")
    return found[0].runs


def _with_bit_fields(members: Sequence[Member], runs: list[list[DeclaredBits]]) -> Iterator[Member]:
    """Yields each of a struct's members, with the bit fields from `runs` that are packed into it.

    `runs` has the source's bit fields, in groups of adjacent ones. DXC and Slang both fill an integer from
    its lowest bit. DXC gives that integer the name and type of its first field, and Slang a name of its own.
    """
    pending, names = [list(run) for run in runs], {member.name for member in members}
    for index, member in enumerate(members):
        fields: list[BitField] = []
        is_slangs = member.name.startswith(_SLANG_BIT_FIELDS)
        if pending and (is_slangs or member.name == (pending[0][0].name or f"member{index}")):
            run, shift = pending[0], 0
            while run and shift + run[0].width <= 8 * member.size and not (fields and run[0].name in names):
                field = run.pop(0)
                is_signed = field.is_signed if is_slangs else member.type.startswith("int")
                if field.name:
                    fields.append(BitField(field.name, shift, field.width, is_signed))
                shift += field.width
            pending = [run for run in pending if run]
        yield structs.replace(member, bit_fields=tuple(fields))
