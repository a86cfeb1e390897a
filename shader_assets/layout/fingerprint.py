"""The part of a layout that is a contract with host code, and its hash."""

import hashlib

import msgspec
from msgspec.structs import replace

from shader_assets.layout.device import needs_enabling
from shader_assets.layout.model import EntryPoint, Export, Layout

_INPUT_PRIMITIVES = (
    "InputPoints",
    "InputLines",
    "InputLinesAdjacency",
    "Triangles",
    "InputTrianglesAdjacency",
)
_HOSTS_MODES = (*_INPUT_PRIMITIVES, "LocalSizeId")


def input_primitive(entry: EntryPoint) -> str | None:
    """Of a geometry stage. The host's topology has to fit it."""
    modes = (mode.name for mode in entry.modes if mode.name in _INPUT_PRIMITIVES)
    return next(modes, None) if entry.stage == "geometry" else None


def contract(layout: Layout) -> Layout:
    """The declared interface, what each entry point uses of it, and what the device has to enable.

    The rest follows function bodies or the target: a compiler adds a builtin, a mode such as
    DepthReplacing, a composite constant or a capability that every device has when a statement needs one.
    """
    entries = (
        replace(entry, builtins=(), modes=tuple(mode for mode in entry.modes if mode.name in _HOSTS_MODES))
        for entry in layout.entry_points
    )
    return replace(
        layout,
        capabilities=tuple(filter(needs_enabling, layout.capabilities)),
        extensions=tuple(filter(needs_enabling, layout.extensions)),
        entry_points=tuple(entries),
        descriptors=tuple(replace(d, unused_members=()) for d in layout.descriptors),
        push_constants=tuple(replace(block, unused_members=()) for block in layout.push_constants),
        spec_constants=tuple(constant for constant in layout.spec_constants if constant.id is not None),
        exports=tuple(Export(name, 0) for name in sorted(export.name for export in layout.exports)),
    )


def packed_contract(layout: Layout) -> bytes:
    """Its hash is an asset's version. A struct's own MessagePack would change with its number of fields."""
    return msgspec.msgpack.encode(msgspec.to_builtins(contract(layout)))


def declared_interface(layout: Layout) -> Layout:
    """What host and module declare alike. Two layouts have one fingerprint exactly if this is equal."""
    layout = contract(layout)
    return replace(
        layout,
        capabilities=(),
        extensions=(),
        entry_points=tuple(
            sorted(map(_declared_entry, layout.entry_points), key=lambda e: (e.name, e.stage))
        ),
        descriptors=tuple(replace(d, used=False, used_by=None, assigned=False) for d in layout.descriptors),
        push_constants=tuple(replace(block, used_by=None) for block in layout.push_constants),
    )


def _declared_entry(entry: EntryPoint) -> EntryPoint:
    inputs, outputs = (
        tuple(replace(each, semantic=None, located=False, assigned_as=None) for each in variables)
        for variables in (entry.inputs, entry.outputs)
    )
    return replace(
        entry, inputs=inputs, outputs=outputs, modes=(), payloads=(), uses=(), push_constant_range=None
    )


def fingerprint(layout: Layout) -> str:
    return hashlib.sha256(msgspec.json.encode(declared_interface(layout), order="sorted")).hexdigest()
