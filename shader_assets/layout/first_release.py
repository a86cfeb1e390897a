"""Reduces a layout to what the first release (8ecb54a) recorded, so that its stored manifests still compare.

That release's manifests lack bit fields, pointer strides, semantics, payloads, what `auto_bind` assigned, and
the structs that only casts lead to. They and those of f69898f lack features, heaps and raw types, and give
each array of descriptors the length that it has in the module.
"""

import msgspec
from msgspec.structs import replace

from shader_assets.layout.model import Layout

_ADDED_KEYS = frozenset(
    {"bit_fields", "stride", "semantic", "located", "payloads", "assigned", "assigned_as"}
    | {"features", "heap", "raw_types"}
)


def pointer_targets(layout: Layout) -> set[str]:
    """Returns the names of the blocks in `layout.referenced` that a pointer in the host's memory leads to.

    It follows pointers from descriptors, push blocks and shader records, through any further blocks. The
    other referenced blocks are reached only by casting an address in a function.
    """
    targets = {block.name: block for block in layout.referenced}
    blocks = layout.descriptors + layout.push_constants + layout.shader_records
    pending = [member for block in blocks for member in block.members or ()] if targets else []
    found = set()
    while pending:
        member = pending.pop()
        if member.members is not None:
            pending += member.members
        elif target := targets.pop(member.type_name or "", None):
            found.add(target.name)
            pending += target.members
    return found


def as_in_earlier_releases(layout: Layout) -> tuple[Layout, Layout]:
    """Returns a layout as the releases f69898f and 8ecb54a would have recorded its declarations."""
    layout = replace(layout.as_compiled(), features=(), raw_types=())
    return layout, as_in_first_release(layout)


def as_in_first_release(layout: Layout) -> Layout:
    """Returns a layout as the first release would have recorded it, without the fields added since.

    The structs that only casts lead to are removed too.
    """
    targets = pointer_targets(layout)
    fewer = replace(layout, referenced=tuple(block for block in layout.referenced if block.name in targets))
    return msgspec.convert(_without_added_keys(msgspec.to_builtins(fewer)), Layout)


def _without_added_keys(value: object) -> object:
    """Returns nested dicts and tuples with the keys in `_ADDED_KEYS` removed at every depth."""
    if isinstance(value, dict):
        return {key: _without_added_keys(item) for key, item in value.items() if key not in _ADDED_KEYS}
    return [_without_added_keys(item) for item in value] if isinstance(value, tuple) else value
