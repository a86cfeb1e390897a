"""Builds the namespaces `shared_sets` and `pipelines`: what a host needs to create and feed each pipeline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.model import PushRange, SetLayout, Variable
from shader_assets.layout.stages import as_part_of
from shader_assets.layout.tables import covering_ranges
from shader_assets.outputs.host import bindings, vertex_input
from shader_assets.outputs.host.model import Reflected
from shader_assets.outputs.host.names import Naming, Sanitize
from shader_assets.outputs.host.rows import BINDING, PUSH_RANGE, SET_LAYOUT, SHADER, STAGE
from shader_assets.outputs.host.tree import U32, Array, Constant, Item, Namespace, Table, Value
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES
from shader_assets.steps.values import LinkedPipeline

_MOST_SETS = 1024


class _SetLayouts:
    """The distinct descriptor set layouts of all pipelines, numbered, with their bindings end to end."""

    def __init__(self) -> None:
        self._rows: dict[bindings.Rows, tuple[Value, ...]] = {}
        self._bindings: list[tuple[Value, ...]] = []

    def row(self, layout: bindings.Rows) -> tuple[Value, ...]:
        """Returns the `SharedSetLayout` row for a layout with these bindings, adding the layout if new.

        The row has the layout's number, the index of its first binding, and its number of bindings.
        """
        if layout not in self._rows:
            self._rows[layout] = len(self._rows), len(self._bindings), len(layout)
            self._bindings += layout
        return self._rows[layout]

    def tables(self) -> tuple[Table, Table]:
        """Returns the table `layouts`, with every layout so far, and the table `bindings` that it indexes."""
        layouts = Table("layouts", SET_LAYOUT, tuple(self._rows.values()))
        return layouts, Table("bindings", BINDING, tuple(self._bindings))


def declare(
    pipelines: Sequence[LinkedPipeline], modules: Sequence[Reflected], naming: Naming, *, has_sets: bool
) -> list[Namespace]:
    """Returns the namespaces `shared_sets` and `pipelines`, with the tables of all of a set's pipelines.

    A pipeline whose variants differ in layout is also declared under its plain name, with a layout that
    serves them all, if there is one and that identifier is free. Without `has_sets` a pipeline has only its
    stages and its vertex input, and in DXIL its registers.
    """
    named = {naming.of_path(linked.name): linked for linked in pipelines}
    layouts, by_name = _SetLayouts(), {module.name: module for module in modules}
    for merged in _merged_over_variants(pipelines, by_name):
        named.setdefault(naming.of_path(merged.name), merged)

    def tables(linked: LinkedPipeline) -> tuple[Item, ...]:
        """Returns the declarations in one pipeline's namespace."""
        if _is_dxil(linked, by_name):
            return tuple(_for_direct3d(linked, by_name, naming.of_name))
        return *(_layout(linked, layouts) if has_sets else ()), *_for_vulkan(linked, by_name, naming.of_name)

    in_order = sorted(named.items(), key=lambda pair: pair[1].name)
    items = tuple(Namespace(name, tables(linked)) for name, linked in in_order)
    if not has_sets:
        return [Namespace("pipelines", items)]
    for_all = bindings.merge(layout for linked in pipelines for layout in linked.pipeline.sets)
    common = [table for layout in for_all.values() if layout for table in bindings.of_set(layout)]
    every = (b for linked in pipelines for layout in linked.pipeline.sets for b in layout.bindings)
    types = tuple(sorted({bindings.descriptor_type(kind) for b in every for kind in b.mutable_types}))
    heaps = [Constant("mutable_types", types, Array(U32, len(types)))] if types else []
    return [Namespace("shared_sets", (*layouts.tables(), *common, *heaps)), Namespace("pipelines", items)]


def _is_dxil(linked: LinkedPipeline, by_name: Mapping[ModuleName, Reflected]) -> bool:
    """Returns whether a pipeline's modules are DXIL."""
    return any(by_name[name].layout.shader_model for name in linked.modules[:1])


def _merged_over_variants(
    pipelines: Iterable[LinkedPipeline], by_name: Mapping[ModuleName, Reflected]
) -> Iterator[LinkedPipeline]:
    """Yields, for each pipeline whose variants differ in layout, one pipeline whose layout serves them all.

    A pipeline is passed over if its variants have different stages, or give one binding two types. Direct3D
    has rules of its own for that.
    """
    variants = (linked for linked in pipelines if linked.name != linked.plain_name)
    for name, group in grouped(variants, lambda linked: linked.plain_name).items():
        if is_dxil := _is_dxil(group[0], by_name):
            from shader_assets.outputs.host import direct3d

            if not direct3d.share_a_table([linked.pipeline for linked in group]):
                continue
        # Direct3D's table is made from the modules.
        sets = bindings.merge(() if is_dxil else _with_sure_names(group, by_name)).values()
        if all(sets) and len({linked.pipeline.stages for linked in group}) == 1:
            pushes = (push for linked in group for push in linked.pipeline.push_ranges)
            ranges = covering_ranges((stage, p.offset, p.size) for p in pushes for stage in p.stages)
            pipeline = replace(group[0].pipeline, sets=tuple(filter(None, sets)), push_ranges=ranges)
            modules = dict.fromkeys(module for linked in group for module in linked.modules)
            yield LinkedPipeline(name, pipeline, name, tuple(modules))


