"""Gives every resource a slot of its own, the same in all stages that share a pipeline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.layout.slots import Role, Slot, SlotKind, SlotMap
from shader_assets.outputs.cross.linking import Interface
from shader_assets.spirv.target import STAGES


class Need(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A slot that has no number yet."""

    name: str
    role: Role = "descriptor"
    set: int | None = None
    binding: int | None = None
    kind: SlotKind
    count: int | None = 1
    sampler: tuple[int, int] | None = None
    symbol: str | None = None
    shape: str = ""
    """Stands for its type. OpenGL links two stages' resources of one name only if these are equal."""


class Scheme(Struct, frozen=True):
    """How an API numbers its slots."""

    style: Literal["flat", "spaces", "argument_buffers", "groups", "vulkan", "opengl"]
    """The last two keep the module's own numbers."""
    discrete_sets: tuple[int, ...] = ()

    def in_argument_buffer(self, number: int | None) -> bool:
        # SPIRV-Cross makes argument buffers of the first eight sets only.
        known = self.style == "argument_buffers" and number is not None and number < 8
        return known and number not in self.discrete_sets


class Needs(Struct, frozen=True):
    """What one module needs in one language."""

    language: str
    scheme: Scheme
    stage: str
    items: tuple[Need, ...]
    first_uav: int = 0
    """Direct3D 11 gives the first of these slots to the render targets."""
    interface: Interface | None = None


class _Key(Struct, frozen=True, order=True):
    """Needs with one key share a slot. Slots are given in the order of their keys."""

    rank: int
    set: int
    binding: int
    is_sampler: bool
    kind: SlotKind
    sampler: tuple[int, ...]
    detail: tuple[str, ...]


_RANKS: dict[Role, int] = {"argument_buffer": 0, "descriptor": 1, "push_constants": 2, "auxiliary": 3}
_SlotAndSpace = tuple[int, int | None]


def _key(need: Need) -> _Key:
    # A plain uniform has a location for each name, where a buffer has a slot for each binding.
    detail = (need.symbol or "", need.shape) if need.kind == "uniform" else ()
    return _Key(
        _RANKS[need.role],
        need.set or 0,
        need.binding or 0,
        need.kind == "sampler",
        need.kind,
        need.sampler or (),
        (need.name,) if need.role == "auxiliary" else detail,
    )


def assign(stages: Sequence[Needs]) -> list[SlotMap]:
    """A map for each of `stages`, which are all the modules that pipelines join. Order does not matter."""
    language, scheme = stages[0].language, stages[0].scheme
    if any(needs.scheme != scheme for needs in stages):
        raise ShaderError(
            f"the stages of a pipeline have [cross.{language}] options that number slots differently; "
            "give them the same options"
        )
    named = _distinct_symbols(stages)
    counts: dict[_Key, int | None] = {}
    for need in (need for items in named for need in items):
        known = counts.get(_key(need), 0)
        counts[_key(need)] = None if known is None or need.count is None else max(known, need.count)
    counts = dict(sorted(counts.items()))
    first_uav = max(needs.first_uav for needs in stages)
    places = _keep_bindings(counts) if scheme.style == "groups" else _pack(counts, scheme, first_uav)

    def slot(need: Need) -> Slot:
        number, space = places[_key(need)]
        fields = {name: value for name, value in structs.asdict(need).items() if name != "shape"}
        return Slot(**fields, slot=number, space=space)

    return [SlotMap(language, tuple(map(slot, sorted(items, key=_key)))) for items in named]


def _distinct_symbols(stages: Sequence[Needs]) -> list[list[Need]]:
    """Adds the stage to each name that means two things in two stages, since OpenGL links by name."""
    stages_of: dict[str | None, set[str]] = defaultdict(set)
    meanings: dict[str | None, set[tuple[_Key, str]]] = defaultdict(set)
    for needs in stages:
        for need in needs.items:
            stages_of[need.symbol].add(needs.stage)
            meanings[need.symbol].add((_key(need), need.shape))

    def distinct(need: Need, stage: str) -> Need:
        if need.symbol and len(stages_of[need.symbol]) > 1 and len(meanings[need.symbol]) > 1:
            return structs.replace(need, symbol=f"{need.symbol}_{STAGES[stage].extension}")
        return need

    return [[distinct(need, needs.stage) for need in needs.items] for needs in stages]


def _pack(counts: dict[_Key, int | None], scheme: Scheme, first_uav: int) -> dict[_Key, _SlotAndSpace]:
    """Numbers each kind from 0 without gaps, since these APIs have few slots."""
    places: dict[_Key, _SlotAndSpace] = {}
    taken: Counter[tuple[str, int | None]] = Counter({("uav", None): first_uav})
    spare_space = max((key.set for key in counts), default=0) + 1
    for key, count in counts.items():
        counter: str = key.kind
        space = None
        if scheme.style in ("vulkan", "opengl"):
            places[key] = key.binding, key.set if scheme.style == "vulkan" else None
            continue
        if scheme.style == "spaces" and count is None:  # It fills its register space.
            space, spare_space = spare_space, spare_space + 1
        elif scheme.style == "spaces":
            space = key.set
        elif key.rank in (_RANKS["descriptor"], _RANKS["auxiliary"]) and scheme.in_argument_buffer(key.set):
            counter, space = "id", key.set
        places[key] = taken[counter, space], space
        taken[counter, space] += count or 1
    return places


def _keep_bindings(counts: dict[_Key, int | None]) -> dict[_Key, _SlotAndSpace]:
    """Keeps Vulkan's numbers, and puts what WebGPU needs beyond them after the last of their group."""
    places: dict[_Key, _SlotAndSpace] = {}
    kept: set[_SlotAndSpace] = set()
    free: Counter[int] = Counter()
    descriptors = {key for key in counts if key.rank == _RANKS["descriptor"]}
    for key in descriptors:
        free[key.set] = max(free[key.set], key.binding + 1)
    for key, count in counts.items():
        if key in descriptors and count == 1 and (key.binding, key.set) not in kept:
            places[key] = key.binding, key.set
            kept.add(places[key])
        else:
            places[key] = free[key.set], key.set
            free[key.set] += count or 1
    return places
