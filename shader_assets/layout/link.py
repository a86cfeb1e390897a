"""Checks that a pipeline's stages fit together."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout import tables
from shader_assets.layout.mismatches import (
    assignment_mismatches,
    block_mismatches,
    payload_mismatch,
    semantic_mismatches,
    view_mismatches,
    wiring_mismatches,
)
from shader_assets.layout.model import Descriptor, Layout, Pipeline, PipelineStage, PushBlock
from shader_assets.layout.stages import (
    GRAPHICS,
    ORDER,
    VERTEX_PATH,
    Stage,
    View,
    by_slot,
    family,
    stages_of,
    types_clash,
)

_NEEDS = {
    "tessellation_control": ("tessellation_evaluation",),
    "tessellation_evaluation": ("tessellation_control",),
    "geometry": ("vertex",),
    "task": ("mesh",),
    "fragment": ("vertex", "mesh"),
}
# Slang gathers an entry point's `uniform` parameters under this name.
_OWN_UNIFORMS = "entryPointParams"


def check_bindings(layout: Layout) -> list[Diagnostic]:
    """An error for each pair of descriptors that one entry point uses at one slot, and that cannot be one."""
    problems = []
    for stage in stages_of("", layout):
        for views in by_slot([stage]).values():
            problems += [
                Diagnostic(f"{a.where} is used both as {_kind(a)} `{a.name}` and as {_kind(b)} `{b.name}`")
                for a, b in combinations(_one_of_each_type([d for _, d in views if stage.uses(d)]), 2)
                if types_clash(a, b)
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


def link(stages: Sequence[tuple[str, Layout]], warnings: list[Diagnostic] | None = None) -> Pipeline:
    """Links every entry point of the named modules. Raises one ShaderError with all mismatches."""
    problems = [
        Diagnostic("it has no Vulkan entry point, so it cannot be a stage of a pipeline", name)
        for name, layout in stages
        if not any(entry.stage in ORDER for entry in layout.entry_points)
    ]
    found = [each for name, layout in stages for each in stages_of(name, layout) if each.entry.stage in ORDER]
    found.sort(key=lambda each: ORDER.index(each.entry.stage))
    problems += list(_stage_problems(found)) or [*_wiring_problems(found), *_payload_problems(found)]
    for views in by_slot(found).values():
        problems += _binding_problems([(stage, d) for stage, d in views if stage.uses(d)])
    problems += [*_assignment_problems(found), *_push_problems(found)]
    if errors := [each for each in problems if each.level == "error"]:
        raise ShaderError(dict.fromkeys(errors))
    if warnings is not None:
        warnings += problems
    return Pipeline(
        stages=tuple(PipelineStage(module=s.module, entry=s.entry.name, stage=s.entry.stage) for s in found),
        sets=tables.set_layouts(found),
        push_ranges=tables.push_ranges(found),
    )


def _wiring_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    for before, after in pairwise(each for each in stages if each.entry.stage in GRAPHICS):
        for mismatches in (semantic_mismatches, assignment_mismatches):
            for text, is_certain in mismatches(before.entry, before.module, after.entry):
                yield Diagnostic(text, after.module, level="error" if is_certain else "warning")
        for text in wiring_mismatches(before.entry, before.module, after.entry):
            yield Diagnostic(text, after.module)


def _collide(first: Stage, a: Descriptor | PushBlock, second: Stage, b: Descriptor | PushBlock) -> bool:
    """Whether these are different parameters of two entry points. Slang numbers each one's from the start."""
    if first == second or first.entry.stage == "compute":  # Compute stages are separate dispatches.
        return False
    if not all(each.name.startswith(_OWN_UNIFORMS) for each in (a, b)):
        return False
    shorter, longer = sorted([_parameters(a), _parameters(b)], key=len)
    return shorter != longer[: len(shorter)]


def _parameters(resource: Descriptor | PushBlock) -> list[str]:
    own = resource.name.removeprefix(_OWN_UNIFORMS).lstrip("._")
    return [own] if own else [member.name for member in resource.members or ()]


