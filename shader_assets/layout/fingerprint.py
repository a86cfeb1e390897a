"""The part of a layout that is a contract with host code, and its hash."""

import hashlib

import msgspec
from msgspec.structs import replace

from shader_assets.layout.model import Export, Layout


def contract(layout: Layout) -> Layout:
    """The declared interface, and what each entry point uses of it.

    The rest follows function bodies or the target: a compiler adds a capability, a builtin, a mode
    such as DepthReplacing or a composite constant when a statement needs one.
    """
    return replace(
        layout,
        capabilities=(),
        extensions=(),
        entry_points=tuple(replace(entry, builtins=(), modes=()) for entry in layout.entry_points),
        descriptors=tuple(replace(d, unused_members=()) for d in layout.descriptors),
        push_constants=tuple(replace(block, unused_members=()) for block in layout.push_constants),
        spec_constants=tuple(constant for constant in layout.spec_constants if constant.id is not None),
        exports=tuple(Export(name, 0) for name in sorted(export.name for export in layout.exports)),
    )


def declared_interface(layout: Layout) -> Layout:
    """The contract without what is used. Two layouts have one fingerprint exactly if this is equal."""
    layout = contract(layout)
    entries = [replace(entry, uses=(), push_constant_range=None) for entry in layout.entry_points]
    return replace(
        layout,
        entry_points=tuple(sorted(entries, key=lambda entry: (entry.name, entry.stage))),
        descriptors=tuple(replace(d, used=False, used_by=None) for d in layout.descriptors),
        push_constants=tuple(replace(block, used_by=None) for block in layout.push_constants),
    )


def fingerprint(layout: Layout) -> str:
    return hashlib.sha256(msgspec.json.encode(declared_interface(layout), order="sorted")).hexdigest()
