"""Checks the stages of a pipeline against the root signature that they declare.

DXC checks a shader against its own root signature. It cannot see that two stages have different ones, or that
a stage without one does not fit another's.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shader_assets.base.grouping import grouped
from shader_assets.errors import Diagnostic
from shader_assets.layout.direct3d.statements import of_root_signature
from shader_assets.layout.model import Descriptor, DescriptorRange, Layout, RootSignature
from shader_assets.layout.stages import DIRECT3D_NAMES, Stage, StageDescriptor
from shader_assets.spirv.target import GRAPHICS, RAY_TRACING

_HEAP_FLAGS = {
    "D3D_SHADER_REQUIRES_RESOURCE_DESCRIPTOR_HEAP_INDEXING": "CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED",
    "D3D_SHADER_REQUIRES_SAMPLER_DESCRIPTOR_HEAP_INDEXING": "SAMPLER_HEAP_DIRECTLY_INDEXED",
}
"""The flag that a root signature must have for a shader with each feature."""
_INPUT_FLAG = "ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT"


class Bound(NamedTuple):
    """Registers that a root signature binds. `type` is their parameter's, or `static` for a sampler."""

    registers: DescriptorRange
    type: str
    visibility: str
    parameter: int | None = None
    """Their parameter's index."""
    offset: int | None = None
    """Where they start in their descriptor table."""


def _declared(layout: Layout) -> list[RootSignature]:
    """Returns the root signature of a module, or the global ones of a library."""
    subobjects = (s.root_signature for s in layout.subobjects if s.type == "GlobalRootSignature")
    return list(filter(None, (layout.root_signature, *subobjects)))


def shared_root_signature(stages: Sequence[Stage]) -> RootSignature | None:
    """Returns the root signature that a pipeline's stages declare, or None if they have none or several."""
    found = {signature for stage in stages for signature in _declared(stage.layout)}
    return found.pop() if len(found) == 1 else None


def _ranges(signature: RootSignature) -> Iterator[Bound]:
    """Yields all the registers that a root signature binds."""
    for index, parameter in enumerate(signature.parameters):
        end = 0
        for own in parameter.ranges:
            start = end if own.offset is None else own.offset
            end, offset = start + (own.count or 0), start if parameter.type == "table" else None
            yield Bound(own, parameter.type, parameter.visibility, index, offset)
    for s in signature.static_samplers:
        yield Bound(
            DescriptorRange(register="s", set=s.set, binding=s.binding, count=1), "static", s.visibility
        )


def _covering(signature: RootSignature, descriptor: Descriptor) -> Iterator[Bound]:
    """Yields each range that has all of a descriptor's registers, or the first of an unbounded array."""
    for found in _ranges(signature):
        own, start = found.registers, descriptor.binding - found.registers.binding
        is_inside = start >= 0 and (own.count is None or start + (descriptor.count or 1) <= own.count)
        if is_inside and (own.register, own.set) == (descriptor.register, descriptor.set):
            yield found


def visibility_of(stage: str) -> str:
    """Returns a stage as a root signature names it, such as `PIXEL`. A compute shader sees only `ALL`."""
    return DIRECT3D_NAMES.get(stage, stage).upper() if stage in GRAPHICS else "ALL"


def serving(signature: RootSignature, stage: str, descriptor: Descriptor) -> Bound | None:
    """Returns the range through which a stage gets a descriptor, or None if the stage can see none."""
    visible = ("ALL", visibility_of(stage))
    return next((found for found in _covering(signature, descriptor) if found.visibility in visible), None)


def is_static_sampler(layout: Layout, descriptor: Descriptor) -> bool:
    """Returns whether a module's own root signature holds one of its samplers, so that no host binds it."""
    if descriptor.register != "s" or not (layout.root_signature and layout.entry_points):
        return False
    found = serving(layout.root_signature, layout.entry_points[0].stage, descriptor)
    return bool(found and found.type == "static")


