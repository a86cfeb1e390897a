"""Reflects the payloads that ray tracing, amplification, mesh and node shaders pass to one another."""

from collections.abc import Mapping

from shader_assets.dxil.module import Module, Value
from shader_assets.layout.dxil.members import StructReader, source_name
from shader_assets.layout.model import Payload

_RECEIVED = {"any_hit": "ray", "closest_hit": "ray", "miss": "ray", "callable": "callable"}
"""The kind of payload that is the first parameter of each stage."""
_OPERATIONS = {
    "traceRay": ("ray", "output", -1),
    "hitObject_TraceRay": ("ray", "output", -1),
    "hitObject_Invoke": ("ray", "output", -1),
    "callShader": ("callable", "output", -1),
    "dispatchMesh": ("task", "output", -1),
    "getMeshPayload": ("task", "input", 0),
    "getNodeRecordPtr": ("node", "input", 0),
}
"""For each operation with a payload: its kind, its direction, and its place in the function's type."""


def operations(module: Module) -> dict[str, Value]:
    """Returns the operations with a payload that a module calls, by names such as `dx.op.traceRay.Hit`."""
    functions = module.functions.items()
    return {
        name: f for name, f in functions if name.startswith("dx.op.") and name.split(".")[2] in _OPERATIONS
    }


def payloads(
    structs: StructReader, function: Value, stage: str, called: Mapping[str, Value]
) -> tuple[Payload, ...]:
    """Returns the payloads of the entry point `function`, which calls the operations `called`."""
    pointers = [(_RECEIVED[stage], "input", function.type.parts[1])] if stage in _RECEIVED else []
    for name, operation in called.items():
        kind, direction, place = _OPERATIONS[name.split(".")[2]]
        pointers.append((kind, direction, operation.type.parts[place]))
    found = {
        Payload(kind, direction, source_name(pointer.parts[0]), tuple(structs.flattened(pointer.parts[0])))
        for kind, direction, pointer in pointers
    }
    return tuple(sorted(found))
