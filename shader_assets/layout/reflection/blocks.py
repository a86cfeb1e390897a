"""The members of uniform, storage and push blocks, and of the blocks that their pointers lead to."""

from collections import Counter

from shader_assets.layout.model import Block, Member, end_of
from shader_assets.layout.reflection.declarations import IdOrMember, distinct
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction

_MOST_BYTES = 2**62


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
        return tuple(members)

    def referenced(self) -> tuple[Block, ...]:
        """Every target of the pointers met so far, and of theirs."""
        blocks = []
        # Reading a target can add to this list. Each is added once, so cycles end.
        for target in self._targets:
            members = self.members(target)
            blocks.append(Block(name=self._target_names[target], size=end_of(members), members=members))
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