def bound_together(stages: Sequence[Stage]) -> Iterator[list[StageDescriptor]]:
    """Yields the resources that the stages of one draw are sure to get from one descriptor.

    They have one register, and a parameter that all stages see. Arrays are left out, since each stage may
    take other elements.
    """
    if signature := shared_root_signature(stages):
        single = ((s, d) for s in stages if s.entry.stage in GRAPHICS for d in s.layout.descriptors)
        served = ((s, d) for s, d in single if d.count == 1 and serving(signature, "compute", d))
        yield from grouped(served, lambda pair: pair[1].slot).values()


def problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each stage that does not fit the root signature which its pipeline declares.

    If the stages declare several, Direct3D uses the one that the host passes, so there are only warnings. Ray
    tracing stages are left alone, since the host may give each a local root signature.
    """
    stages = [stage for stage in stages if stage.entry.stage not in RAY_TRACING]
    owner = next((stage for stage in stages if stage.layout.root_signature), None)
    if not (owner and (signature := owner.layout.root_signature)):
        return
    is_shared = shared_root_signature(stages) is not None
    for stage in stages:
        own, warnings = stage.layout.root_signature, list[str]()
        whose = "its root signature" if own else f"the root signature of {owner.module}"
        if is_shared:
            yield from (Diagnostic(text, stage.module) for text in _misfits(stage, signature, whose))
            # A module's own root constants were checked when it was built.
            warnings += [] if own else beyond_root_constants(stage, signature, whose)
        elif own and own != signature:
            text = f"its root signature is not that of {owner.module}: {_difference(own, signature)}"
            warnings.append(f"{text}; your program has to pass one that fits all stages")
        yield from (Diagnostic(text, stage.module, level="warning") for text in warnings)


def beyond_root_constants(stage: Stage, signature: RootSignature, whose: str) -> Iterator[str]:
    """Yields a message for each buffer that a stage may read past its root constants in a root signature.

    Neither DXC nor Direct3D refuses that. `whose` is what the message calls the root signature.
    """
    for d in stage.layout.descriptors:
        found = serving(signature, stage.entry.stage, d) if d.register == "b" else None
        size = signature.parameters[found.parameter or 0].size if found else None
        if size is not None and size < (d.size or 0):
            past = (m for m in d.members or () if m.offset + m.size > size and m.name not in d.unused_members)
            if member := next(past, None):
                yield (
                    f"`{d.name}` has {d.size} bytes, and {whose} gives it {size} bytes of root constants, "
                    f"so `{member.name}` is undefined"
                )


def _difference(own: RootSignature, other: RootSignature) -> str:
    """Returns the first thing in which two root signatures differ, for a message."""
    here, there = of_root_signature(own), of_root_signature(other)
    subject = next(subject for subject in here | there if here.get(subject) != there.get(subject))
    return f"{subject} is {here.get(subject, 'absent')} here, but {there.get(subject, 'absent')} there"


def _misfits(stage: Stage, signature: RootSignature, whose: str) -> Iterator[str]:
    """Yields a message for each thing that a stage needs and a root signature, called `whose`, lacks."""
    denial = f"DENY_{visibility_of(stage.entry.stage)}_SHADER_ROOT_ACCESS"
    for d in stage.layout.descriptors:
        subject, found = f"`{d.name}` at {d.where}", serving(signature, stage.entry.stage, d)
        if denial in signature.flags:
            yield f"it uses {subject}, and {whose} has the flag {denial}"
        elif found and found.type == "descriptor" and (d.image or d.counter):
            reason = "has a counter" if d.counter else f"is a {d.hlsl_type}"
            yield f"{subject} {reason}, so it needs a descriptor table, and {whose} has a root descriptor"
        elif not found and (hidden := next(_covering(signature, d), None)):
            yield f"it uses {subject}, which {whose} makes visible only to {hidden.visibility}"
        elif not found:
            whole = f" with all its {d.count} registers in one range" if d.count and d.count > 1 else ""
            yield f"it uses {subject}, which is not in {whose}{whole}"
    if stage.entry.stage == "vertex" and stage.entry.inputs and _INPUT_FLAG not in signature.flags:
        yield f"it has vertex inputs, and {whose} lacks the flag {_INPUT_FLAG}"
    for feature, flag in _HEAP_FLAGS.items():
        if feature in stage.layout.features and flag not in signature.flags:
            yield f"it indexes a descriptor heap, and {whose} lacks the flag {flag}"
