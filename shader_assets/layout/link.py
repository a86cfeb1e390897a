"""Checks that a pipeline's stages fit together, and merges what they ask of the host."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.mismatches import block_mismatches, view_mismatches, wiring_mismatches
from shader_assets.layout.model import (
    Binding,
    Descriptor,
    EntryPoint,
    Layout,
    Pipeline,
    PipelineStage,
    PushBlock,
    PushRange,
    SetLayout,
)
from shader_assets.spirv.target import RAY_TRACING, STAGES
from shader_assets.spirv.type_names import round_up

_VERTEX_PATH = ("vertex", "tessellation_control", "tessellation_evaluation", "geometry")
_GRAPHICS = (*_VERTEX_PATH, "task", "mesh", "fragment")
_ORDER = (*_GRAPHICS, "compute", *RAY_TRACING)
_NEEDS = {
    "tessellation_control": ("tessellation_evaluation",),
    "tessellation_evaluation": ("tessellation_control",),
    "geometry": ("vertex",),
    "task": ("mesh",),
    "fragment": ("vertex", "mesh"),
}
# A shader may read either half of a combined image sampler through a variable of its own.
_HALVES = {"combined_image_sampler", "sampled_image", "sampler"}


class _Stage(Struct, frozen=True):
    module: str
    layout: Layout
    position: int
    """The index of its entry point in the layout."""

    @property
    def entry(self) -> EntryPoint:
        return self.layout.entry_points[self.position]

    def uses(self, resource: Descriptor | PushBlock) -> bool:
        return self.layout.uses(self.position, resource)


_View = tuple[_Stage, Descriptor]


def check_bindings(layout: Layout) -> list[Diagnostic]:
    """An error for each pair of descriptors that one entry point uses at one slot, and that cannot be one."""
    problems = []
    for position in range(len(layout.entry_points)):
        stage = _Stage("", layout, position)
        for views in _by_slot([stage]).values():
            problems += [
                Diagnostic(f"{a.where} is used both as {_kind(a)} `{a.name}` and as {_kind(b)} `{b.name}`")
                for a, b in combinations(_one_of_each_type([d for _, d in views if stage.uses(d)]), 2)
                if _types_clash(a, b)
            ]
    return list(dict.fromkeys(problems))


def shared_buffers(layout: Layout) -> list[str]:
    """Where a read-only buffer and a writable one are used at one slot, as HLSL's `t0` and `u0` are."""
    used = [each for each in layout.descriptors if each.used and each.type == "storage_buffer"]
    return [
        f"{a.where} is both `{a.name}` and `{b.name}`, so they are one buffer"
        for a, b in combinations(used, 2)
        if a.where == b.where and (a.access == "read_only") != (b.access == "read_only")
    ]


def link(stages: Sequence[tuple[str, Layout]]) -> Pipeline:
    """Links every entry point of the named modules. Raises one ShaderError with all mismatches."""
    found = [_Stage(name, layout, i) for name, layout in stages for i in range(len(layout.entry_points))]
    problems = [
        Diagnostic("it has no Vulkan entry point, so it cannot be a stage of a pipeline", name)
        for name, layout in stages
        if not any(entry.stage in _ORDER for entry in layout.entry_points)
    ]
    found = sorted((s for s in found if s.entry.stage in _ORDER), key=lambda s: _ORDER.index(s.entry.stage))
    misfits = list(_stage_problems(found))
    problems += misfits
    if not misfits:
        for before, after in pairwise(s for s in found if s.entry.stage in _GRAPHICS):
            texts = wiring_mismatches(before.entry, before.module, after.entry)
            problems += [Diagnostic(text, after.module) for text in texts]
    slots = _by_slot(found)
    for views in slots.values():
        problems += _binding_problems([(stage, d) for stage, d in views if stage.uses(d)])
    problems += _push_problems(found)
    if problems:
        raise ShaderError(dict.fromkeys(problems))

    sets = defaultdict(list)
    for (number, _), views in sorted(slots.items()):
        if binding := _merged(views):
            sets[number].append(binding)
    return Pipeline(
        stages=tuple(PipelineStage(module=s.module, entry=s.entry.name, stage=s.entry.stage) for s in found),
        sets=tuple(SetLayout(set=number, bindings=tuple(bindings)) for number, bindings in sets.items()),
        push_ranges=_push_ranges(found),
    )


