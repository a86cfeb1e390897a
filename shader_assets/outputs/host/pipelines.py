"""The namespaces `shared_sets` and `pipelines`: what a host needs to create and feed each pipeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from shader_assets.layout.model import PushRange
from shader_assets.layout.tables import covering_ranges
from shader_assets.outputs.host import bindings, vertex_input
from shader_assets.outputs.host.model import Reflected
from shader_assets.outputs.host.names import Spell, of_extras, share_out
from shader_assets.outputs.host.rows import BINDING, PUSH_RANGE, SET_LAYOUT, STAGE
from shader_assets.outputs.host.tree import Constant, Item, Namespace, NamespaceAlias, Table, Value
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES
from shader_assets.steps.values import Linked

_MOST_SETS = 1024


class _SetLayouts:
    """Numbers the distinct set layouts, and lists their bindings end to end."""

    def __init__(self) -> None:
        self._rows: dict[bindings.Rows, tuple[Value, ...]] = {}
        self._bindings: list[tuple[Value, ...]] = []

    def row(self, layout: bindings.Rows) -> tuple[Value, ...]:
        if layout not in self._rows:
            self._rows[layout] = len(self._rows), len(self._bindings), len(layout)
            self._bindings += layout
        return self._rows[layout]

    def tables(self) -> tuple[Table, Table]:
        layouts = Table("layouts", SET_LAYOUT, tuple(self._rows.values()))
        return layouts, Table("bindings", BINDING, tuple(self._bindings))


def declare(
    linked: Sequence[Linked], modules: Sequence[Reflected], name: Spell, spell: Spell
) -> list[Namespace]:
    named = list(zip(share_out([each.name for each in linked], name)[0], linked, strict=True))
    taken, united = {each for own, _ in named for each in own}, list(_over_variants(linked))
    for wanted, each in zip(of_extras([each.name for each in united], name), united, strict=True):
        if free := tuple(one for one in wanted if one not in taken):
            taken.update(free)
            named.append((free, each))
    layouts, by_name = _SetLayouts(), {module.name: module for module in modules}
    pipelines: list[Item] = []
    for (key, *aliases), each in sorted(named, key=lambda pair: pair[1].name):
        pipelines.append(Namespace(key, (*_layout(each, layouts), *_stages(each, by_name, spell))))
        pipelines += (NamespaceAlias(alias, key) for alias in aliases)
    for_all = bindings.united(layout for each in linked for layout in each.pipeline.sets)
    common = [table for layout in for_all.values() if layout for table in bindings.of_set(layout)]
    return [Namespace("shared_sets", (*layouts.tables(), *common)), Namespace("pipelines", tuple(pipelines))]


def _over_variants(linked: Iterable[Linked]) -> Iterator[Linked]:
    """For each pipeline that was linked several times, one layout that serves them all, if there is one."""
    groups = defaultdict(list)
    for each in linked:
        if each.name != each.plain_name:
            groups[each.plain_name].append(each)
    for name, group in groups.items():
        sets = bindings.united(layout for each in group for layout in each.pipeline.sets).values()
        stages = {each.pipeline.stages for each in group}
        if all(sets) and len(stages) == 1:
            pushed = (one for each in group for one in each.pipeline.push_ranges)
            ranges = covering_ranges((stage, one.offset, one.size) for one in pushed for stage in one.stages)
            pipeline = replace(group[0].pipeline, sets=tuple(filter(None, sets)), push_ranges=ranges)
            yield Linked(
                name, pipeline, name, tuple(dict.fromkeys(m for each in group for m in each.modules))
            )


def _layout(linked: Linked, layouts: _SetLayouts) -> Iterator[Item]:
    sets, ranges = linked.pipeline.sets, linked.pipeline.push_ranges
    rows = {each.set: bindings.rows(each.bindings) for each in sets}
    count = max(rows, default=-1) + 1
    yield Constant("set_count", count)
    for layout in sets:
        yield from bindings.of_set(layout)
    # No device binds so many sets, and a module may name any number.
    if count <= _MOST_SETS:
        yield Table("set_layouts", SET_LAYOUT, tuple(layouts.row(rows.get(n, ())) for n in range(count)))
    yield bindings.pool_sizes("pool_sizes", sets)
    yield bindings.of_pipeline("named_bindings", sets)
    yield Table(
        "push_ranges", PUSH_RANGE, tuple((each.stage_flags, each.offset, each.size) for each in ranges)
    )
    yield Table("push_calls", PUSH_RANGE, tuple(_push_calls(ranges)))


def _push_calls(ranges: Sequence[PushRange]) -> Iterator[tuple[Value, ...]]:
    """A call must name exactly the stages whose ranges hold its bytes, so it ends wherever a range does."""
    edges = sorted({edge for each in ranges for edge in (each.offset, each.offset + each.size)})
    for start, end in pairwise(edges):
        if flags := sum(
            each.stage_flags for each in ranges if each.offset <= start < each.offset + each.size
        ):
            yield flags, start, end - start


def _stages(linked: Linked, modules: Mapping[ModuleName, Reflected], spell: Spell) -> Iterator[Item]:
    rows = []
    for stage in linked.pipeline.stages:
        fitting = [name for name in linked.modules if name.shader == stage.module]
        shader = ModuleName(fitting[0].source, fitting[0].entry).path if fitting else stage.module
        rows.append(
            (STAGES[stage.stage].flag, shader, fitting[0].path if len(fitting) == 1 else "", stage.entry)
        )
        if stage.stage == "vertex":
            yield from _vertex_input([modules[name] for name in fitting], spell)
    yield Table("stages", STAGE, tuple(rows))


def _vertex_input(modules: Sequence[Reflected], spell: Spell) -> tuple[Item, ...]:
    """Nothing if the variants' inputs differ."""
    kinds = {
        entry.inputs for each in modules for entry in each.layout.entry_points if entry.stage == "vertex"
    }
    return (
        vertex_input.declare("vertex_input", kinds.pop(), modules[0].language, spell)
        if len(kinds) == 1
        else ()
    )