def _with_sure_names(
    variants: Sequence[LinkedPipeline], by_name: Mapping[ModuleName, Reflected]
) -> Iterator[SetLayout]:
    """Yields the set layouts of a pipeline's variants, without the names that no one table could get right.

    Those are of the resources at a binding where `auto_bind` has put different ones in different variants.
    """
    layouts = [layout for linked in variants for layout in linked.pipeline.sets]
    stages = (by_name[name].layout for linked in variants for name in linked.modules)
    assigned = {(d.set, d.binding) for stage in stages for d in stage.descriptors if d.assigned}
    names_at: dict[tuple[int, int], set[tuple[str, ...]]] = {place: set() for place in assigned}
    for layout in layouts:
        for binding in layout.bindings:
            names_at.get((layout.set, binding.binding), set()).add(binding.names)
    unsure = {name for found in names_at.values() if len(found) > 1 for names in found for name in names}
    for layout in layouts:
        sure = (
            replace(b, names=tuple(name for name in b.names if name not in unsure)) for b in layout.bindings
        )
        yield replace(layout, bindings=tuple(sure))


def _layout(linked: LinkedPipeline, layouts: _SetLayouts) -> Iterator[Item]:
    """Yields the tables that describe one pipeline's layout: descriptor sets, pool sizes and push constants.

    The pipeline's descriptor set layouts are added to `layouts`, which all pipelines share.
    """
    sets, ranges = linked.pipeline.sets, linked.pipeline.push_ranges
    rows = {layout.set: bindings.rows(layout.bindings) for layout in sets}
    count = max(rows, default=-1) + 1
    yield Constant("set_count", count)
    for layout in sets:
        yield from bindings.of_set(layout)
    # No device binds more than `_MOST_SETS` sets, but a module may name any number.
    if count <= _MOST_SETS:
        yield Table("set_layouts", SET_LAYOUT, tuple(layouts.row(rows.get(n, ())) for n in range(count)))
    yield bindings.pool_sizes("pool_sizes", sets)
    named = ((name, layout.set, b) for layout in sets for b in layout.bindings for name in b.names)
    yield bindings.by_name("named_bindings", named)
    yield Table(
        "push_ranges", PUSH_RANGE, tuple((push.stage_flags, push.offset, push.size) for push in ranges)
    )
    yield Table("push_calls", PUSH_RANGE, tuple(_push_calls(ranges)))


def _push_calls(ranges: Sequence[PushRange]) -> Iterator[tuple[Value, ...]]:
    """Yields the stage flags, offset and size of each `vkCmdPushConstants` call that fills `ranges`.

    A call must name exactly the stages whose ranges contain its bytes, so it ends wherever a range does.
    """
    edges = sorted({edge for push in ranges for edge in (push.offset, push.offset + push.size)})
    for start, end in pairwise(edges):
        if flags := sum(
            push.stage_flags for push in ranges if push.offset <= start < push.offset + push.size
        ):
            yield flags, start, end - start


def _for_vulkan(
    linked: LinkedPipeline, modules: Mapping[ModuleName, Reflected], sanitize: Sanitize
) -> Iterator[Item]:
    """Yields a pipeline's namespace `vertex_input`, if it has one, and then its table `stages`."""
    for inputs, language in _vertex_inputs(linked, modules):
        yield from vertex_input.declare("vertex_input", inputs, language, sanitize)
    yield Table("stages", STAGE, tuple((STAGES[stage].flag, *names) for stage, *names in _stages(linked)))


def _for_direct3d(
    linked: LinkedPipeline, modules: Mapping[ModuleName, Reflected], sanitize: Sanitize
) -> Iterator[Item]:
    """Yields a DXIL pipeline's `named_bindings`, its `vertex_input` if it has one, and its `stages`."""
    from shader_assets.outputs.host import direct3d

    layouts = {id(modules[name].layout): modules[name].layout for name in linked.modules}
    yield direct3d.of_pipeline("named_bindings", linked.pipeline, layouts.values())
    for inputs, _ in _vertex_inputs(linked, modules):
        yield from direct3d.vertex_input("vertex_input", inputs, sanitize)
    yield Table("stages", SHADER, tuple((direct3d.stage_number(row[0]), *row[1:]) for row in _stages(linked)))


def _vertex_inputs(
    linked: LinkedPipeline, modules: Mapping[ModuleName, Reflected]
) -> Iterator[tuple[tuple[Variable, ...], str | None]]:
    """Yields the inputs and the language of a pipeline's vertex stage, if its variants agree on them."""
    for stage in linked.pipeline.stages:
        if stage.stage == "vertex":
            variants = [modules[name] for name in linked.modules if name.shader == stage.module]
            taken = (as_part_of(linked.pipeline, variant.layout) for variant in variants)
            inputs = {e.inputs for layout in taken for e in layout.entry_points if e.stage == "vertex"}
            if len(inputs) == 1:
                yield inputs.pop(), variants[0].language


def _stages(linked: LinkedPipeline) -> Iterator[tuple[str, str, str, str]]:
    """Yields each stage's name, shader, module and entry point. It has a module only if one variant fits."""
    for stage in linked.pipeline.stages:
        fitting = [name for name in linked.modules if name.shader == stage.module]
        shader = fitting[0].without_variant.path if fitting else stage.module
        yield stage.stage, shader, fitting[0].path if len(fitting) == 1 else "", stage.entry
