"""Reduces a layout to the parts that host code depends on, and hashes those.

`host_interface` keeps all that generated host code follows. `declared_interface` keeps less: only the
declarations, whose hash is the manifest's `layout_fingerprint`.
"""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.device import needs_enabling
from shader_assets.layout.model import Builtin, Descriptor, EntryPoint, Export, Layout

_PRIMITIVES = ("InputPoints", "InputLines", "InputLinesAdjacency", "Triangles", "InputTrianglesAdjacency")
_HOSTS_MODES = (*_PRIMITIVES, "LocalSizeId", "InputControlPoints", "WaveSize", "PayloadSize", "AttributeSize")
"""The execution modes that concern the host: they decide its topology or limits, or need a device feature."""
_TESSELLATION_MODES = ("Isolines", "Quads", "PointMode", "OutputVertices")
_DIRECT3D_MODES = {
    "tessellation_control": _TESSELLATION_MODES,
    "tessellation_evaluation": _TESSELLATION_MODES,
    "mesh": ("OutputLinesEXT", "OutputTrianglesEXT"),
    "node": ("NodeAttributes",),
}
"""By stage, the further modes with which Direct3D wants the other stages or the host to agree."""
_GENERATED = ("SV_VertexID", "SV_InstanceID", "SV_IsFrontFace", "SV_SampleIndex")
"""The system values that take a register, and that Direct3D itself gives a stage."""


def input_primitive(entry: EntryPoint) -> str | None:
    """Returns the input primitive of a geometry stage, such as `Triangles`, or None for any other stage.

    The host's topology has to fit it.
    """
    modes = (mode.name for mode in entry.modes if mode.name in _PRIMITIVES)
    return next(modes, None) if entry.stage == "geometry" else None


def with_guessed_auto_bind(layout: Layout, source: str | None) -> Layout:
    """Returns a layout in which `assigned` is set wherever it is in doubt, for lack of a source to read.

    `source` is the manifest's. A module that was compiled elsewhere may have had its bindings assigned by
    glslang, which leaves every unused resource at binding 0. Arrays there are taken for the views of a heap.
    """
    if layout.shader_model or (source and not source.lower().endswith((".spv", ".spvasm"))):
        return layout
    guessed = (
        replace(d, assigned=True) if d.binding == 0 and d.count == 1 else d for d in layout.descriptors
    )
    return replace(layout, descriptors=tuple(guessed))


def contested(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    """Returns the descriptors that share a binding with another resource, so that use decides what is bound.

    They differ in type, or `auto_bind` has put them there. Others at one binding view one resource.
    """
    return [
        descriptor
        for group in grouped(descriptors, lambda d: d.slot).values()
        if len(group) > 1 and any(d.assigned or d.type != group[0].type for d in group)
        for descriptor in group
    ]


def displaced(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    """Returns the unused resources that `auto_bind` has left at the binding of a used one."""
    taken = {d.slot for d in descriptors if d.used}
    return [d for d in descriptors if d.assigned and not d.used and d.slot in taken]


def host_interface(layout: Layout) -> Layout:
    """Returns a layout with only what host code depends on: declarations, their use, and device needs.

    The rest follows function bodies or the target, and is removed: a compiler adds a builtin, a mode such as
    DepthReplacing, a composite constant or a capability that every device has when a statement needs one.
    """
    entries = (_hosts_entry(entry, bool(layout.shader_model)) for entry in layout.entry_points)
    return replace(
        layout,
        capabilities=tuple(filter(needs_enabling, layout.capabilities)),
        extensions=tuple(filter(needs_enabling, layout.extensions)),
        entry_points=tuple(entries),
        descriptors=tuple(replace(d, unused_members=(), module_count=None) for d in layout.descriptors),
        push_constants=tuple(replace(block, unused_members=()) for block in layout.push_constants),
        spec_constants=tuple(constant for constant in layout.spec_constants if constant.id is not None),
        exports=tuple(Export(name, 0) for name in sorted(export.name for export in layout.exports)),
    )


def _hosts_entry(entry: EntryPoint, is_dxil: bool) -> EntryPoint:
    """Returns an entry point with only the modes and builtins that concern the host or the other stages."""
    kept = _HOSTS_MODES + (_DIRECT3D_MODES.get(entry.stage, ()) if is_dxil else ())
    modes = tuple(mode for mode in entry.modes if mode.name in kept)
    return replace(entry, builtins=passed_builtins(entry), modes=modes)


def passed_builtins(entry: EntryPoint) -> tuple[Builtin, ...]:
    """Returns the system values of DXIL that pass between stages in a register, such as `SV_Position`."""
    return tuple(b for b in entry.builtins if b.location is not None and b.name not in _GENERATED)


def packed_host_interface(layout: Layout) -> bytes:
    """Returns a layout's `host_interface` as MessagePack, whose hash is the version of a Dagster asset.

    It is encoded from plain dicts, since a struct's own MessagePack would change with its number of fields.
    """
    return msgspec.msgpack.encode(msgspec.to_builtins(host_interface(layout)))


def declared_interface(layout: Layout) -> Layout:
    """Returns a layout with only its declarations, and without what is used or what the device must enable.

    Two layouts have the same fingerprint exactly if this is equal.
    """
    layout = host_interface(layout)
    entries = sorted(map(_declared_entry, layout.entry_points), key=lambda e: (e.name, e.stage))
    return replace(
        layout,
        capabilities=(),
        extensions=(),
        features=(),
        shader_model=None,
        entry_points=tuple(entries),
        descriptors=tuple(
            replace(d, used=False, used_by=None, assigned=False, heap=None) for d in layout.descriptors
        ),
        push_constants=tuple(replace(block, used_by=None) for block in layout.push_constants),
    )


def _declared_entry(entry: EntryPoint) -> EntryPoint:
    """Returns an entry point without its modes, payloads, uses, and the facts that only the source gives."""
    inputs, outputs = (
        tuple(replace(variable, semantic=None, located=False, assigned_as=None) for variable in variables)
        for variables in (entry.inputs, entry.outputs)
    )
    return replace(
        entry,
        inputs=inputs,
        outputs=outputs,
        builtins=(),
        modes=(),
        payloads=(),
        uses=(),
        registers=(),
        push_constant_range=None,
    )


def fingerprint(layout: Layout) -> str:
    """Returns a manifest's `layout_fingerprint`: the SHA-256, in hex, of the layout's declarations."""
    return hashlib.sha256(msgspec.json.encode(declared_interface(layout), order="sorted")).hexdigest()
