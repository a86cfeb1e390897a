"""Puts back what Slang leaves out of a module because no statement uses it."""

from typing import TypeVar

from msgspec.structs import replace

from shader_assets.layout.model import Descriptor, EntryPoint, Layout, PushBlock

_Resource = TypeVar("_Resource", Descriptor, PushBlock)


def with_declared(layout: Layout, declared: Layout) -> Layout:
    """The interface of `declared`, with what the real module, `layout`, uses and needs.

    `declared` comes from the same source, compiled with `-preserve-params -O0`. Whatever only the
    real module has is kept, so the result never says less than the module needs.
    """
    real = {(d.set, d.binding, d.name): d for d in layout.descriptors}
    descriptors = []
    for descriptor in declared.descriptors:
        own = real.pop((descriptor.set, descriptor.binding, descriptor.name), None)
        descriptors.append(replace(_used_like(descriptor, own, layout), used=bool(own and own.used)))
    descriptors += real.values()

    real_blocks = {block.name: block for block in layout.push_constants}
    blocks = [_used_like(b, real_blocks.pop(b.name, None), layout) for b in declared.push_constants]

    ids = {constant.id for constant in declared.spec_constants} - {None}
    constants = [c for c in declared.spec_constants if c.id in ids]
    constants += [c for c in layout.spec_constants if c.id not in ids]
    referenced = {block.name: block for block in layout.referenced + declared.referenced}
    return replace(
        layout,
        entry_points=tuple(_entry(entry, declared) for entry in layout.entry_points),
        descriptors=tuple(sorted(descriptors, key=lambda d: (d.set, d.binding, d.name))),
        push_constants=tuple(sorted([*blocks, *real_blocks.values()], key=lambda block: block.name)),
        spec_constants=tuple(sorted(constants, key=lambda c: (c.id is None, c.id or 0))),
        referenced=tuple(referenced[name] for name in sorted(referenced)),
        shader_records=declared.shader_records or layout.shader_records,
    )


def _used_like(resource: _Resource, real: _Resource | None, layout: Layout) -> _Resource:
    if real:
        return replace(resource, used_by=real.used_by, unused_members=real.unused_members)
    return replace(resource, used_by=() if len(layout.entry_points) > 1 else None, unused_members=())


def _entry(real: EntryPoint, declared: Layout) -> EntryPoint:
    candidates = [entry for entry in declared.entry_points if entry.stage == real.stage]
    twin = next((entry for entry in candidates if entry.name == real.name or len(candidates) == 1), real)
    return replace(real, inputs=twin.inputs, outputs=twin.outputs)
