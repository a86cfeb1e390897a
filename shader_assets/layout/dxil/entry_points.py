"""Reflects an entry point of DXIL: its stage, its signatures, and the state that its attributes set."""

import zlib
from collections.abc import Container, Iterator
from typing import Literal

from shader_assets.dxil.module import Node, tagged
from shader_assets.layout.dxil.members import COMPONENTS, StructReader, type_text
from shader_assets.layout.model import NO_REGISTER, Builtin, EntryPoint, Mode, Variable
from shader_assets.spirv.target import STAGES
from shader_assets.spirv.type_names import array_suffix

SHADER_KINDS = (
    *("fragment", "vertex", "geometry", "tessellation_control", "tessellation_evaluation", "compute", None),
    *("raygen", "intersection", "any_hit", "closest_hit", "miss", "callable", "mesh", "task", "node"),
)
"""The stage for each of DXIL's kinds of shader."""
_STAGE_OF_PROFILE = {stage.profile: stage.name for stage in STAGES.values()}
_SYSTEM_VALUES = (
    *(None, "VertexID", "InstanceID", "Position", "RenderTargetArrayIndex", "ViewportArrayIndex"),
    *(
        "ClipDistance",
        "CullDistance",
        "OutputControlPointID",
        "DomainLocation",
        "PrimitiveID",
        "GSInstanceID",
    ),
    *("SampleIndex", "IsFrontFace", "Coverage", "InnerCoverage", None, "Depth", "DepthLessEqual"),
    *("DepthGreaterEqual", "StencilRef", "DispatchThreadID", "GroupID", "GroupIndex", "GroupThreadID"),
    *("TessFactor", "InsideTessFactor", "ViewID", "Barycentrics", "ShadingRate", "CullPrimitive"),
    *("StartVertexLocation", "StartInstanceLocation"),
)
"""The name after `SV_` for each kind of semantic. None for a user's own, and for `SV_Target`."""
_INTERPOLATION = (
    *((), ("flat",), (), ("centroid",), ("noperspective",)),
    *(("noperspective", "centroid"), ("sample",), ("noperspective", "sample")),
)
_FLAGS, _GEOMETRY, _DOMAIN, _HULL, _THREADS, _PAYLOAD_SIZE, _ATTRIBUTE_SIZE = 0, 1, 2, 3, 4, 6, 7
_KIND, _MESH, _AMPLIFICATION, _WAVE_SIZE, _WAVE_RANGE = 8, 9, 10, 11, 23
_NODE_ATTRIBUTES = range(13, 23)
_EARLY_DEPTH_STENCIL = 8
_PRIMITIVES = {
    1: ("InputPoints", 1),
    2: ("InputLines", 2),
    3: ("Triangles", 3),
    6: ("InputLinesAdjacency", 4),
    7: ("InputTrianglesAdjacency", 6),
}
"""The mode and the number of vertices for each input primitive of a geometry shader."""
_FIRST_PATCH = 8
_TOPOLOGIES = {1: "OutputPoints", 3: "OutputLineStrip", 5: "OutputTriangleStrip"}
_DOMAINS = {1: "Isolines", 2: "Triangles", 3: "Quads"}
_SPACINGS = {1: "SpacingEqual", 2: "SpacingPow2", 3: "SpacingFractionalOdd", 4: "SpacingFractionalEven"}
_TESSELLATED = {1: "PointMode", 3: "VertexOrderCw", 4: "VertexOrderCcw"}
_MESH_TOPOLOGIES = {1: "OutputLinesEXT", 2: "OutputTrianglesEXT"}


def entry_point(structs: StructReader, node: Node, profile: str, numbered: Container[str]) -> EntryPoint:
    """Returns the entry point that a node of `dx.entryPoints` declares, without its resources and payloads.

    `profile` is the start of the module's, such as `ps` or `lib`. `numbered` has the semantics that the
    source spells with their index 0.
    """
    properties = tagged(node[4])
    stage = SHADER_KINDS[properties[_KIND]] if profile == "lib" else _STAGE_OF_PROFILE[profile]
    if stage is None:
        raise ValueError("a library is no stage")
    threads = (
        properties.get(_THREADS) or (properties.get(_MESH) or properties.get(_AMPLIFICATION) or [None])[0]
    )
    size = (threads[0], threads[1], threads[2]) if threads else None
    modes = {name: operands for name, *operands in _modes(properties) if name}
    if size:
        modes["LocalSize"] = list(size)

    def count(mode: str) -> tuple[int, ...]:
        """Returns the operand of a mode as the length of an array, or no length if there is no such mode."""
        return tuple(modes.get(mode, ()))

    vertices_in = count("InputControlPoints")
    if stage == "geometry" and not vertices_in:
        vertices_in = (_PRIMITIVES[properties[_GEOMETRY][0]][1],)
    inputs, outputs, shared = node[2] or (None, None, None)
    signatures = _Signatures(structs, numbered)
    signatures.add(inputs, "input", vertices_in)
    signatures.add(outputs, "output", () if stage == "geometry" else count("OutputVertices"))
    direction: Literal["input", "output"] = "input" if stage == "tessellation_evaluation" else "output"
    signatures.add(shared, direction, count("OutputPrimitivesEXT"), is_shared=True)
    return EntryPoint(
        name=node[1],
        stage=stage,
        workgroup_size=size,
        inputs=signatures.variables("input"),
        outputs=signatures.variables("output"),
        builtins=tuple(sorted(signatures.builtins, key=lambda b: (b.direction, b.name, b.stream))),
        modes=tuple(sorted(Mode(name, tuple(operands)) for name, operands in modes.items())),
        uses=(),
        push_constant_range=None,
    )


