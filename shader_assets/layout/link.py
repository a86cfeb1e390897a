"""Links the stages of a pipeline: checks that they fit together, and gives their merged layout."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from shader_assets.base.grouping import grouped
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout import heaps, mismatches, tables
from shader_assets.layout.facts import ENTRY_PARAMETERS
from shader_assets.layout.model import Descriptor, Layout, Pipeline, PipelineStage, PushBlock
from shader_assets.layout.stages import (
    ORDER,
    Stage,
    StageDescriptor,
    descriptors_by_binding,
    pipeline_kind,
    stages_of,
    types_clash,
)
from shader_assets.spirv.target import GRAPHICS, VERTEX_PATH

_COMPANIONS = {
    "tessellation_control": ("tessellation_evaluation",),
    "tessellation_evaluation": ("tessellation_control",),
    "geometry": ("vertex",),
    "task": ("mesh",),
    "fragment": ("vertex", "mesh"),
}
"""For each stage that cannot stand alone, the stages of which its pipeline needs one."""
_PLACE_HEAPS = (
    "a compiler puts a heap where each shader has room, so place it with DXC's -fvk-bind-resource-heap, "
    "-fvk-bind-sampler-heap and -fvk-bind-counter-heap, or Slang's -bindless-space-index, in `compiler_args`"
)
_OWN_PARAMETERS = "if they are two resources, give each a root parameter that only its stage sees"


def check_bindings(layout: Layout) -> list[Diagnostic]:
    """Returns an error for each binding that one entry point uses as two incompatible descriptor types."""
    if len({d.slot for d in layout.descriptors}) == len(layout.descriptors):
        return []
    problems = []
    for stage in stages_of("", layout):
        for declared in descriptors_by_binding([stage]).values():
            by_type = grouped((d for _, d in declared if stage.uses(d)), lambda d: (d.type, d.heap))
            problems += [
                Diagnostic(f"{a.where} is used both as {_describe(a)} and as {_describe(b)}")
                for a, b in combinations((same[0] for same in by_type.values()), 2)
                if types_clash(a, b)
            ]
    return list(dict.fromkeys(problems))


def aliased_buffer_warnings(layout: Layout) -> list[str]:
    """Returns a warning's text for each read-only and writable storage buffer that are used at one binding.

    That happens to HLSL's `t0` and `u0` without register shifts, and makes them one buffer.
    """
    used = [d for d in layout.descriptors if d.used and d.type == "storage_buffer" and not d.heap]
    return [
        f"{a.where} is both `{a.name}` and `{b.name}`, so they are one buffer"
        for a, b in combinations(used, 2)
        if a.where == b.where and (a.access == "read_only") != (b.access == "read_only")
    ]


def link(stages: Sequence[tuple[str, Layout]], warnings: list[Diagnostic] | None = None) -> Pipeline:
    """Returns the pipeline that is made of every entry point of some modules, with its merged layout.

    `stages` has each module's name and layout, in any order. Raises one ShaderError with all the mismatches.
    If there are only warnings, they are appended to `warnings`.
    """
    problems = [
        Diagnostic(f"it has no {_kind_of_entry(layout)}, so it cannot be a stage of a pipeline", name)
        for name, layout in stages
        if not any(entry.stage in ORDER for entry in layout.entry_points)
    ]
    found = [s for name, layout in stages for s in stages_of(name, layout) if s.entry.stage in ORDER]
    found.sort(key=lambda stage: ORDER.index(stage.entry.stage))
    root_signature = None
    if any(layout.shader_model for _, layout in stages):
        from shader_assets.layout.direct3d import root_signatures, signatures

        root_signature = root_signatures.shared_root_signature(found)
        problems += list(_stage_problems(found)) or [*signatures.problems(found), *_payload_problems(found)]
        problems += root_signatures.problems(found)
        problems += (p for same in root_signatures.bound_together(found) for p in _binding_problems(same))
    else:
        problems += list(_stage_problems(found)) or [*_input_problems(found), *_payload_problems(found)]
        for declared in descriptors_by_binding(found).values():
            problems += _binding_problems([(stage, d) for stage, d in declared if stage.uses(d)])
        problems += [*_auto_bind_problems(found), *_heap_warnings(found), *_push_problems(found)]
    if errors := [problem for problem in problems if problem.level == "error"]:
        raise ShaderError(dict.fromkeys(errors))
    if warnings is not None:
        warnings += problems
    return Pipeline(
        stages=tuple(PipelineStage(module=s.module, entry=s.entry.name, stage=s.entry.stage) for s in found),
        sets=tables.set_layouts(found),
        push_ranges=tables.push_ranges(found),
        root_signature=root_signature,
    )


def _kind_of_entry(layout: Layout) -> str:
    """Returns words for the entry points that a pipeline can have."""
    return "graphics, compute or ray tracing entry point" if layout.shader_model else "Vulkan entry point"


def check_auto_bind(modules: Sequence[tuple[str, Layout]]) -> list[Diagnostic]:
    """Returns the errors and warnings about numbers that `auto_bind` gave stages which no pipeline lists.

    `modules` has each one's name and layout. Nothing else is checked, since the stages may be only a part of
    their pipeline.
    """
    found = [s for name, layout in modules for s in stages_of(name, layout) if s.entry.stage in ORDER]
    found.sort(key=lambda stage: ORDER.index(stage.entry.stage))
    problems: list[Diagnostic] = []
    for kind in ("graphics", "ray tracing"):
        problems += _auto_bind_problems([s for s in found if pipeline_kind(s.entry.stage) == kind])
    # A fragment shader may serve both a vertex and a mesh shader.
    for path in (VERTEX_PATH, ("mesh",)):
        for producer, consumer in pairwise(s for s in found if s.entry.stage in (*path, "fragment")):
            problems += mismatches.auto_bind_mismatches(producer, consumer)
    return problems


def _input_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields each mismatch between a graphics stage's inputs and the outputs of the stage before it."""
    for producer, consumer in pairwise(stage for stage in stages if stage.entry.stage in GRAPHICS):
        yield from mismatches.input_mismatches(producer, consumer)


