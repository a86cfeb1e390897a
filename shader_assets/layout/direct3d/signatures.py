"""Checks that each stage of a Direct3D pipeline takes what the stage before it gives.

Direct3D finds an input's output by its semantic. The two must then have the same register and type, and the
input may have fewer components. After a mesh shader the registers do not matter.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from shader_assets.base.grouping import grouped
from shader_assets.errors import Diagnostic
from shader_assets.layout.fingerprint import input_primitive, passed_builtins
from shader_assets.layout.model import Builtin, EntryPoint, Variable
from shader_assets.layout.stages import Stage
from shader_assets.spirv.target import GRAPHICS
from shader_assets.spirv.type_names import parse_type

_HULL, _DOMAIN = "tessellation_control", "tessellation_evaluation"
_ARRAYED = {"input": (_HULL, _DOMAIN, "geometry"), "output": (_HULL, "mesh")}
"""The stages in which an input or output is an array over vertices or primitives."""
_OPTIONAL = ("SV_PRIMITIVEID", "SV_RENDERTARGETARRAYINDEX", "SV_VIEWPORTARRAYINDEX", "SV_SHADINGRATE")
"""The system values that a pixel shader may read although no stage writes them."""
_DOMAINS = {"Isolines": "isoline", "Triangles": "tri", "Quads": "quad"}
_SAME_ORDER = "Direct3D needs the same register, so declare the same members in the same order"


class _Row(NamedTuple):
    """The part of an input or output that lies in one register. An array or a matrix has several."""

    name: str
    """The semantic that the source gives the whole."""
    key: tuple[str, int, bool]
    """The row's own semantic in upper case, its index, and whether it is a patch constant."""
    register: int
    component: int
    scalar: str
    width: int
    stream: int

    @property
    def place(self) -> str:
        """Its register and components for a message, such as `register 1.zw`."""
        return f"register {self.register}.{'xyzw'[self.component : self.component + self.width]}"

    @property
    def type(self) -> str:
        """Its type as a manifest spells it."""
        return self.scalar + (f"x{self.width}" if self.width > 1 else "")


def _rows(entry: EntryPoint, direction: str) -> Iterator[_Row]:
    """Yields the rows of an entry point's inputs or outputs, system values included."""
    variables = entry.inputs if direction == "input" else entry.outputs
    builtins = (b for b in passed_builtins(entry) if b.direction == direction)
    named: list[tuple[str, bool, Variable | Builtin]] = [(v.semantic or "", v.patch, v) for v in variables]
    named += ((b.name, b.name.endswith("TessFactor"), b) for b in builtins)
    for name, is_patch, element in named:
        kind, word = parse_type(element.type), name.rstrip("0123456789")
        lengths = kind.lengths[entry.stage in _ARRAYED[direction] and not is_patch :]
        for row in range(min(math.prod(length or 1 for length in lengths), 32)):
            key = word.upper(), int(name[len(word) :] or 0) + row, is_patch
            register = (element.location or 0) + row
            yield _Row(name, key, register, element.component, kind.scalar, kind.rows, element.stream)


def problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each way in which a stage does not fit the one before it, in pipeline order."""
    drawing = [stage for stage in stages if stage.entry.stage in GRAPHICS]
    for producer, consumer in pairwise(drawing):
        # The host chooses which of a geometry shader's streams is drawn, so one that fits is enough.
        streams = grouped(_rows(producer.entry, "output"), lambda row: row.stream).values()
        texts = min((_input_mismatches(producer, own, consumer) for own in streams or [[]]), key=len)
        texts += _mode_mismatches(producer, consumer, drawing)
        yield from (Diagnostic(text, consumer.module) for text in texts)
    yield from _beyond_shader_config(stages)


def _input_mismatches(producer: Stage, outputs: Sequence[_Row], consumer: Stage) -> list[str]:
    """Returns a message for each input of `consumer` that does not fit the `outputs` of `producer`."""
    by_key, inputs = grouped(outputs, lambda row: row.key), list(_rows(consumer.entry, "input"))
    found: dict[str, str] = {}
    for wanted in inputs:
        texts = [_row_mismatch(wanted, given, producer) for given in by_key.get(wanted.key, ())]
        if not texts and not (consumer.entry.stage == "fragment" and wanted.key[0] in _OPTIONAL):
            texts = [f"has no output of its semantic in {producer.module}"]
        if texts and all(texts):
            found.setdefault(wanted.name, f"input `{wanted.name}` {texts[0]}")
    taken = {row.key for row in inputs}
    for name in dict.fromkeys(row.name for row in outputs if row.key[2] and row.key not in taken):
        found[name] = (
            f"it lacks the patch constant {name} of {producer.module}; "
            "Direct3D needs a domain shader to declare them all"
        )
    return list(found.values())


def _row_mismatch(wanted: _Row, given: _Row, producer: Stage) -> str:
    """Returns the end of a message if an input does not fit the output of its semantic, or else ""."""
    is_patch = wanted.key[2]
    if (
        wanted.scalar != given.scalar
        or wanted.width > given.width
        or (is_patch and wanted.width < given.width)
    ):
        return f"is {wanted.type}, but the output is {given.type} in {producer.module}"
    is_moved = (wanted.register, wanted.component) != (given.register, given.component)
    if is_moved and producer.entry.stage != "mesh":
        return f"is in {wanted.place}, but the output is in {given.place} in {producer.module}; {_SAME_ORDER}"
    return ""


def _number(stage: Stage, name: str) -> int:
    """Returns the operand of one of a stage's modes, or 0 if it lacks that mode."""
    return next((mode.operands[0] for mode in stage.entry.modes if mode.name == name and mode.operands), 0)


def _domain(stage: Stage) -> str:
    """Returns the domain of a hull or domain shader as HLSL spells it, such as `quad`."""
    return next((_DOMAINS[mode.name] for mode in stage.entry.modes if mode.name in _DOMAINS), "")


def _mode_mismatches(producer: Stage, consumer: Stage, stages: Sequence[Stage]) -> Iterator[str]:
    """Yields a message for each attribute or count on which two neighbours among `stages` disagree."""
    other, pair = producer.module, (producer.entry.stage, consumer.entry.stage)
    if pair == (_HULL, _DOMAIN):
        if (here := _domain(consumer)) != (there := _domain(producer)):
            yield f'its domain is "{here}", but that of {other} is "{there}"'
        taken, given = _number(consumer, "InputControlPoints"), _number(producer, "OutputVertices")
        if taken and taken != given:
            yield f"it takes {taken} control points, but {other} gives {given}"
    elif pair == (_DOMAIN, "geometry"):
        is_points = any(mode.name == "PointMode" for stage in stages for mode in stage.entry.modes)
        made = "Points" if is_points else "Lines" if _domain(producer) == "isoline" else "Triangles"
        if (input_primitive(consumer.entry) or "").removeprefix("Input") != made:
            yield f"its input primitive is not the {made.lower()} that the tessellator makes for {other}"
    elif pair == ("task", "mesh"):
        taken, given = _number(consumer, "PayloadSize"), _number(producer, "PayloadSize")
        # Of a payload that the code reads, the members are compared, which says more.
        if taken and taken != given and not consumer.entry.payloads:
            yield f"its payload has {taken} bytes, but {other} sends {given}"


def _beyond_shader_config(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each ray payload or hit attribute that is larger than the libraries allow."""
    configs = {
        subobject.values: subobject.name
        for stage in stages
        for subobject in stage.layout.subobjects
        if subobject.type == "RaytracingShaderConfig"
    }
    for limits, name in configs.items() if len(configs) == 1 else ():
        for stage in (stage for stage in stages if stage.entry.stage != "callable"):
            for part, limit in zip(("Payload", "Attribute"), limits, strict=False):
                if isinstance(limit, int) and (size := _number(stage, f"{part}Size")) > limit:
                    text = f"its {part.lower()} has {size} bytes, and the shader config {name} allows {limit}"
                    yield Diagnostic(text, stage.module)
