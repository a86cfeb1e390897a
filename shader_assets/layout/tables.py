"""The set layouts and push ranges that a pipeline asks of the host."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from shader_assets.layout.model import Binding, Layout, Pipeline, PushRange, SetLayout
from shader_assets.layout.stages import HALVES, ORDER, Stage, View, by_slot, family, stages_of, types_clash
from shader_assets.spirv.target import STAGES
from shader_assets.spirv.type_names import round_up


def set_layouts(stages: Sequence[Stage]) -> tuple[SetLayout, ...]:
    sets = defaultdict(list)
    for (number, _), views in sorted(by_slot(stages).items()):
        if binding := _merged(views):
            sets[number].append(binding)
    return tuple(SetLayout(set=number, bindings=tuple(bindings)) for number, bindings in sets.items())


def _serves(binding_type: str, declared_type: str) -> bool:
    return binding_type == declared_type or (
        binding_type == "combined_image_sampler" and declared_type in HALVES
    )


def _merged(views: Sequence[View]) -> Binding | None:
    """What is used decides the type. Every stage that declares that type may use it, after any edit."""
    views = [(s, d) for s, d in views if d.type != "input_attachment" or s.entry.stage == "fragment"]
    # A binding that no stage uses stays in the layout, since the host may still write to it.
    deciding = [d for stage, d in views if stage.uses(d)] or [
        d for _, d in views if not types_clash(d, views[0][1])
    ]
    if not deciding:
        return None
    kind = deciding[0].type if len({d.type for d in deciding}) == 1 else "combined_image_sampler"
    counts = [descriptor.count for descriptor in deciding]
    stages = _ordered(stage.entry.stage for stage, d in views if _serves(kind, d.type))
    return Binding(
        binding=deciding[0].binding,
        type=kind,
        count=None if None in counts else max(count or 0 for count in counts),
        stages=stages,
        stage_flags=_flags(stages),
        names=tuple(dict.fromkeys(descriptor.name for descriptor in deciding)),
        spec_ids=tuple(sorted({spec_id for d in deciding for spec_id in d.spec_ids})),
    )


def with_common_flags(pipelines: Sequence[tuple[str, Pipeline]]) -> list[tuple[str, Pipeline]]:
    """Gives a binding the same stages in each of a set's pipelines of one kind.

    Two pipelines can share a descriptor set only if their layouts for it are identical, flags included.
    """

    def key(pipeline: Pipeline, layout: SetLayout, binding: Binding) -> object:
        return family(pipeline.stages[0].stage), layout.set, binding.binding, binding.type, binding.count

    united: defaultdict[object, set[str]] = defaultdict(set)
    for _, pipeline in pipelines:
        for layout in pipeline.sets:
            for binding in layout.bindings:
                united[key(pipeline, layout, binding)].update(binding.stages)

    def widened(pipeline: Pipeline, layout: SetLayout) -> Iterator[Binding]:
        for binding in layout.bindings:
            stages = _ordered(united[key(pipeline, layout, binding)])
            yield replace(binding, stages=stages, stage_flags=_flags(stages))

    return [
        (name, replace(p, sets=tuple(replace(each, bindings=tuple(widened(p, each))) for each in p.sets)))
        for name, p in pipelines
    ]


def push_ranges(stages: Sequence[Stage]) -> tuple[PushRange, ...]:
    used = ((stage.entry.stage, stage.entry.push_constant_range) for stage in stages)
    return covering_ranges((stage, each.offset, each.size) for stage, each in used if each)


def covering_ranges(uses: Iterable[tuple[str, int, int]]) -> tuple[PushRange, ...]:
    """From stages, offsets and sizes. A stage may come many times, and Vulkan allows it one range only."""
    bounds: defaultdict[str, list[int]] = defaultdict(list)
    for stage, offset, size in uses:
        bounds[stage] += [offset // 4 * 4, round_up(offset + size, 4)]
    sharing = defaultdict(list)
    for name, ends in bounds.items():
        sharing[min(ends), max(ends)].append(name)
    return tuple(
        PushRange(offset=start, size=end - start, stages=tuple(names), stage_flags=_flags(names))
        for (start, end), names in sorted(sharing.items())
        if end > start
    )


def unserved(pipeline: Pipeline, layout: Layout) -> Iterator[str]:
    """Each descriptor that a module uses, and that a pipeline's set layouts do not give it."""
    bindings = {(each.set, binding.binding): binding for each in pipeline.sets for binding in each.bindings}
    for stage in stages_of("", layout):
        for used in filter(stage.uses, layout.descriptors):
            binding, subject = bindings.get((used.set, used.binding)), f"`{used.name}` at {used.where}"
            if binding is None:
                yield f"its layout lacks {subject}"
            elif not _serves(binding.type, used.type):
                yield f"its layout has {binding.type.replace('_', ' ')} for {subject}"
            elif stage.entry.stage not in binding.stages:
                yield f"its layout does not give {subject} to the {stage.entry.stage} stage"
            elif binding.count is not None and (used.count is None or used.count > binding.count):
                yield f"its layout has a count of only {binding.count} for {subject}"


def _ordered(stages: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(stages), key=ORDER.index))


def _flags(stages: Sequence[str]) -> int:
    return sum(STAGES[stage].flag for stage in stages)