def patch_function(node: Node) -> Node:
    """Returns the patch constant function of a hull shader's entry point, or None for another stage."""
    return tagged(node[4]).get(_HULL, [None])[0]


def _modes(properties: dict[int, Node]) -> Iterator[tuple[Node, ...]]:
    """Yields the name and operands of each mode. The names are SPIR-V's, where that has such a mode."""
    if properties.get(_FLAGS, 0) & _EARLY_DEPTH_STENCIL:
        yield ("EarlyFragmentTests",)
    if state := properties.get(_GEOMETRY):
        primitive, vertices, _, topology, instances = state
        is_patch = primitive >= _FIRST_PATCH
        yield ("InputControlPoints", primitive - _FIRST_PATCH + 1) if is_patch else _PRIMITIVES[primitive][:1]
        yield from (("OutputVertices", vertices), (_TOPOLOGIES.get(topology),), ("Invocations", instances))
    if state := properties.get(_HULL):
        _, points_in, points_out, domain, spacing, primitive, _ = state
        yield from (("InputControlPoints", points_in), ("OutputVertices", points_out))
        yield from ((_DOMAINS[domain],), (_SPACINGS[spacing],), (_TESSELLATED.get(primitive),))
    if state := properties.get(_DOMAIN):
        yield from ((_DOMAINS[state[0]],), ("InputControlPoints", state[1]))
    if state := properties.get(_MESH):
        _, vertices, primitives, topology, _ = state
        yield from (("OutputVertices", vertices), ("OutputPrimitivesEXT", primitives))
        yield (_MESH_TOPOLOGIES[topology],)
    if (
        size := properties.get(_PAYLOAD_SIZE)
        or (properties.get(_MESH) or properties.get(_AMPLIFICATION) or [0])[-1]
    ):
        yield "PayloadSize", size
    if size := properties.get(_ATTRIBUTE_SIZE):
        yield "AttributeSize", size
    if sizes := properties.get(_WAVE_RANGE) or properties.get(_WAVE_SIZE):
        yield "WaveSize", *filter(None, sizes)
    if attributes := [(tag, properties[tag]) for tag in _NODE_ATTRIBUTES if tag in properties]:
        yield "NodeAttributes", zlib.crc32(repr(attributes).encode())


def _with_consecutive_indexes(elements: Node) -> Iterator[Node]:
    """Yields a signature's elements, but one for each row of an element whose semantic indexes have gaps.

    The members of an array of structs take turns: in `Pair a[2] : A`, the first member has `A0` and `A2`.
    """
    for element in elements:
        start, (indexes, interpolation, rows, columns, row), end = element[:4], element[4:9], element[9:]
        if list(indexes) == list(range(indexes[0], indexes[0] + rows)):
            yield element
        else:
            yield from (
                (*start, [i], interpolation, 1, columns, row + n, *end) for n, i in enumerate(indexes)
            )


class _Signatures:
    """Collects an entry point's signatures: call `add` for each, then read `variables` and `builtins`."""

    def __init__(self, structs: StructReader, numbered: Container[str]) -> None:
        self._structs, self._numbered = structs, numbered
        self._variables: dict[str, list[Variable]] = {"input": [], "output": []}
        self.builtins: list[Builtin] = []

    def variables(self, direction: str) -> tuple[Variable, ...]:
        """Returns the inputs or the outputs in order of register, with those of a patch or primitive last."""
        found = self._variables[direction]
        return tuple(
            sorted(found, key=lambda v: (v.patch or v.per_primitive, v.stream, v.location, v.component))
        )

    def add(
        self,
        elements: Node,
        direction: Literal["input", "output"],
        outer: tuple[int, ...],
        is_shared: bool = False,
    ) -> None:
        """Records the elements of a signature. `outer` is the number of vertices or primitives, if any.

        A shared signature is that of a patch or a primitive, which has registers of its own.
        """
        for element in _with_consecutive_indexes(elements or ()):
            _, name, component, kind, indexes, interpolation, rows, columns, row, column, extra = element
            lengths = outer + ((rows,) if rows > 1 else ())
            scalar = self._structs.scalar(component)
            text, is_min = type_text(scalar, columns) + array_suffix(lengths), scalar != COMPONENTS[component]
            index, stream = indexes[0], tagged(extra).get(0, 0)
            if system_value := _SYSTEM_VALUES[kind]:
                row, column = (None, 0) if row == NO_REGISTER else (row, column)
                name = f"SV_{system_value}{index or ''}"
                self.builtins.append(Builtin(direction, name, text, row, column, stream, is_min))
                continue
            prefix = "in" if direction == "input" else "out"
            spelled = f"{name}{index}" if index or name in self._numbered else name
            variable = Variable(
                name=f"{prefix}.var.{spelled}" + (f".stream{stream}" if stream else ""),
                location=row,
                type=text,
                component=column,
                arrayed=bool(outer),
                patch=is_shared and not outer,
                per_primitive=is_shared and bool(outer),
                interpolation=_INTERPOLATION[interpolation],
                semantic=f"{name.upper()}{index}",
                stream=stream,
                min_precision=is_min,
            )
            self._variables[direction].append(variable)