def _stage_problems(stages: Sequence[_Stage]) -> Iterator[Diagnostic]:
    for a, b in combinations(stages, 2):
        first, second = a.entry.stage, b.entry.stage
        if first == second and first in _GRAPHICS:
            yield Diagnostic(f"the pipeline already has a {first} stage, in {a.module}", b.module)
        elif _family(first) != _family(second) or (first in _VERTEX_PATH and second in ("task", "mesh")):
            text = f"a {second} stage cannot be in one pipeline with the {first} stage in {a.module}"
            yield Diagnostic(text, b.module)
    present = {stage.entry.stage for stage in stages}
    for stage in stages:
        needs = _NEEDS.get(stage.entry.stage, ())
        if needs and present.isdisjoint(needs):
            text = f"a pipeline with a {stage.entry.stage} stage needs a {' or '.join(needs)} stage"
            yield Diagnostic(text, stage.module)


def _family(stage: str) -> tuple[bool, bool]:
    return stage in _GRAPHICS, stage in RAY_TRACING


def _by_slot(stages: Sequence[_Stage]) -> dict[tuple[int, int], list[_View]]:
    slots = defaultdict(list)
    for stage in stages:
        for descriptor in stage.layout.descriptors:
            slots[descriptor.set, descriptor.binding].append((stage, descriptor))
    return slots


def _kind(descriptor: Descriptor) -> str:
    return descriptor.type.replace("_", " ")


def _one_of_each_type(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    return [d for i, d in enumerate(descriptors) if all(d.type != other.type for other in descriptors[:i])]


def _types_clash(a: Descriptor, b: Descriptor) -> bool:
    return a.type != b.type and not {a.type, b.type} <= _HALVES


def _binding_problems(views: Sequence[_View]) -> Iterator[Diagnostic]:
    """How the variables that are used at one set and binding disagree."""
    declarations = [stage.module for stage, _ in views]
    for (first, a), (second, b) in combinations(views, 2):
        if _types_clash(a, b):
            texts = [f"it is {_kind(b)} `{b.name}` here, but {_kind(a)} `{a.name}` in {first.module}"]
        elif declarations.count(first.module) == declarations.count(second.module) == 1:
            texts = list(view_mismatches(b, a, first.module))
        else:
            continue  # A module that aliases a slot means to see it in several ways.
        yield from (Diagnostic(f"{b.where}: {text}", second.module) for text in texts)


def _push_problems(stages: Sequence[_Stage]) -> Iterator[Diagnostic]:
    blocks = [
        (stage, block) for stage in stages for block in stage.layout.push_constants if stage.uses(block)
    ]
    for (first, a), (second, b) in combinations(blocks, 2):
        for text in block_mismatches(b, a, first.module):
            yield Diagnostic(f"push constants: {text}", second.module)


def _merged(views: Sequence[_View]) -> Binding | None:
    # A binding that no stage uses stays in the layout, since the host may still write to it.
    chosen = [(stage, d) for stage, d in views if stage.uses(d)] or [
        (stage, d)
        for stage, d in views
        if not _types_clash(d, views[0][1])
        and (d.type != "input_attachment" or stage.entry.stage == "fragment")
    ]
    if not chosen:
        return None
    descriptors = [descriptor for _, descriptor in chosen]
    counts = [descriptor.count for descriptor in descriptors]
    stages = tuple(dict.fromkeys(stage.entry.stage for stage, _ in chosen))
    return Binding(
        binding=descriptors[0].binding,
        type=descriptors[0].type if len({d.type for d in descriptors}) == 1 else "combined_image_sampler",
        count=None if None in counts else max(count or 0 for count in counts),
        stages=stages,
        stage_flags=_flags(stages),
        names=tuple(dict.fromkeys(descriptor.name for descriptor in descriptors)),
        spec_ids=tuple(sorted({spec_id for d in descriptors for spec_id in d.spec_ids})),
    )


def _push_ranges(stages: Sequence[_Stage]) -> tuple[PushRange, ...]:
    # Vulkan allows a stage in one range only, and a ray tracing pipeline can have a stage many times.
    bounds: defaultdict[str, list[int]] = defaultdict(list)
    for stage in stages:
        if used := stage.entry.push_constant_range:
            bounds[stage.entry.stage] += [used.offset // 4 * 4, round_up(used.offset + used.size, 4)]
    sharing = defaultdict(list)
    for name, ends in bounds.items():
        sharing[min(ends), max(ends)].append(name)
    return tuple(
        PushRange(offset=start, size=end - start, stages=tuple(names), stage_flags=_flags(names))
        for (start, end), names in sorted(sharing.items())
        if end > start
    )


def _flags(stages: Sequence[str]) -> int:
    return sum(STAGES[stage].flag for stage in stages)
