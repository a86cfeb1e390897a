"""Lets `diff` compare DXIL that was stripped of its reflection, and so has registers but no names."""

from msgspec.structs import replace

from shader_assets.layout.model import Descriptor, Layout, Member, Variable

_ALIKE = {
    "ConstantBuffer": "cbuffer",
    "TextureBuffer": "tbuffer",
    "AppendStructuredBuffer": "RWStructuredBuffer",
    "ConsumeStructuredBuffer": "RWStructuredBuffer",
}
"""The kinds of buffer that only reflection tells from another."""


def _made_up_name(descriptor: Descriptor) -> str:
    """Returns the name that a descriptor gets if its own was stripped, such as `t0_space1`."""
    return f"{descriptor.register}{descriptor.binding}_space{descriptor.set}"


def is_nameless(layout: Layout) -> bool:
    """Returns whether a layout was read from DXIL whose resources have lost their names."""
    return any(d.name == _made_up_name(d) or lacks_members(d) for d in layout.descriptors)


def lacks_members(descriptor: Descriptor) -> bool:
    """Returns whether a descriptor is a buffer of DXIL whose members were stripped."""
    is_raw = (descriptor.hlsl_type or "").endswith("ByteAddressBuffer")
    return descriptor.type in ("uniform_buffer", "storage_buffer") and not (descriptor.type_name or is_raw)


def without_names(layout: Layout) -> Layout:
    """Returns a layout with only what stripped DXIL still says: no names but semantics, and no raw types."""

    def bare(d: Descriptor) -> Descriptor:
        """Returns a descriptor without names, and with no member but a structured buffer's stride."""
        kind = _ALIKE.get(d.hlsl_type or "", d.hlsl_type) or ""
        elements = tuple(
            Member(name=m.name, offset=0, size=0, type="struct[]", array_stride=m.array_stride)
            for m in d.members or ()
            if kind.endswith("StructuredBuffer")
        )
        return replace(
            d, name=_made_up_name(d), hlsl_type=kind, type_name=None, members=elements, unused_members=()
        )

    def by_semantic(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        """Returns inputs or outputs that are named alike, however the source spelled their semantics."""
        return tuple(replace(variable, name=variable.semantic or "") for variable in variables)

    entries = (
        replace(e, inputs=by_semantic(e.inputs), outputs=by_semantic(e.outputs)) for e in layout.entry_points
    )
    descriptors = tuple(map(bare, layout.descriptors))
    return replace(layout, descriptors=descriptors, entry_points=tuple(entries), raw_types=())
