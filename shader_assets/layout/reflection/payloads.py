"""Reflects payloads: the data that ray tracing, task and mesh stages pass to one another."""

from collections.abc import Iterable, Iterator

from shader_assets.layout.facts import source_name
from shader_assets.layout.model import Payload
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import array_suffix

PAYLOAD_CLASSES = {
    StorageClass.RayPayloadKHR: ("ray", "output"),
    StorageClass.IncomingRayPayloadKHR: ("ray", "input"),
    StorageClass.CallableDataKHR: ("callable", "output"),
    StorageClass.IncomingCallableDataKHR: ("callable", "input"),
    StorageClass.TaskPayloadWorkgroupEXT: ("task", "output"),
}
"""The `kind` and `direction` of a `Payload` in each storage class. For a mesh stage it is an input."""


def payloads(types: TypeReader, variables: Iterable[Instruction], stage: str) -> tuple[Payload, ...]:
    """Returns the sorted, distinct payloads that an entry point of `stage` has in the payload `variables`."""
    found = set()
    for variable in variables:
        if pointee := types.declarations.pointee(variable):
            kind, direction = PAYLOAD_CLASSES[variable.words[2]]
            name = types.declarations.name(pointee.words[0]) if pointee.op == Op.TypeStruct else ""
            parts = tuple(_flatten(types, pointee, "", (), 1))
            found.add(Payload(kind, "input" if stage == "mesh" else direction, source_name(name), parts))
    return tuple(sorted(found))


def _flatten(
    types: TypeReader, kind: Instruction, path: str, outer: tuple[int | None, ...], depth: int
) -> Iterator[tuple[str, str]]:
    """Yields the dotted path and the type text of each member of the type `kind` that is no struct itself.

    `path` leads to `kind`, and `outer` has the lengths of the arrays around it, which become part of each
    type's text. A type that is no struct yields only itself.
    """
    declarations, info = types.declarations, types.read(kind)
    if info.base.op != Op.TypeStruct:
        yield path, info.element + array_suffix(outer + info.lengths)
        return
    for index in types.member_indexes(info.base, depth):
        name = ".".join(filter(None, [path, declarations.name((info.base.words[0], index))]))
        member = declarations.operand(info.base, index + 1)
        yield from _flatten(types, member, name, outer + info.lengths, depth + 1)
