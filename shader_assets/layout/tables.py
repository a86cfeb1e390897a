"""Works out a pipeline's layout tables, its set layouts and push ranges, and checks a module against them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.heaps import MUTABLE, MUTABLE_TYPES
from shader_assets.layout.model import Binding, Descriptor, Layout, Pipeline, PushRange, SetLayout
from shader_assets.layout.stages import (
    ORDER,
    SERVED_BY_COMBINED,
    Stage,
    StageDescriptor,
    as_part_of,
    descriptors_by_binding,
    pipeline_kind,
    stages_of,
    types_clash,
)
from shader_assets.spirv.target import STAGES
from shader_assets.spirv.type_names import round_up


def set_layouts(stages: Sequence[Stage]) -> tuple[SetLayout, ...]:
    """Returns the descriptor set layouts for a pipeline of these stages, in order of set and binding.

    Every declared binding is listed, used or not.
    """
    sets = defaultdict(list)
    for (number, register, _), declared in sorted(descriptors_by_binding(stages).items()):
        for same in _by_resource(declared) if register else [declared]:
            if binding := _merged_binding(same):
                sets[number].append(binding)
    return tuple(SetLayout(set=number, bindings=tuple(bindings)) for number, bindings in sets.items())


def _by_resource(declared: Sequence[StageDescriptor]) -> Iterable[Sequence[StageDescriptor]]:
    """Returns what stages use at one Direct3D register, in groups that have the same declaration.

    Each stage has registers of its own, so `b0` may be one buffer for vertices and another for pixels.
    """
    used = [(stage, d) for stage, d in declared if stage.uses(d)]
    return grouped(used, lambda pair: replace(pair[1], used_by=None, unused_members=())).values()


def _served_types(binding_type: str, mutable_types: Collection[str]) -> Collection[str]:
    """Returns the types of the shaders' variables that a binding of this type can serve."""
    return SERVED_BY_COMBINED if binding_type == "combined_image_sampler" else mutable_types or {binding_type}


def _merged_binding(declared: Sequence[StageDescriptor]) -> Binding | None:
    """Returns one binding for all the descriptors that stages declare at one set and binding.

    Those that are used decide the type and count. Its stages are all that declare a fitting type, so that an
    edit may start to use it. An input attachment counts only in a fragment stage, and if nothing is left the
    result is None.
    """
    declared = [(s, d) for s, d in declared if d.type != "input_attachment" or s.entry.stage == "fragment"]
    # A binding that no stage uses stays in the layout, since the host may still write to it.
    deciding = [d for stage, d in declared if stage.uses(d)] or [
        d
        for _, d in declared
        if d.type == declared[0][1].type or not (d.heap or types_clash(d, declared[0][1]))
    ]
    if not deciding:
        return None
    types = sorted({d.type for d in deciding})
    mutable_types = tuple(types) if len(types) > 1 and any(d.heap for d in deciding) else ()
    kind = MUTABLE if mutable_types else types[0] if len(types) == 1 else "combined_image_sampler"
    served = _served_types(kind, mutable_types)
    counts = [descriptor.count for descriptor in deciding]
    stages = _in_pipeline_order(stage.entry.stage for stage, d in declared if d.type in served)
    return Binding(
        binding=deciding[0].binding,
        register=deciding[0].register,
        type=kind,
        count=None if None in counts else max(count or 0 for count in counts),
        stages=stages,
        stage_flags=_stage_flags(stages),
        names=tuple(dict.fromkeys(descriptor.name for descriptor in deciding)),
        spec_ids=tuple(sorted({spec_id for d in deciding for spec_id in d.spec_ids})),
        mutable_types=mutable_types,
    )


def with_common_heaps(pipelines: Sequence[tuple[str, Pipeline]]) -> list[tuple[str, Pipeline]]:
    """Returns a set's named pipelines, with a binding that is mutable in one made so in the others.

    That goes for those with an unbounded array there. Each gets the types of all, so that one descriptor
    set can be the heap of every pipeline.
    """
    bindings = ((s.set, b) for _, pipeline in pipelines for s in pipeline.sets for b in s.bindings)
    arrays = (
        pair for pair in bindings if pair[1].count is None and pair[1].type in {*MUTABLE_TYPES, MUTABLE}
    )
    united: dict[tuple[int, Binding], Binding] = {}
    for group in grouped(arrays, lambda pair: (pair[0], pair[1].binding)).values():
        if any(binding.mutable_types for _, binding in group):
            types = tuple(sorted({kind for _, b in group for kind in b.mutable_types or [b.type]}))
            united |= {pair: replace(pair[1], type=MUTABLE, mutable_types=types) for pair in group}
    return _with_bindings(pipelines, lambda _, number, binding: united.get((number, binding), binding))