def _collision(a: Descriptor | PushBlock, other: str, b: Descriptor | PushBlock) -> str:
    here, there = (", ".join(f"`{name}`" for name in _parameters(each)) for each in (b, a))
    return (
        f"this entry point's own {here} and the own {there} of {other} are in one place; "
        "declare them outside the entry points"
    )


def _stage_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    for a, b in combinations(stages, 2):
        first, second = a.entry.stage, b.entry.stage
        if first == second and first in GRAPHICS:
            yield Diagnostic(f"the pipeline already has a {first} stage, in {a.module}", b.module)
        elif family(first) != family(second) or (first in VERTEX_PATH and second in ("task", "mesh")):
            text = f"a {second} stage cannot be in one pipeline with the {first} stage in {a.module}"
            yield Diagnostic(text, b.module)
    present = {stage.entry.stage for stage in stages}
    for stage in stages:
        needs = _NEEDS.get(stage.entry.stage, ())
        if needs and present.isdisjoint(needs):
            text = f"a pipeline with a {stage.entry.stage} stage needs a {' or '.join(needs)} stage"
            yield Diagnostic(text, stage.module)


def _kind(descriptor: Descriptor) -> str:
    return descriptor.type.replace("_", " ")


def _one_of_each_type(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    return [d for i, d in enumerate(descriptors) if all(d.type != other.type for other in descriptors[:i])]


def _binding_problems(views: Sequence[View]) -> Iterator[Diagnostic]:
    """How the variables that are used at one set and binding disagree."""
    declarations = [stage.module for stage, _ in views]
    for (first, a), (second, b) in combinations(views, 2):
        if types_clash(a, b):
            texts = [f"it is {_kind(b)} `{b.name}` here, but {_kind(a)} `{a.name}` in {first.module}"]
        elif _collide(first, a, second, b):
            texts = [_collision(a, first.module, b)]
        elif declarations.count(first.module) == declarations.count(second.module) == 1:
            texts = list(view_mismatches(b, a, first.module))
        else:
            continue  # A module that aliases a slot means to see it in several ways.
        yield from (Diagnostic(f"{b.where}: {text}", second.module) for text in texts)


def _assignment_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Where `auto_bind` has given two resources one binding, or one resource two."""
    views = [(stage, d) for stage in stages for d in stage.layout.descriptors if stage.uses(d)]
    if not any(d.assigned for _, d in views):
        return
    advice = "`auto_bind` numbers each stage alone, so write their bindings"
    for (first, a), (second, b) in combinations(views, 2):
        if first.module == second.module or not (a.assigned or b.assigned):
            continue
        here, there = b.type_name or b.name, a.type_name or a.name
        if a.where == b.where and here != there:
            text = f"{b.where} is `{here}` here, but `{there}` in {first.module}"
            yield Diagnostic(f"{text}; {advice}", second.module)
        elif a.where != b.where and here == there:
            text = f"`{here}` is at {b.where} here, but at {a.where} in {first.module}"
            yield Diagnostic(f"{text}; {advice}", second.module, level="warning")


def _push_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    blocks = [
        (stage, block) for stage in stages for block in stage.layout.push_constants if stage.uses(block)
    ]
    for (first, a), (second, b) in combinations(blocks, 2):
        texts = list(block_mismatches(b, a, first.module))
        if _collide(first, a, second, b):
            texts = [_collision(a, first.module, b)]
        yield from (Diagnostic(f"push constants: {text}", second.module) for text in texts)


def _payload_problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Which shader a ray or a call reaches is the host's choice, so one sender that fits is enough."""
    sent = [(s, each) for s in stages for each in s.entry.payloads if each.direction == "output"]
    for stage in stages:
        for payload in (each for each in stage.entry.payloads if each.direction == "input"):
            senders = [(s, each) for s, each in sent if each.kind == payload.kind]
            # One of the same name is the likeliest to have been meant.
            senders.sort(key=lambda pair: pair[1].type_name != payload.type_name)
            texts = [payload_mismatch(payload, each, sender.module) for sender, each in senders]
            if texts and all(texts):
                yield Diagnostic(texts[0], stage.module)
            elif not texts and payload.kind == "task":
                yield Diagnostic("it reads a task payload, and no task stage sends one", stage.module)
