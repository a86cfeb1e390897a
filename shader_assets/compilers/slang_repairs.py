"""Ways around two faults of Slang 2026.12."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.sources import Read
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import rename_entry_point, require_extension
from shader_assets.spirv.module import Module

Run = Callable[[Sequence[str], Read], tuple[bytes | None, str]]
"""Runs Slang with slangc's arguments, and gives the module and the log."""

KEEP_DECLARED = ("-preserve-params", "-O0")
_READER = "shader_assets_read_raw_buffers"


class _Type(Struct, rename="camel"):
    kind: str
    base_shape: str | None = None
    element_type: "_Type | None" = None
    fields: "list[_Variable]" = []


class _Variable(Struct):
    type: _Type
    name: str = ""


class _Reflection(Struct):
    parameters: list[_Variable] = []


def _raw_buffers(expression: str, kind: _Type) -> Iterator[str]:
    if kind.base_shape == "byteAddressBuffer":
        yield expression
    elif kind.element_type and kind.kind != "array":
        yield from _raw_buffers(expression, kind.element_type)
    for field in kind.fields:
        yield from _raw_buffers(f"{expression}.{field.name}", field.type)


def declared_with_raw_buffers(run: Run, arguments: Sequence[str], path: str, read: Read) -> bytes | None:
    """`-preserve-params` aborts on a ByteAddressBuffer that nothing reads, so this adds a reader.

    It also aborts on any array of them, for which there is no way round: then this gives None.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "reflection.json")
        run([*arguments, "-reflection-json", str(report)], read)
        parameters = (
            msgspec.json.decode(report.read_bytes(), type=_Reflection).parameters if report.exists() else []
        )
    loads = "".join(
        f" + {name}.Load(0)" for each in parameters for name in _raw_buffers(each.name, each.type)
    )
    reader = f"""
        groupshared uint {_READER}_sum;
        [numthreads(1, 1, 1)] void {_READER}() {{ {_READER}_sum = 0{loads}; }}
    """

    def with_reader(name: str) -> bytes | None:
        return (read(name) or b"") + reader.encode() if name == path else read(name)

    extra = ["-entry", _READER, "-stage", "compute", "-fvk-use-entrypoint-name", *KEEP_DECLARED]
    if (spirv := run([*arguments, *extra], with_reader)[0]) is None:
        return None
    module = Module.parse(spirv)
    added = next(entry for entry in module.entry_points if entry.string(2) == _READER)
    module.entry_points.remove(added)
    module.execution_modes = [mode for mode in module.execution_modes if mode.words[0] != added.words[1]]
    rename_entry_point(module.entry_points[0], "main")
    return module.to_bytes()


def with_needed_extensions(spirv: bytes) -> bytes:
    """For SPIR-V 1.0, Slang declares capabilities such as DrawParameters without their extensions."""
    module = Module.parse(spirv)
    for capability in module.capabilities:
        require_extension(module, grammar.KINDS["Capability"][capability.words[0]].extensions)
    return module.to_bytes()
