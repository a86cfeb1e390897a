"""Reflects the payloads that ray tracing, amplification and mesh shaders pass to one another."""

from collections.abc import Container, Iterator

from shader_assets.dxil.module import Module, Type, Value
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
}
"""For each operation with a payload: its kind, its direction, and its place in the function's type."""


def operations(module: Module) -> dict[str, Value]:
    """Returns the operations with a payload that a module calls, by names such as `dx.op.traceRay.Hit`."""
    functions = module.functions.items()
    return {
        name: f for name, f in functions if name.startswith("dx.op.") and name.split(".")[2] in _OPERATIONS
    }


def payloads(
    module: Module, structs: StructReader, function: Value, stage: str, called: Container[str]
) -> tuple[Payload, ...]:
    """Returns the payloads of the entry point `function`, which calls the operations named in `called`."""

    def pointers() -> Iterator[tuple[str, str, Type]]:
        """Yields the kind, the direction and the pointer type of each payload."""
        if stage in _RECEIVED:
            yield _RECEIVED[stage], "input", function.type.parts[1]
        for name, operation in operations(module).items():
            if name in called:
                kind, direction, place = _OPERATIONS[name.split(".")[2]]
                yield kind, direction, operation.type.parts[place]

    found = {
        Payload(kind, direction, source_name(pointer.parts[0]), tuple(structs.flattened(pointer.parts[0])))
        for kind, direction, pointer in pointers()
    }
    return tuple(sorted(found))
