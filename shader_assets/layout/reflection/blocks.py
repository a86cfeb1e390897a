"""The members of uniform, storage and push blocks, and of the blocks that their pointers lead to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from shader_assets.layout.facts import DeclaredBits, SourceFacts, source_name, source_path
from shader_assets.layout.model import BitField, Block, Member, end_of
from shader_assets.layout.reflection.declarations import IdOrMember, distinct
from shader_assets.layout.reflection.pointers import Pointers
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import parse_type, round_up

_MOST_BYTES = 2**62
_SLANGS_BITS = "$bit_field_backing"


class Blocks:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._declarations = shapes.declarations
        self._targets: list[Instruction] = []
        self._target_names: dict[Instruction, str] = {}
        self._names: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def members(self, struct: Instruction, depth: int = 1) -> tuple[Member, ...]:
        declarations, owner = self._declarations, struct.words[0]
        if struct.op != Op.TypeStruct:
            return (self._member("value", 0, struct, owner, depth),)
        positions = self._shapes.enter(struct, depth)
        names = distinct([declarations.name((owner, i)) or f"member{i}" for i in positions])
        members = []
        for i, name in enumerate(names):
            offset = declarations.number((owner, i), Decoration.Offset)
            if offset is None and i:
                raise declarations.fault(struct, f"is in a block, but its member {i} has no Offset")
            kind = declarations.operand(struct, i + 1)
            members.append(self._member(name, offset or 0, kind, (owner, i), depth))
        if runs := _runs_of(self._shapes.facts, declarations.name(owner), names):
            return tuple(_with_bit_fields(members, runs))
        return tuple(members)

    def referenced(self) -> tuple[Block, ...]:
        """Every target of the pointers met so far, each struct that an address is cast to, and theirs."""
        pointers = Pointers(self._declarations, self._shapes.facts.alignments)
        for target in pointers.cast_targets():
            if self._shapes.of(target).base.op == Op.TypeStruct:
                self._refer_to(target)
        blocks = []
        # Reading a target can add to this list. Each is added once, so cycles end.
        for target in self._targets:
            members = self.members(target)
            size = end_of(members)
            # A struct that ends in a runtime array has no next one.
            stride = (
                None if any("[]" in each.type for each in members) else pointers.stride(target.words[0], size)
            )
            is_plain = stride == round_up(size, _widest_scalar(members))
            blocks.append(
                Block(
                    name=self._target_names[target],
                    size=size,
                    members=members,
                    stride=None if is_plain else stride,
                )
            )
        return tuple(sorted(blocks, key=lambda block: block.name))

    def _member(self, name: str, offset: int, kind: Instruction, place: IdOrMember, depth: int) -> Member:
        declarations, shape = self._declarations, self._shapes.of(kind)
        base, size = shape.base, shape.scalar_bytes * shape.rows
        members = type_name = matrix_stride = None
        by_rows = False
        if base.op == Op.TypeStruct:
            members = self.members(base, depth + 1 + len(shape.lengths))
            size, type_name = end_of(members), declarations.name(base.words[0]) or None
        elif base.op == Op.TypeMatrix:
            place = place if shape.wrapper is None else (shape.wrapper, 0)
            by_rows = Decoration.RowMajor in declarations.decorations(place)
            count, length = (shape.rows, shape.columns) if by_rows else (shape.columns, shape.rows)
            matrix_stride = declarations.number(place, Decoration.MatrixStride) or length * shape.scalar_bytes
            size = count * matrix_stride
        elif base.op == Op.TypePointer:
            type_name = self._refer_to(declarations.operand(base, 2))
        strides: list[int] = []
        for elements, stride in zip(reversed(shape.lengths), reversed(shape.strides), strict=True):
            strides.insert(0, stride or size)
            size = strides[0] * (elements or 0)
        if max([size, *strides]) > _MOST_BYTES:
            raise declarations.refusal(kind, "the type is larger than any memory")
        return Member(
            name=name,
            offset=offset,
            size=size,
            type=shape.text,
            type_name=type_name,
            array_stride=strides[0] if strides else None,
            inner_strides=tuple(strides[1:]),
            matrix_stride=matrix_stride,
            matrix_layout=None if matrix_stride is None else "row-major" if by_rows else "column-major",
            spec_ids=shape.spec_ids,
            members=members,
        )

    def _refer_to(self, target: Instruction) -> str:
        if target not in self._target_names:
            text = self._shapes.of(target).text
            name = stem = (self._declarations.name(target.words[0]) or "Block") if text == "struct" else text
            while name in self._names:
                self._repeats[stem] += 1
                name = f"{stem}_{self._repeats[stem] + 1}"
            self._names.add(name)
            self._target_names[target] = name
            self._targets.append(target)
        return self._target_names[target]


def _widest_scalar(members: Iterable[Member]) -> int:
    """In bytes."""
    return max(
        [1, *(_widest_scalar(m.members) if m.members else parse_type(m.type).bits // 8 for m in members)]
    )


def _runs_of(facts: SourceFacts, type_name: str, names: Sequence[str]) -> list[list[DeclaredBits]] | None:
    """A struct's bit fields, unless it cannot be told from another of its name."""
    found = facts.bit_fields.get(source_name(type_name), []) if facts.bit_fields else []
    if len(found) > 1:
        own = {name for name in names if not name.startswith((_SLANGS_BITS, "member"))}
        found = [each for each in found if own.issubset(each.names)]
    if len(found) > 1 and any(name.startswith(_SLANGS_BITS) for name in names):
        found = [each for each in found if each.runs and each.path == source_path(type_name)]
    return found[0].runs if found and all(each.runs == found[0].runs for each in found) else None


def _with_bit_fields(members: Sequence[Member], runs: list[list[DeclaredBits]]) -> Iterator[Member]:
    """Both compilers fill a word from its lowest bit. DXC gives it the name and type of its first field."""
    waiting, names = [list(run) for run in runs], {member.name for member in members}
    for index, member in enumerate(members):
        fields: list[BitField] = []
        is_slangs = member.name.startswith(_SLANGS_BITS)
        if waiting and (is_slangs or member.name == (waiting[0][0].name or f"member{index}")):
            run, shift = waiting[0], 0
            while run and shift + run[0].width <= 8 * member.size and not (fields and run[0].name in names):
                field = run.pop(0)
                is_signed = field.is_signed if is_slangs else member.type.startswith("int")
                if field.name:
                    fields.append(BitField(field.name, shift, field.width, is_signed))
                shift += field.width
            waiting = [run for run in waiting if run]
        yield structs.replace(member, bit_fields=tuple(fields))
