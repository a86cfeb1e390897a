"""The parts of a layout that the first release's manifests lack."""

import msgspec
from msgspec.structs import replace

from shader_assets.layout.model import Block, Descriptor, Layout, PushBlock

_KEYS = frozenset({"bit_fields", "stride", "semantic", "located", "payloads", "assigned", "assigned_as"})


def pointed_to(layout: Layout) -> set[str]:
    """The targets that pointers in the host's blocks lead to. The others are reached only by casts."""
    targets = {block.name: block for block in layout.referenced}
    blocks: list[Descriptor | PushBlock | Block] = [
        *layout.descriptors,
        *layout.push_constants,
        *layout.shader_records,
    ]
    waiting = [member for block in blocks for member in block.members or ()] if targets else []
    found = set()
    while waiting:
        member = waiting.pop()
        if member.members is not None:
            waiting += member.members
        elif target := targets.pop(member.type_name or "", None):
            found.add(target.name)
            waiting += target.members
    return found


def without_later_facts(layout: Layout) -> Layout:
    """Those are the facts under `_KEYS`, and structs that only casts reach."""
    targets = pointed_to(layout)
    fewer = replace(layout, referenced=tuple(block for block in layout.referenced if block.name in targets))
    return msgspec.convert(_without_keys(msgspec.to_builtins(fewer)), Layout)


def _without_keys(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_keys(each) for key, each in value.items() if key not in _KEYS}
    return [_without_keys(each) for each in value] if isinstance(value, tuple) else value
