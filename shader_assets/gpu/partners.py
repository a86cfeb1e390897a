"""The other stage for a vertex or fragment shader that is in no listed pipeline.

A driver removes the outputs that nothing reads, and folds inputs that are constant or equal. So a vertex
partner gives each scalar a value of its own, and a fragment partner makes a hash of all that it gets.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from shader_assets.gpu.model import NotMeasuredError
from shader_assets.layout.model import EntryPoint, Layout, Variable
from shader_assets.spirv.type_names import TypeName, parse_type
from shader_assets.toolchain import spirv_tools

_SCALARS = {
    "float16": ("OpTypeFloat 16", "Float16", "StorageInputOutput16"),
    "float32": ("OpTypeFloat 32",),
    "float64": ("OpTypeFloat 64", "Float64"),
    "int16": ("OpTypeInt 16 1", "Int16", "StorageInputOutput16"),
    "int32": ("OpTypeInt 32 1",),
    "int64": ("OpTypeInt 64 1", "Int64"),
    "uint16": ("OpTypeInt 16 0", "Int16", "StorageInputOutput16"),
    "uint32": ("OpTypeInt 32 0",),
    "uint64": ("OpTypeInt 64 0", "Int64"),
}
"""How each is declared, and the capabilities that it takes."""
_HANDED_ON = {
    "ClipDistance": ("ClipDistance",),
    "CullDistance": ("CullDistance",),
    "Layer": ("ShaderViewportIndexLayerEXT",),
    "ViewportIndex": ("ShaderViewportIndexLayerEXT", "MultiViewport"),
}
"""The built-ins that a fragment shader gets from the stage before, with what it takes to write them."""


def partner_of(entry: EntryPoint, draws_points: bool) -> tuple[bytes, Layout]:
    if entry.stage == "vertex":
        return _fragment(_plain(entry.outputs))
    builtins = [(b.name, b.type) for b in entry.builtins if b.direction == "input" and b.name in _HANDED_ON]
    return _vertex(_plain(entry.inputs), (*builtins, *[("PointSize", "float32")] * draws_points))


def _plain(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
    """Without names, so that many shaders share one partner."""
    found = []
    for each in variables:
        kind = parse_type(each.type)
        if each.per_primitive:
            raise NotMeasuredError(
                f"only a mesh shader can feed `{each.name}`, so list the two in a pipeline"
            )
        if kind.scalar not in _SCALARS or None in kind.lengths:
            raise NotMeasuredError(f"no other stage can be generated for `{each.name}`, of type {each.type}")
        one = replace(kind, lengths=kind.lengths[1:]) if each.arrayed else kind
        is_flat = "flat" in each.interpolation or kind.scalar not in ("float16", "float32")
        plain = Variable(name="", location=each.location, component=each.component, type=str(one))
        found.append(replace(plain, interpolation=("flat",)) if is_flat else plain)
    return tuple(found)


@lru_cache(maxsize=1024)
def _vertex(outputs: tuple[Variable, ...], builtins: tuple[tuple[str, str], ...]) -> tuple[bytes, Layout]:
    writer = _Writer()
    index = writer.value("OpLoad", "int32", writer.variable("Input", "int32", ["BuiltIn VertexIndex"]))
    written = [(each.type, _place(each)) for each in outputs]
    for name, kind in (("Position", "float32x4"), *builtins):
        written.append((kind, [f"BuiltIn {name}"]))
        writer.capabilities.update(_HANDED_ON.get(name, ()))
    numbers = itertools.count(1)
    for kind, decorations in written:
        scalar = parse_type(kind).scalar
        for pointer in writer.scalars("Output", kind, decorations):
            own = writer.value("OpBitwiseXor", "int32", index, writer.constant(next(numbers)))
            as_float = writer.value("OpConvertSToF", "float32", own)
            writer.body.append(f"OpStore {pointer} {writer.converted(as_float, 'float32', scalar)}")
    return writer.module("vertex", (), outputs)


@lru_cache(maxsize=1024)
def _fragment(inputs: tuple[Variable, ...]) -> tuple[bytes, Layout]:
    writer, colour = _Writer(), Variable(name="", location=0, type="int32")
    start = writer.value(
        "OpLoad", "float32", next(writer.scalars("Input", "float32x4", ["BuiltIn FragCoord"]))
    )
    # In integers, since a constant 0, infinity or NaN among floats can swallow the other operands.
    hashed = writer.value("OpBitcast", "int32", start)
    for each in inputs:
        scalar = parse_type(each.type).scalar
        for pointer in writer.scalars("Input", each.type, _place(each) + ["Flat"] * bool(each.interpolation)):
            read = writer.converted(writer.value("OpLoad", scalar, pointer), scalar, "float32")
            spread = writer.value("OpIMul", "int32", hashed, writer.constant(31))
            hashed = writer.value("OpBitwiseXor", "int32", spread, writer.value("OpBitcast", "int32", read))
    writer.body.append(f"OpStore {writer.variable('Output', colour.type, _place(colour))} {hashed}")
    return writer.module("fragment", inputs, (colour,))


def _place(variable: Variable) -> list[str]:
    return [f"Location {variable.location}", *[f"Component {variable.component}"] * bool(variable.component)]


class _Writer:
    """SPIR-V assembly for one function without branches."""

    def __init__(self) -> None:
        self.capabilities = {"Shader"}
        self.body: list[str] = []
        self._decorations: list[str] = []
        self._interface: list[str] = []
        self._declared: dict[str, str] = {}
        self._globals: list[str] = []
        self._ids = (f"%v{number}" for number in itertools.count())

    def _declare(self, instruction: str) -> str:
        if instruction not in self._declared:
            self._declared[instruction] = next(self._ids)
            self._globals.append(f"{self._declared[instruction]} = {instruction}")
        return self._declared[instruction]

    def _type(self, kind: TypeName) -> str:
        instruction, *capabilities = _SCALARS[kind.scalar]
        self.capabilities.update(capabilities)
        found = self._declare(instruction)
        if kind.rows > 1:
            found = self._declare(f"OpTypeVector {found} {kind.rows}")
        if kind.columns > 1:
            found = self._declare(f"OpTypeMatrix {found} {kind.columns}")
        for length in reversed(kind.lengths):
            found = self._declare(f"OpTypeArray {found} {self.constant(length or 1)}")
        return found

    def _pointer(self, storage: str, kind: str) -> str:
        return self._declare(f"OpTypePointer {storage} {self._type(parse_type(kind))}")

    def constant(self, number: int) -> str:
        return self._declare(f"OpConstant {self._declare('OpTypeInt 32 1')} {number}")

    def variable(self, storage: str, kind: str, decorations: list[str]) -> str:
        pointer, name = self._pointer(storage, kind), next(self._ids)
        self._globals.append(f"{name} = OpVariable {pointer} {storage}")
        self._decorations += [f"OpDecorate {name} {each}" for each in decorations]
        self._interface.append(name)
        return name

    def scalars(self, storage: str, kind: str, decorations: list[str]) -> Iterator[str]:
        """Declares a variable, and gives a pointer to each of its scalars."""
        variable, parsed = self.variable(storage, kind, decorations), parse_type(kind)
        counts = [
            *(each or 1 for each in parsed.lengths),
            *(n for n in (parsed.columns, parsed.rows) if n > 1),
        ]
        for path in itertools.product(*map(range, counts)):
            indexes, name = " ".join(map(self.constant, path)), next(self._ids)
            self.body.append(
                f"{name} = OpAccessChain {self._pointer(storage, parsed.scalar)} {variable} {indexes}"
            )
            yield name

    def value(self, operation: str, kind: str, *operands: str) -> str:
        result, name = self._type(parse_type(kind)), next(self._ids)
        self.body.append(f"{name} = {operation} {result} {' '.join(operands)}")
        return name

    def converted(self, value: str, old: str, new: str) -> str:
        """One of the two scalar types is a float."""
        letters = ["S" if each.startswith("int") else each[0].upper() for each in (old, new)]
        operation = "OpFConvert" if letters == ["F", "F"] else "OpConvert{}To{}".format(*letters)
        return value if old == new else self.value(operation, new, value)

    def module(
        self, stage: str, inputs: tuple[Variable, ...], outputs: tuple[Variable, ...]
    ) -> tuple[bytes, Layout]:
        capabilities = tuple(sorted(self.capabilities))
        extensions = ("SPV_EXT_shader_viewport_index_layer",) * (
            "ShaderViewportIndexLayerEXT" in capabilities
        )
        void = self._declare("OpTypeVoid")
        function = self._declare(f"OpTypeFunction {void}")
        lines = [
            *(f"OpCapability {each}" for each in capabilities),
            *(f'OpExtension "{each}"' for each in extensions),
            "OpMemoryModel Logical GLSL450",
            f'OpEntryPoint {stage.title()} %main "main" {" ".join(self._interface)}',
            *["OpExecutionMode %main OriginUpperLeft"] * (stage == "fragment"),
            *self._decorations,
            *self._globals,
            f"%main = OpFunction {void} None {function}",
            "%start = OpLabel",
            *self.body,
            "OpReturn",
            "OpFunctionEnd",
        ]
        entry = EntryPoint(
            name="main",
            stage=stage,
            workgroup_size=None,
            inputs=inputs,
            outputs=outputs,
            uses=(),
            push_constant_range=None,
        )
        layout = Layout(
            capabilities=capabilities,
            extensions=extensions,
            entry_points=(entry,),
            descriptors=(),
            push_constants=(),
            spec_constants=(),
            exports=(),
        )
        return spirv_tools.assemble("\n".join(lines).encode(), "vulkan1.1"), layout
