"""Adds to a layout the declarations that the compiler left out of the module because no code uses them.

Slang and DXC drop unused bindings, inputs and constants, and a manifest must list them all the same.
"""

from typing import TypeVar

from msgspec.structs import replace

from shader_assets.layout.heaps import is_made_by_compiler
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, PushBlock

_Resource = TypeVar("_Resource", Descriptor, PushBlock)


def with_unused_declarations(layout: Layout, declared: Layout) -> Layout:
    """Returns the real module's `layout`, completed with the unused declarations that `declared` has.

    `declared` is the layout of the same source, compiled so that nothing is dropped (for Slang, with
    `-preserve-params -O0`). Declarations come from it, and what is used or needed comes from `layout`.
    Whatever only the real module has is kept, so the result never says less than the module needs.
    """
    real_descriptors = {(d.set, d.binding, d.name): d for d in layout.descriptors}
    descriptors = []
    # A compiler's views of a heap are numbered by what the code uses, so the two modules' names differ.
    for descriptor in (d for d in declared.descriptors if not is_made_by_compiler(d)):
        real = real_descriptors.pop((descriptor.set, descriptor.binding, descriptor.name), None)
        descriptors.append(replace(_with_real_use(descriptor, real, layout), used=bool(real and real.used)))
    descriptors = _without_idle_counters([*descriptors, *real_descriptors.values()])

    real_blocks = {block.name: block for block in layout.push_constants}
    blocks = [_with_real_use(b, real_blocks.pop(b.name, None), layout) for b in declared.push_constants]

    ids = {constant.id for constant in declared.spec_constants} - {None}
    constants = [c for c in declared.spec_constants if c.id in ids]
    constants += [c for c in layout.spec_constants if c.id not in ids]
    referenced = {block.name: block for block in layout.referenced + declared.referenced}
    return replace(
        layout,
        entry_points=tuple(_with_declared_variables(entry, declared) for entry in layout.entry_points),
        descriptors=tuple(sorted(descriptors, key=lambda d: (d.set, d.binding, d.name))),
        push_constants=tuple(sorted([*blocks, *real_blocks.values()], key=lambda block: block.name)),
        spec_constants=tuple(sorted(constants, key=lambda c: (c.id is None, c.id or 0))),
        referenced=tuple(referenced[name] for name in sorted(referenced)),
        shader_records=declared.shader_records or layout.shader_records,
    )


def _without_idle_counters(descriptors: list[Descriptor]) -> list[Descriptor]:
    """Returns descriptors without the unused counters of HLSL's RWStructuredBuffers.

    No source declares those, but DXC makes one for each such buffer that is passed to a function. An append
    or consume buffer keeps its counter.
    """
    idle = {f"counter.var.{d.name}" for d in descriptors if (d.type_name or "").startswith("type.RWStruct")}
    return [d for d in descriptors if d.used or d.name not in idle]


def _with_real_use(resource: _Resource, real: _Resource | None, layout: Layout) -> _Resource:
    """Returns a declared `resource` with the `used_by` and `unused_members` that it has in the real module.

    `real` is that resource in the real module's `layout`, or None if the compiler dropped it as unused.
    """
    if real:
        return replace(resource, used_by=real.used_by, unused_members=real.unused_members)
    return replace(resource, used_by=() if len(layout.entry_points) > 1 else None, unused_members=())


def _with_declared_variables(real: EntryPoint, declared: Layout) -> EntryPoint:
    """Returns the entry point `real` with the inputs and outputs, used or not, that `declared` gives it."""
    candidates = [entry for entry in declared.entry_points if entry.stage == real.stage]
    same = next((entry for entry in candidates if entry.name == real.name or len(candidates) == 1), real)
    return replace(real, inputs=same.inputs, outputs=same.outputs)