def _parameter_collision(
    first: Stage, a: Descriptor | PushBlock, second: Stage, b: Descriptor | PushBlock
) -> str:
    """Returns a message if two resources in one place hold different `uniform` parameters of entry points.

    Otherwise it returns "". `a` belongs to the stage `first`, and `b` to `second`. Slang numbers each entry
    point's parameters from the start, so they overlap. That is harmless if one list of names starts with the
    other, and between compute stages, which are separate dispatches.
    """
    are_parameters = ENTRY_PARAMETERS in a.name and ENTRY_PARAMETERS in b.name
    if first == second or first.entry.stage == "compute" or not are_parameters:
        return ""
    names = _parameter_names(b), _parameter_names(a)
    if all(here == there for here, there in zip(*names, strict=False)):
        return ""
    here, there = (", ".join(f"`{name}`" for name in side) for side in names)
    advice = "declare them outside the entry points"
    return f"this entry point's own {here} and the own {there} of {first.module} are in one place; {advice}"


def _parameter_names(resource: Descriptor | PushBlock) -> list[str]:
    """Returns the names of the entry point's `uniform` parameters that Slang has put in this resource."""
    name = resource.name.partition(ENTRY_PARAMETERS)[2].lstrip("._")
    return [name] if name else [member.name for member in resource.members or ()]


def _stage_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each stage that is repeated, clashes with another, or lacks one that it needs.

    `stages` are in pipeline order.
    """
    for a, b in combinations(stages, 2):
        first, second = a.entry.stage, b.entry.stage
        mixes_vertex_and_mesh = first in VERTEX_PATH and second in ("task", "mesh")
        if first == second and first in GRAPHICS:
            yield Diagnostic(f"the pipeline already has {_a_stage(a, first)}, in {a.module}", b.module)
        elif pipeline_kind(first) != pipeline_kind(second) or mixes_vertex_and_mesh:
            text = f"{_a_stage(b, second)} cannot be in one pipeline with the {a.word_for(first)} stage"
            text += f" in {a.module}"
            yield Diagnostic(text, b.module)
    present = {stage.entry.stage for stage in stages}
    for stage in stages:
        needs = _COMPANIONS.get(stage.entry.stage, ())
        if needs and present.isdisjoint(needs):
            text = f"a pipeline with {_a_stage(stage, stage.entry.stage)} needs {_a_stage(stage, *needs)}"
            yield Diagnostic(text, stage.module)


def _a_stage(about: Stage, *names: str) -> str:
    """Returns words such as `a vertex or mesh stage`, for a message about the stage `about`."""
    words = " or ".join(map(about.word_for, names))
    return f"{'an' if words == 'amplification' else 'a'} {words} stage"


def _describe(descriptor: Descriptor) -> str:
    """Returns a descriptor's type and name for a message, as in "uniform buffer `view`"."""
    if descriptor.hlsl_type:
        return f"{descriptor.hlsl_type} `{descriptor.name}`"
    view = f" of the {descriptor.heap} heap" if descriptor.heap else ""
    return f"{descriptor.type.replace('_', ' ')} `{descriptor.name}`{view}"


