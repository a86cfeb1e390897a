"""What stages must declare for another API to join them. Vulkan asks only for equal locations."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Literal, TypeVar

from msgspec import Struct, structs

from shader_assets.spirv.target import STAGES

K = TypeVar("K", bound=Hashable)
ORDER = ("vertex", "tessellation_control", "tessellation_evaluation", "geometry", "fragment")
"""The stages that are linked."""
SPLITTABLE = ("vertex", "fragment")
Direction = Literal["input", "output"]


class Varying(Struct, frozen=True, order=True, array_like=True):
    """A scalar or a vector at one location."""

    location: int
    component: int
    scalar: tuple[int, ...]
    """The opcode and operands of its type."""
    width: int
    interpolation: tuple[int, ...] = ()
    """Decorations."""
    invariant: bool = False
    shape: str = ""
    """Stands for the type of the variable that it is part of."""
    reshaped: bool = False
    """Whether another stage has it in a variable of another shape, or in one that GLSL cannot declare."""
    contested: bool = False
    """Whether pipelines with a common stage give its location different types or interpolation."""

    @property
    def place(self) -> tuple[int, int]:
        return self.location, self.component


class Side(Struct, frozen=True):
    """The inputs or the outputs of one stage."""

    varyings: tuple[Varying, ...] = ()
    builtins: tuple[tuple[str, int], ...] = ()
    """The name and length of each that passes between stages, but for the position."""


class Interface(Struct, frozen=True):
    stage: str
    inputs: Side
    outputs: Side


class Boundary(Struct, frozen=True):
    """What one side of a stage is to be, given the stages that it meets."""

    varyings: tuple[Varying, ...]
    """Its own, and those that only other stages have."""
    prefix: str
    """Of the names that all these stages use."""
    disputed: tuple[int, ...]
    """The locations that an output cannot give to all its readers, since they interpolate differently."""
    can_split: bool
    """Whether all these stages can take their variables apart."""
    given_builtins: tuple[tuple[tuple[str, int], ...], ...]
    """For inputs, the `Side.builtins` of each stage before."""


class Link(Struct, frozen=True):
    """A side is None if no pipeline has a stage there."""

    inputs: Boundary | None = None
    outputs: Boundary | None = None


def links(interfaces: Mapping[K, Interface], pairs: Collection[tuple[K, K]]) -> dict[K, Link]:
    """`pairs` has each stage with one that follows it. A stage has one text for all its pipelines."""
    partners: dict[tuple[K, Direction], set[tuple[K, Direction]]] = defaultdict(set)
    for before, after in pairs:
        partners[before, "output"].add((after, "input"))
        partners[after, "input"].add((before, "output"))

    def side(key: K, direction: Direction) -> Side:
        return interfaces[key].inputs if direction == "input" else interfaces[key].outputs

    found: dict[tuple[K, Direction], Boundary] = {}
    for start in partners:
        if start in found:
            continue
        joined = [start]
        for each in joined:
            joined += partners[each].difference(joined)
        everything = {varying for each in joined for varying in side(*each).varyings}
        read = {varying for each in joined if each[1] == "input" for varying in side(*each).varyings}
        writer = max((interfaces[key].stage for key, way in joined if way == "output"), key=ORDER.index)
        prefix = "varying" if writer == "vertex" else f"{STAGES[writer].extension}_varying"
        can_split = all(interfaces[key].stage in SPLITTABLE for key, _ in joined)
        for key, direction in joined:
            own, near = side(key, direction).varyings, [side(*each) for each in partners[key, direction]]
            met = {varying for each in near for varying in each.varyings}
            readers = met if direction == "output" else set(own)
            found[key, direction] = Boundary(
                tuple(_merged(everything, read, readers, met, own)),
                prefix,
                tuple(place[0] for place, kinds in _by_place(readers).items() if _differ(kinds)),
                can_split,
                tuple(sorted({each.builtins for each in near})) if direction == "input" else (),
            )
    return {key: Link(found.get((key, "input")), found.get((key, "output"))) for key, _ in found}


def _by_place(varyings: Iterable[Varying]) -> dict[tuple[int, int], list[Varying]]:
    found = defaultdict(list)
    for varying in sorted(varyings):
        found[varying.place].append(varying)
    return dict(found)


def _differ(varyings: Iterable[Varying]) -> bool:
    return len({each.interpolation for each in varyings}) > 1


def _merged(
    everything: Iterable[Varying],
    read: Iterable[Varying],
    readers: Iterable[Varying],
    met: Iterable[Varying],
    own: Iterable[Varying],
) -> Iterator[Varying]:
    """One for each place. Its type is that of the nearest stage, and its interpolation a reader's."""
    anywhere, nearest, near, mine = map(_by_place, (read, readers, met, own))
    for place, declared in _by_place(everything).items():
        scalar = (mine.get(place) or near.get(place) or declared)[0].scalar
        alike = [each for each in declared if each.scalar == scalar]
        deciding = (*nearest.get(place, ()), *anywhere.get(place, ()), *alike)
        yield structs.replace(
            next(each for each in deciding if each.scalar == scalar),
            width=max(each.width for each in alike),
            invariant=any(each.invariant for each in alike),
            shape="",
            reshaped=len({each.shape for each in alike}) > 1 or any(each.reshaped for each in alike),
            contested=len(alike) < len(declared) or _differ(anywhere.get(place, ())),
        )
