"""Works out a pipeline's layout tables, its set layouts and push ranges, and checks a module against them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.model import Binding, Layout, Pipeline, PushRange, SetLayout
from shader_assets.layout.stages import (
    ORDER,
    SERVED_BY_COMBINED,
    Stage,
    StageDescriptor,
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
    for (number, _), declared in sorted(descriptors_by_binding(stages).items()):
        if binding := _merged_binding(declared):
            sets[number].append(binding)
    return tuple(SetLayout(set=number, bindings=tuple(bindings)) for number, bindings in sets.items())


def _serves(binding_type: str, declared_type: str) -> bool:
    """Returns whether a binding of `binding_type` can serve a shader's variable of `declared_type`."""
    return binding_type == declared_type or (
        binding_type == "combined_image_sampler" and declared_type in SERVED_BY_COMBINED
    )


def _merged_binding(declared: Sequence[StageDescriptor]) -> Binding | None:
    """Returns one binding for all the descriptors that stages declare at one set and binding.

    Those that are used decide the type and count. Its stages are all that declare a fitting type, so that an
    edit may start to use it. An input attachment counts only in a fragment stage, and if nothing is left the
    result is None.
    """
    declared = [(s, d) for s, d in declared if d.type != "input_attachment" or s.entry.stage == "fragment"]
    # A binding that no stage uses stays in the layout, since the host may still write to it.
    deciding = [d for stage, d in declared if stage.uses(d)] or [
        d for _, d in declared if not types_clash(d, declared[0][1])
    ]
    if not deciding:
        return None
    kind = deciding[0].type if len({d.type for d in deciding}) == 1 else "combined_image_sampler"
    counts = [descriptor.count for descriptor in deciding]
    stages = _in_pipeline_order(stage.entry.stage for stage, d in declared if _serves(kind, d.type))
    return Binding(
        binding=deciding[0].binding,
        type=kind,
        count=None if None in counts else max(count or 0 for count in counts),
        stages=stages,
        stage_flags=_stage_flags(stages),
        names=tuple(dict.fromkeys(descriptor.name for descriptor in deciding)),
        spec_ids=tuple(sorted({spec_id for d in deciding for spec_id in d.spec_ids})),
    )


def with_common_flags(pipelines: Sequence[tuple[str, Pipeline]]) -> list[tuple[str, Pipeline]]:
    """Returns a set's named pipelines, with each binding's stage flags united over those of one kind.

    The kinds are graphics, compute and ray tracing. Bindings are united if they agree in set, number, type
    and count. Two pipelines can share a descriptor set only if their layouts for it are identical, flags
    included.
    """

    def key(pipeline: Pipeline, layout: SetLayout, binding: Binding) -> object:
        """Returns what two pipelines' bindings must have in common for their flags to be united."""
        kind = pipeline_kind(pipeline.stages[0].stage)
        return kind, layout.set, binding.binding, binding.type, binding.count

    united: defaultdict[object, set[str]] = defaultdict(set)
    for _, pipeline in pipelines:
        for layout in pipeline.sets:
            for binding in layout.bindings:
                united[key(pipeline, layout, binding)].update(binding.stages)

    def widened(pipeline: Pipeline, layout: SetLayout) -> Iterator[Binding]:
        """Yields the bindings of one of a pipeline's set layouts, with the united stage flags."""
        for binding in layout.bindings:
            stages = _in_pipeline_order(united[key(pipeline, layout, binding)])
            yield replace(binding, stages=stages, stage_flags=_stage_flags(stages))

    return [
        (name, replace(p, sets=tuple(replace(s, bindings=tuple(widened(p, s))) for s in p.sets)))
        for name, p in pipelines
    ]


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


def unmet_needs(pipeline: Pipeline, layout: Layout) -> Iterator[str]:
    """Yields a message for each descriptor that a module's `layout` uses and the pipeline does not provide.

    The binding may be missing, or have the wrong type, stage flags or count.
    """
    bindings = {(s.set, binding.binding): binding for s in pipeline.sets for binding in s.bindings}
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


def _in_pipeline_order(stages: Iterable[str]) -> tuple[str, ...]:
    """Returns the names of stages without repeats, in the order of a pipeline."""
    return tuple(sorted(set(stages), key=ORDER.index))


def _stage_flags(stages: Sequence[str]) -> int:
    """Returns the VkShaderStageFlags for the names of distinct stages."""
    return sum(STAGES[stage].flag for stage in stages)
