"""The data that ray tracing, task and mesh stages hand to one another."""

from collections.abc import Iterable, Iterator

from shader_assets.layout.facts import source_name
from shader_assets.layout.model import Payload
from shader_assets.layout.reflection.shapes import Shapes, array_suffix
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.module import Instruction

PAYLOAD_CLASSES = {
    StorageClass.RayPayloadKHR: ("ray", "output"),
    StorageClass.IncomingRayPayloadKHR: ("ray", "input"),
    StorageClass.CallableDataKHR: ("callable", "output"),
    StorageClass.IncomingCallableDataKHR: ("callable", "input"),
    StorageClass.TaskPayloadWorkgroupEXT: ("task", "output"),
}


def payloads(shapes: Shapes, variables: Iterable[Instruction], stage: str) -> tuple[Payload, ...]:
    found = []
    for variable in variables:
        if kind := shapes.declarations.pointee(variable):
            use, direction = PAYLOAD_CLASSES[variable.words[2]]
            type_name = (
                source_name(shapes.declarations.name(kind.words[0])) if kind.op == Op.TypeStruct else ""
            )
            parts = tuple(_parts(shapes, kind, "", (), 1))
            found.append(Payload(use, "input" if stage == "mesh" else direction, type_name, parts))
    return tuple(sorted(set(found)))


def _parts(
    shapes: Shapes, kind: Instruction, path: str, outer: tuple[int | None, ...], depth: int
) -> Iterator[tuple[str, str]]:
    declarations, shape = shapes.declarations, shapes.of(kind)
    if shape.base.op != Op.TypeStruct:
        yield path, shape.element + array_suffix(outer + shape.lengths)
        return
    for index in shapes.enter(shape.base, depth):
        name = ".".join(filter(None, [path, declarations.name((shape.base.words[0], index))]))
        yield from _parts(
            shapes, declarations.operand(shape.base, index + 1), name, outer + shape.lengths, depth + 1
        )
