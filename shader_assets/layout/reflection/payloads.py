"""Reflects payloads: the data that ray tracing, task and mesh stages pass to one another."""

from collections.abc import Container, Iterable, Iterator, Sequence

from shader_assets.layout.facts import source_name
from shader_assets.layout.model import Payload
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Function, Instruction
from shader_assets.spirv.type_names import array_suffix

PAYLOAD_CLASSES = {
    StorageClass.RayPayloadKHR: ("ray", "output"),
    StorageClass.IncomingRayPayloadKHR: ("ray", "input"),
    StorageClass.CallableDataKHR: ("callable", "output"),
    StorageClass.IncomingCallableDataKHR: ("callable", "input"),
    StorageClass.TaskPayloadWorkgroupEXT: ("task", "output"),
}
"""The `kind` and `direction` of a `Payload` in each storage class. For a mesh stage it is an input."""
_SENDERS = {
    op: "callable" if "Callable" in entry.name else "ray"
    for op, entry in grammar.INSTRUCTIONS.items()
    if entry.name.startswith(("OpTrace", "OpExecuteCallable", "OpHitObjectTrace"))
    or (entry.name.startswith("OpHitObject") and "ExecuteShader" in entry.name)
}
"""The instructions that trace a ray or call a shader, each with the kind of payload that it sends."""


def exchanged(
    declarations: Declarations,
    variables: Sequence[Instruction],
    used: Container[int],
    functions: Iterable[Function],
) -> list[Instruction]:
    """Returns those of the payload `variables` that an entry point sends or receives.

    `used` has the ids of the variables that its `functions` use. An outgoing ray payload or callable data
    that is only read or written goes nowhere, and is left out.
    """
    outgoing = (StorageClass.RayPayloadKHR, StorageClass.CallableDataKHR)
    going = set(sent(declarations, variables, functions))
    return [v for v in variables if (v in going if v.words[2] in outgoing else v.words[1] in used)]


def sent(
    declarations: Declarations, variables: Sequence[Instruction], functions: Iterable[Function]
) -> list[Instruction]:
    """Returns those of the payload `variables` with which `functions` trace a ray or call a shader."""
    code = (i for function in functions for i in function.instructions) if variables else ()
    found: set[object] = set()
    for sender in (i for i in code if i.op in _SENDERS):
        found.update(sender.words[position] for position in grammar.id_uses(sender.op, sender.words))
        # NVIDIA's older instructions end with the payload's location in place of the variable.
        last = declarations.declared.get(sender.words[-1])
        if (
            last
            and last.op == Op.Constant
            and sender.op in (Op.TraceNV, Op.TraceMotionNV, Op.ExecuteCallableNV)
        ):
            found.add((_SENDERS[sender.op], last.words[2]))

    def is_sent(id_: int, storage: int) -> bool:
        """Returns whether the variable with this id and storage class is sent."""
        location = declarations.number(id_, Decoration.Location)
        return id_ in found or (PAYLOAD_CLASSES[storage][0], location) in found

    return [variable for variable in variables if is_sent(*variable.words[1:3])]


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
