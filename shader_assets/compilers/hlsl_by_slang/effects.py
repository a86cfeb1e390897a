"""Finds the expressions whose value depends on the order of evaluation, in which DXC and Slang differ.

An example is `a[k++] = k`, of which DXC evaluates the right side first, and Slang the left.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal

Place = tuple[str, ...]
"""A variable's qualified name, and then any members and constant indexes: `("lights", "2", "color")`."""

THIS = "this"
"""The variable that stands for the struct whose method is being read."""
OUTSIDE = "the shader's outputs"
"""The variable that stands for all that `discard`, a barrier or `printf` changes."""
NO_BODY = -1
"""Stands for the body of a function that has only a prototype."""

_Use = tuple[Place, bool]
"""A place, and whether it is written."""


class Access(Struct, eq=False):
    """A mention of a variable that can change, or a call of one of the source's functions."""

    position: int
    place: Place
    """For a call, the object that a method is called on, if that is a variable."""
    is_local: bool = False
    is_write: bool = False
    is_whole: bool = True
    """Whether the expression is `place` itself, and not some part that only a run can tell."""
    callee: int | None = None
    """The function that is called, as the position of its body."""

    def select(self, part: str | None) -> None:
        """Narrows the access to a member or element. None is for one that is not known."""
        self.is_whole &= part is not None
        if part is not None and self.is_whole:
            self.place += (part,)


class Effects:
    """What one function reads and writes, in the source's order, and which parts must not interfere."""

    def __init__(self) -> None:
        self.accesses: list[Access] = []
        self._last_change = -1
        """The position of the last write or call."""
        self._last_assignment = -1
        self._apart: list[tuple[range, range, Access | None]] = []
        self._targets: list[tuple[Place, range]] = []
        self._pure: list[tuple[range, str]] = []
        self._objects: list[tuple[Access, Access]] = []
        self._references: list[tuple[Access, Access]] = []

    def add(self, access: Access) -> Access:
        """Records an access that stands after all so far, and returns it."""
        self.accesses.append(access)
        if access.callee is not None:
            self._last_change = access.position
        return access

    def write(self, access: Access | None, *, by_operator: bool = False) -> None:
        """Marks an access as a write, by a call or else by an operator such as `++` or `=`."""
        if access:
            access.is_write = True
            self._last_change = max(self._last_change, access.position)
            if by_operator:
                self._last_assignment = max(self._last_assignment, access.position)

    def keep_apart(self, first: range, second: range, *, but: Access | None = None) -> None:
        """Notes that two spans of tokens may be evaluated in either order, leaving out the access `but`."""
        if self._last_change >= first.start:
            self._apart.append((first, second, but))

    def keep_in_order(self, first: range, second: range) -> None:
        """Notes two spans of tokens of which both compilers make the calls from left to right."""
        if self._last_assignment >= first.start:
            self._apart.append((first, second, None))

    def keep_unchanged(self, target: Access | None, span: range) -> None:
        """Notes that the `target` of `+=` or its like may be read before or after a span of tokens."""
        if target and self._last_change >= span.start:
            self._targets.append((target.place, span))

    def keep_pure(self, span: range, construct: str) -> None:
        """Notes code that DXC always evaluates, and Slang only if its value is needed.

        `construct` names it in a message, with `{}` for what it changes.
        """
        if self._last_change >= span.start:
            self._pure.append((span, construct))

    def call_on(self, owner: Access, call: Access) -> None:
        """Notes the object of a method's call. DXC passes the variable itself, and Slang a copy."""
        self._objects.append((owner, call))

    def pass_by_reference(self, argument: Access, call: Access) -> None:
        """Notes an `out` or `inout` argument. DXC passes the variable itself, and Slang may pass a copy."""
        for other, other_call in reversed(self._references):
            if other.position < call.position:
                break
            if other_call is call and (place := _conflict({(argument.place, True)}, {(other.place, True)})):
                raise Refusal(
                    f"two `out` arguments that may be the same part of {_shown(place)}", call.position
                )
        self._references.append((argument, call))

    def shared_uses(self, summaries: Mapping[int, set[_Use]]) -> set[_Use]:
        """Returns all that the function reads and writes outside itself. `summaries` has its callees'."""
        return {
            use
            for access in self.accesses
            for use in _uses(access, summaries)
            if not (access.is_local and use[0][:1] == access.place[:1])
        }

    def check(self, summaries: Mapping[int, set[_Use]]) -> None:
        """Raises Refusal if the order of evaluation matters anywhere. `summaries` are all `shared_uses`."""

        def uses(span: range, but: Access | None = None) -> set[_Use]:
            """Returns what the tokens of a span read and write, without the access `but`."""
            start, end = (bisect_left(self.accesses, at, key=_position) for at in (span.start, span.stop))
            return {
                use for each in self.accesses[start:end] if each is not but for use in _uses(each, summaries)
            }

        for first, second, but in self._apart:
            if (later := uses(second)) and (place := _conflict(uses(first, but), later)):
                raise _changed_and_used(place, second.start)
        for target, span in self._targets:
            if place := _conflict({(target, False)}, uses(span)):
                raise _changed_and_used(place, span.start)
        for span, construct in self._pure:
            if place := min((place for place, is_write in uses(span) if is_write), default=None):
                raise Refusal(construct.format(_shown(place)), span.start)
        for owner, call in self._objects:
            inside = summaries[call.callee or NO_BODY]
            by_name = {use for use in inside if use[0][0] != THIS}
            is_changed = any(is_write for _, is_write in inside - by_name)
            if place := _conflict({(owner.place, is_changed)}, by_name):
                raise Refusal(f"a method of {_shown(place)} that reaches it by name too", call.position)
        for argument, call in self._references:
            if place := _conflict({(argument.place, True)}, set(_uses(call, summaries))):
                problem = f"{_shown(place)} as an `out` argument of a function that uses it by name too,"
                raise Refusal(problem, argument.position)