def _binding_problems(used: Sequence[StageDescriptor]) -> Iterator[Diagnostic]:
    """Yields an error for each disagreement between the descriptors that stages use at one binding."""
    modules = [stage.module for stage, _ in used]
    for (first, a), (second, b) in combinations(used, 2):
        if types_clash(a, b):
            texts = [f"it is {_describe(b)} here, but {_describe(a)} in {first.module}"]
            texts[0] += f"; {_PLACE_HEAPS}" if a.heap or b.heap else ""
        elif a.heap or b.heap:
            continue  # Each of a heap's descriptors has a type of its own.
        elif collision := _parameter_collision(first, a, second, b):
            texts = [collision]
        elif modules.count(first.module) == modules.count(second.module) == 1:
            texts = list(mismatches.descriptor_mismatches(b, a, first.module))
        else:
            continue  # A module that aliases a binding means to see it in several ways.
        advice = f"; {_OWN_PARAMETERS}" if b.register else ""
        yield from (Diagnostic(f"{b.where}: {text}{advice}", second.module) for text in texts)


def _auto_bind_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error where `auto_bind` gave two stages' resources one binding.

    It yields a warning where one resource got a different binding in each stage. Resources are told apart by
    name.
    """
    used = [(stage, d) for stage in stages for d in stage.layout.descriptors if stage.uses(d)]
    if not any(d.assigned for _, d in used):
        return
    advice = "`auto_bind` numbers each stage alone, so write their bindings"
    for (first, a), (second, b) in combinations(used, 2):
        if first.module == second.module or not (a.assigned or b.assigned):
            continue
        here, there = b.type_name or b.name, a.type_name or a.name
        if a.where == b.where and here != there:
            text = f"{b.where} is `{here}` here, but `{there}` in {first.module}"
            yield Diagnostic(f"{text}; {advice}", second.module)
        elif a.where != b.where and here == there:
            text = f"`{here}` is at {b.where} here, but at {a.where} in {first.module}"
            yield Diagnostic(f"{text}; {advice}", second.module, level="warning")


def _heap_warnings(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields a warning where a compiler has put one heap at different bindings in two stages."""
    places: dict[object, tuple[Stage, Descriptor]] = {}
    for stage in stages:
        for b in filter(heaps.is_made_by_compiler, stage.layout.descriptors):
            first, a = places.setdefault((b.heap, b.type == "combined_image_sampler"), (stage, b))
            if a.where != b.where and first != stage and stage.uses(b) and first.uses(a):
                text = f"the {b.heap} heap is at {b.where} here, but at {a.where} in {first.module}"
                yield Diagnostic(f"{text}; {_PLACE_HEAPS}", stage.module, level="warning")


def _push_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each disagreement between the push blocks that two stages use."""
    blocks = [(stage, block) for stage in stages for block in filter(stage.uses, stage.layout.push_constants)]
    for (first, a), (second, b) in combinations(blocks, 2):
        collision = _parameter_collision(first, a, second, b)
        texts = [collision] if collision else mismatches.block_mismatches(b, a, first.module)
        yield from (Diagnostic(f"push constants: {text}", second.module) for text in texts)


def _payload_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each incoming ray, callable or task payload that fits none that a stage sends.

    Which shader a ray or a call reaches is the host's choice, so one sender that fits is enough. Only a task
    payload must have a sender.
    """
    sent = [(s, p) for s in stages for p in s.entry.payloads if p.direction == "output"]
    for stage in stages:
        for payload in (p for p in stage.entry.payloads if p.direction == "input"):
            senders = [(s, p) for s, p in sent if p.kind == payload.kind]
            # One of the same name is the likeliest to have been meant.
            senders.sort(key=lambda pair: pair[1].type_name != payload.type_name)
            texts = [mismatches.payload_mismatch(payload, p, sender.module) for sender, p in senders]
            if texts and all(texts):
                yield Diagnostic(texts[0], stage.module)
            elif not texts and payload.kind == "task":
                text = f"it reads a task payload, and no {stage.word_for('task')} stage sends one"
                yield Diagnostic(text, stage.module)
