"""Rewrites initialiser lists and constructors, which HLSL fills scalar by scalar whatever their braces."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from shader_assets.compilers.hlsl_by_slang.conversions import Rewriter, Value
from shader_assets.compilers.hlsl_by_slang.declarations import Expression, Refusal, Type, type_named
from shader_assets.compilers.hlsl_by_slang.intrinsics import STRUCTS
from shader_assets.compilers.hlsl_by_slang.scalars import Scalar, scalar_of, spelled
from shader_assets.compilers.hlsl_by_slang.scanner import Scanner, Unreadable


def construct(code: Rewriter, scalar: Scalar, items: Sequence[Value]) -> None:
    """Converts the arguments of a constructor, such as `float4(v, 1)`, to its scalar type."""
    for item in items:
        code.convert(item, scalar, () if math.prod(item.type.shape) == 1 else item.type.shape)


class BraceWriter:
    """Gives the items of an initialiser list the braces and types that match their variable's type.

    For a `float2[2]`, the items of `{1, 2, v}` become `{float2(1.0f, 2.0f), v}`.
    """

    def __init__(
        self,
        scanner: Scanner,
        code: Rewriter,
        lengths: Mapping[Expression, int],
        plain: Callable[[Type], Type],
    ) -> None:
        """Takes the value of each array length, and the function that resolves a declared type's aliases."""
        self._scanner, self._code, self._lengths, self._plain = scanner, code, lengths, plain
        self._items: deque[Value] = deque()
        self._end = 0
        """The end of the last item that was taken."""

    def write(self, target: Type, items: Sequence[Value], position: int) -> None:
        """Rewrites the items of the list at the token `position`, whose own braces have been removed."""
        if _holds_a_derived_struct(target):  # DXC hands out the wrong items, or fails.
            raise Refusal("a list that fills a derived struct inside an array or a struct", position)
        self._items, self._end = deque(items), position
        self._fill(target)
        if self._items:
            raise self._misfit()

    def _misfit(self) -> Unreadable:
        """Returns the refusal of a list with too few or too many items, or one that spans two members."""
        return Unreadable("a list whose items do not match the members one by one", self._end)

    def _take(self) -> Value:
        """Takes the next item."""
        if not self._items:
            raise self._misfit()
        self._end = self._items[0].end
        return self._items.popleft()

    def _fill(self, target: Type) -> None:
        """Takes the items for one variable, member or element."""
        if not self._items:
            raise self._misfit()
        first, target = self._items[0], self._plain(target)
        if scalar := scalar_of(target):
            self._fill_numbers(scalar, target.shape)
        elif _outline(first.type) == _outline(target):
            self._take()
        else:
            self._scanner.descend()
            if target.lengths:
                self._fill_array(target)
            else:
                for member in self._members(target):
                    self._fill(member)
            self._scanner.ascend()
            self._code.wrap(first.start, self._end, "{", "}")

    def _members(self, target: Type) -> list[Type]:
        """Returns the types of a struct's members, with its base's. Raises Unreadable if it has none."""
        members = list(map(type_named, STRUCTS.get(target.name, {}).values()))
        for member in target.record.members if target.record else ():
            members += self._members(member.type) if member.is_base else [member.type]
        if not members:
            raise self._misfit()
        return members

    def _fill_array(self, target: Type) -> None:
        """Takes the items for an array. One whose length is not stated, or not known, takes all the rest."""
        element, count = structs.replace(target, lengths=target.lengths[1:]), 0
        length = self._lengths.get(target.lengths[0])
        while count < length if length else self._items:
            self._fill(element)
            count += 1

    def _fill_numbers(self, scalar: Scalar, shape: tuple[int, ...]) -> None:
        """Takes the items for a scalar, a vector or a matrix."""
        items, missing = [], math.prod(shape)
        while missing > 0:
            items.append(self._take())
            missing -= math.prod(items[-1].type.shape)
        if missing:
            raise self._misfit()
        if len(items) == 1:
            self._code.convert(items[0], scalar, shape)
        else:
            construct(self._code, scalar, items)
            self._code.wrap(items[0].start, self._end, f"{spelled(scalar, shape)}(", ")")


def _holds_a_derived_struct(kind: Type) -> bool:
    """Returns whether a type has a struct with a base as an element or a member, at any depth."""
    parts = [member.type for record in kind.records() for member in record.members if not member.is_base]
    records = (part.record for part in ([kind, *parts] if kind.lengths else parts) if part.record)
    return any(member.is_base for record in records for member in record.members)


def _outline(kind: Type) -> tuple[object, ...]:
    """Returns what two types have in common if one can be copied to the other as a whole."""
    return kind.name, kind.shape, kind.record, len(kind.lengths)
