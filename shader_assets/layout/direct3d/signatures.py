"""Checks that each stage of a Direct3D pipeline takes what the stage before it gives.

Direct3D finds an input's output by its semantic. The two must then have the same register and type, and the
input may have fewer components. After a mesh shader the registers may differ, but not the components.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from shader_assets.errors import Diagnostic
from shader_assets.layout.fingerprint import input_primitive, passed_builtins
from shader_assets.layout.model import Builtin, EntryPoint, Variable
from shader_assets.layout.stages import Stage
from shader_assets.spirv.target import GRAPHICS
from shader_assets.spirv.type_names import parse_type

_HULL, _DOMAIN = "tessellation_control", "tessellation_evaluation"
_ARRAYED = {"input": (_HULL, _DOMAIN, "geometry"), "output": (_HULL, "mesh")}
"""The stages in which an input or output is an array over vertices or primitives."""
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
    """With its `precision_of`."""
    width: int

    @property
    def place(self) -> str:
        """Its register and components for a message, such as `register 1.zw`."""
        return f"register {self.register}.{'xyzw'[self.component : self.component + self.width]}"

    @property
    def type(self) -> str:
        """Its type for a message, such as `float32x2`."""
        return self.scalar + (f"x{self.width}" if self.width > 1 else "")


def precision_of(element: Variable | Builtin) -> str:
    """Returns what messages put before the type of an input or output, to tell `min16float` from `float`."""
    return "minimum-precision " if element.min_precision else ""


def _rows(entry: EntryPoint, direction: str) -> Iterator[_Row]:
    """Yields the rows of an entry point's inputs or outputs, system values included.

    Direct3D links only a geometry shader's first stream, whichever the host draws.
    """
    variables = entry.inputs if direction == "input" else entry.outputs
    builtins = (b for b in passed_builtins(entry) if b.direction == direction)
    named: list[tuple[str, bool, Variable | Builtin]] = [(v.semantic or "", v.patch, v) for v in variables]
    named += ((b.name, b.name.endswith("TessFactor"), b) for b in builtins)
    for name, is_patch, element in named:
        kind, word = parse_type(element.type), name.rstrip("0123456789")
        lengths = kind.lengths[entry.stage in _ARRAYED[direction] and not is_patch :]
        for row in range(0 if element.stream else min(math.prod(length or 1 for length in lengths), 32)):
            key = word.upper(), int(name[len(word) :] or 0) + row, is_patch
            register = (element.location or 0) + row
            yield _Row(name, key, register, element.component, precision_of(element) + kind.scalar, kind.rows)


def problems(stages: Sequence[Stage]) -> Iterator[Diagnostic]:
    """Yields an error for each way in which a stage does not fit the one before it, in pipeline order."""
    drawing = [stage for stage in stages if stage.entry.stage in GRAPHICS]
    for producer, consumer in pairwise(drawing):
        texts = [*_input_mismatches(producer, consumer), *_mode_mismatches(producer, consumer, drawing)]
        yield from (Diagnostic(text, consumer.module) for text in texts)
    yield from _beyond_shader_config(stages)


def _input_mismatches(producer: Stage, consumer: Stage) -> list[str]:
    """Returns a message for each input of `consumer` that does not fit the outputs of `producer`."""
    outputs = {row.key: row for row in _rows(producer.entry, "output")}
    found: dict[str, str] = {}
    for wanted in _rows(consumer.entry, "input"):
        if text := _row_mismatch(wanted, outputs.pop(wanted.key, None), producer, consumer):
            found.setdefault(wanted.name, f"input `{wanted.name}` {text}")
    for row in outputs.values() if producer.entry.stage == _HULL else ():
        what = f"the {'patch constant' if row.key[2] else 'control point output'} {row.name}"
        rule = "Direct3D needs a domain shader to declare them all"
        found.setdefault(row.name, f"it lacks {what} of {producer.module}; {rule}")
    return list(found.values())


def _row_mismatch(wanted: _Row, given: _Row | None, producer: Stage, consumer: Stage) -> str:
    """Returns the end of a message if an input does not fit the output of its semantic, or else ""."""
    stage = producer.entry.stage
    if given is None:
        # The rasterizer has a shading rate, and counts the primitives unless a shader has made them.
        is_counted = wanted.key[0] == "SV_PRIMITIVEID" and stage not in ("geometry", "mesh")
        if consumer.entry.stage == "fragment" and (is_counted or wanted.key[0] == "SV_SHADINGRATE"):
            return ""
        stream = "stream 0 of " if any(output.stream for output in producer.entry.outputs) else ""
        return f"has no output of its semantic in {stream}{producer.module}"
    fits = wanted.width == given.width if stage in (_HULL, "mesh") else wanted.width <= given.width
    if wanted.scalar != given.scalar or not fits:
        return f"is {wanted.type}, but the output is {given.type} in {producer.module}"
    is_moved = (wanted.register, wanted.component) != (given.register, given.component)
    if is_moved and stage != "mesh":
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