def _with_bindings(
    pipelines: Sequence[tuple[str, Pipeline]], changed: Callable[[Pipeline, int, Binding], Binding]
) -> list[tuple[str, Pipeline]]:
    """Returns named pipelines with each binding replaced by `changed(pipeline, set number, binding)`."""

    def sets(pipeline: Pipeline) -> Iterator[SetLayout]:
        """Yields one pipeline's new set layouts."""
        for layout in pipeline.sets:
            yield replace(layout, bindings=tuple(changed(pipeline, layout.set, b) for b in layout.bindings))

    return [(name, replace(pipeline, sets=tuple(sets(pipeline)))) for name, pipeline in pipelines]


def with_common_flags(pipelines: Sequence[tuple[str, Pipeline]]) -> list[tuple[str, Pipeline]]:
    """Returns a set's named pipelines, with each binding's stage flags united over those of one kind.

    The kinds are graphics, compute and ray tracing. Bindings are united if they agree in set, number, type
    and count. Two pipelines can share a descriptor set only if their layouts for it are identical, flags
    included. Direct3D has no such rule, so its registers keep their stages.
    """

    def key(pipeline: Pipeline, number: int, binding: Binding) -> object:
        """Returns what two pipelines' bindings must have in common for their flags to be united."""
        kind = pipeline_kind(pipeline.stages[0].stage)
        return kind, number, binding.binding, binding.type, binding.count

    united: defaultdict[object, set[str]] = defaultdict(set)
    for _, pipeline in pipelines:
        for layout in pipeline.sets:
            for binding in layout.bindings:
                united[key(pipeline, layout.set, binding)].update(binding.stages)

    def widened(pipeline: Pipeline, number: int, binding: Binding) -> Binding:
        """Returns a binding of a pipeline's descriptor set `number`, with the united stage flags."""
        if binding.register:
            return binding
        stages = _in_pipeline_order(united[key(pipeline, number, binding)])
        return replace(binding, stages=stages, stage_flags=_stage_flags(stages))

    return _with_bindings(pipelines, widened)


def push_ranges(stages: Sequence[Stage]) -> tuple[PushRange, ...]:
    """Returns the push constant ranges for a pipeline of these stages. Only stages that use any count."""
    used = ((stage.entry.stage, stage.entry.push_constant_range) for stage in stages)
    return covering_ranges((stage, span.offset, span.size) for stage, span in used if span)


def covering_ranges(uses: Iterable[tuple[str, int, int]]) -> tuple[PushRange, ...]:
    """Returns push constant ranges that cover all `uses`, each of which is a stage, an offset and a size.

    A stage may come many times, and Vulkan allows it only one range, so that range spans all its uses. Ranges
    are rounded out to multiples of 4, and stages with equal ranges share one.
    """
    bounds: defaultdict[str, list[int]] = defaultdict(list)
    for stage, offset, size in uses:
        bounds[stage] += [offset // 4 * 4, round_up(offset + size, 4)]
    sharing = grouped(bounds, lambda stage: (min(bounds[stage]), max(bounds[stage])))
    return tuple(
        PushRange(offset=start, size=end - start, stages=tuple(names), stage_flags=_stage_flags(names))
        for (start, end), names in sorted(sharing.items())
        if end > start
    )


def unmet_needs(pipeline: Pipeline, layout: Layout) -> Iterator[tuple[Descriptor, str]]:
    """Yields each descriptor that a module's `layout` uses and the pipeline lacks, with a message.

    The binding may be missing, or have the wrong type, stage flags or count.
    """
    if layout.shader_model:
        return  # DXIL lists only what it uses, so the module's own verdict has each new use.
    bindings = {(s.set, binding.binding): binding for s in pipeline.sets for binding in s.bindings}
    layout = as_part_of(pipeline, layout)
    for stage in stages_of("", layout):
        for used in filter(stage.uses, layout.as_compiled().descriptors):
            binding, subject = bindings.get((used.set, used.binding)), f"`{used.name}` at {used.where}"
            if binding is None:
                yield used, f"its layout lacks {subject}"
            elif used.type not in _served_types(binding.type, binding.mutable_types):
                types = " or ".join(binding.mutable_types or [binding.type])
                yield used, f"its layout has {types.replace('_', ' ')} for {subject}"
            elif stage.entry.stage not in binding.stages:
                yield used, f"its layout does not give {subject} to the {stage.entry.stage} stage"
            elif binding.count is not None and (used.count is None or used.count > binding.count):
                yield used, f"its layout has a count of only {binding.count} for {subject}"


def _in_pipeline_order(stages: Iterable[str]) -> tuple[str, ...]:
    """Returns the names of stages without repeats, in the order of a pipeline."""
    return tuple(sorted(set(stages), key=ORDER.index))


def _stage_flags(stages: Sequence[str]) -> int:
    """Returns the VkShaderStageFlags for the names of distinct stages."""
    return sum(STAGES[stage].flag for stage in stages)