def check_order(functions: Mapping[int, Effects]) -> None:
    """Raises Refusal for an expression whose value depends on the order of evaluation.

    `functions` has the effects of every function that is called, by the position of its body.
    """
    summaries: dict[int, set[_Use]] = {body: set() for body in sorted(functions)}
    has_grown = True
    while has_grown:  # A prototype lets a function call a later one.
        has_grown = False
        for body, known in summaries.items():
            summaries[body] = functions[body].shared_uses(summaries)
            has_grown |= len(summaries[body]) > len(known)
    for body in summaries:
        functions[body].check(summaries)


def _position(access: Access) -> int:
    """Returns the index of an access's token."""
    return access.position


def _uses(access: Access, summaries: Mapping[int, set[_Use]]) -> Iterator[_Use]:
    """Yields what an access reads or writes. For a call, that is all that the function does."""
    if access.callee is None:
        yield access.place, access.is_write
        return
    for place, is_write in summaries[access.callee]:
        if place[0] != THIS:
            yield place, is_write
        elif access.place:
            yield access.place, is_write


def _conflict(first: set[_Use], second: set[_Use]) -> Place | None:
    """Returns a place that one set of uses writes and the other uses too, or None."""
    conflicts = (
        place
        for writes, others in ((first, second), (second, first))
        for place, is_write in writes
        if is_write and any(all(map(str.__eq__, place, other)) for other, _ in others)
    )
    return min(conflicts, default=None)


def _changed_and_used(place: Place, position: int) -> Refusal:
    """Returns the refusal of an expression in which the order of a write and another use matters."""
    return Refusal(f"an expression that both changes and uses {_shown(place)}", position)


def _shown(place: Place) -> str:
    """Returns a place as a message names it, such as `light.color` in backticks."""
    parts = "".join(f"[{part}]" if part.isdecimal() else f".{part}" for part in place[1:])
    return OUTSIDE if place[0] == OUTSIDE else f"`{place[0].rpartition('.')[2]}{parts}`"
