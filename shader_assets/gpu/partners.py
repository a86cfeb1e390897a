"""Generates a partner: the other stage for a vertex or fragment shader that is in no listed pipeline.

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
"""For each scalar type: the instruction that declares it, and then the capabilities that it takes."""
_PASSED_BUILTINS = {
    "ClipDistance": ("ClipDistance",),
    "CullDistance": ("CullDistance",),
    "Layer": ("ShaderViewportIndexLayerEXT",),
    "ViewportIndex": ("ShaderViewportIndexLayerEXT", "MultiViewport"),
}
"""The built-ins that a fragment shader gets from the stage before, with the capabilities to write them."""


def partner_of(entry: EntryPoint, draws_points: bool) -> tuple[bytes, Layout]:
    """Returns the SPIR-V and the layout of a generated shader that completes a pipeline with `entry`.

    For a vertex shader, that is a fragment shader which reads all its outputs. For a fragment shader, it is a
    vertex shader which writes all its inputs, and the point size if `draws_points`. Raises NotMeasuredError.
    """
    if entry.stage == "vertex":
        return _fragment(_anonymous(entry.outputs))
    inputs = (builtin for builtin in entry.builtins if builtin.direction == "input")
    builtins = [(builtin.name, builtin.type) for builtin in inputs if builtin.name in _PASSED_BUILTINS]
    return _vertex(_anonymous(entry.inputs), (*builtins, *[("PointSize", "float32")] * draws_points))


def _anonymous(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
    """Returns a stage's inputs or outputs with only their location, component, type and flat interpolation.

    Without names, many shaders share one partner. Raises NotMeasuredError for a variable that no generated
    shader can match.
    """
    found = []
    for variable in variables:
        name, kind = variable.name, parse_type(variable.type)
        if variable.per_primitive:
            raise NotMeasuredError(f"only a mesh shader can feed `{name}`, so list the two in a pipeline")
        if kind.scalar not in _SCALARS or None in kind.lengths:
            raise NotMeasuredError(f"no other stage can be generated for `{name}`, of type {variable.type}")
        one = replace(kind, lengths=kind.lengths[1:]) if variable.arrayed else kind
        is_flat = "flat" in variable.interpolation or kind.scalar not in ("float16", "float32")
        plain = Variable(name="", location=variable.location, component=variable.component, type=str(one))
        found.append(replace(plain, interpolation=("flat",)) if is_flat else plain)
    return tuple(found)


@lru_cache(maxsize=1024)
def _vertex(outputs: tuple[Variable, ...], builtins: tuple[tuple[str, str], ...]) -> tuple[bytes, Layout]:
    """Returns the SPIR-V and layout of a vertex shader that gives each output scalar a different value.

    It also writes Position and the `builtins`, each of which is a name and a type.
    """
    writer = _Writer()
    index = writer.value("OpLoad", "int32", writer.variable("Input", "int32", ["BuiltIn VertexIndex"]))
    written = [(output.type, _location_decorations(output)) for output in outputs]
    for name, kind in (("Position", "float32x4"), *builtins):
        written.append((kind, [f"BuiltIn {name}"]))
        writer.capabilities.update(_PASSED_BUILTINS.get(name, ()))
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
    """Returns the SPIR-V and layout of a fragment shader whose one output is a hash of all these inputs."""
    writer, colour = _Writer(), Variable(name="", location=0, type="int32")
    frag_coord = next(writer.scalars("Input", "float32x4", ["BuiltIn FragCoord"]))
    start = writer.value("OpLoad", "float32", frag_coord)
    # In integers, since a constant 0, infinity or NaN among floats can swallow the other operands.
    hashed = writer.value("OpBitcast", "int32", start)
    for variable in inputs:
        scalar = parse_type(variable.type).scalar
        decorations = _location_decorations(variable) + ["Flat"] * bool(variable.interpolation)
        for pointer in writer.scalars("Input", variable.type, decorations):
            read = writer.converted(writer.value("OpLoad", scalar, pointer), scalar, "float32")
            spread = writer.value("OpIMul", "int32", hashed, writer.constant(31))
            hashed = writer.value("OpBitwiseXor", "int32", spread, writer.value("OpBitcast", "int32", read))
    output = writer.variable("Output", colour.type, _location_decorations(colour))
    writer.body.append(f"OpStore {output} {hashed}")
    return writer.module("fragment", inputs, (colour,))


def _location_decorations(variable: Variable) -> list[str]:
    """Returns the Location and Component decorations of a stage's input or output, as SPIR-V assembly."""
    return [f"Location {variable.location}", *[f"Component {variable.component}"] * bool(variable.component)]


class _Writer:
    """Builds a SPIR-V module with one function and no branches, as assembly text.

    Its methods return result ids such as `%v3`, and take types by their names in a manifest, as in
    `float32x4`.
    """

    def __init__(self) -> None:
        self.capabilities = {"Shader"}
        self.body: list[str] = []
        self._decorations: list[str] = []
        self._interface: list[str] = []
        self._declared: dict[str, str] = {}
        self._globals: list[str] = []
        self._ids = (f"%v{number}" for number in itertools.count())

    def _declare(self, instruction: str) -> str:
        """Returns the id of a type or constant, adding the instruction that declares it if that is new."""
        if instruction not in self._declared:
            self._declared[instruction] = next(self._ids)
            self._globals.append(f"{self._declared[instruction]} = {instruction}")
        return self._declared[instruction]

    def _type(self, kind: TypeName) -> str:
        """Returns the id of a type, after declaring it, its component types and their capabilities."""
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

    def _pointer(self, storage: str, type_name: str) -> str:
        """Returns the id of the pointer type for a storage class and a type, as `Input` and `float32x4`."""
        return self._declare(f"OpTypePointer {storage} {self._type(parse_type(type_name))}")

    def constant(self, number: int) -> str:
        """Returns the id of a 32-bit signed integer constant."""
        return self._declare(f"OpConstant {self._declare('OpTypeInt 32 1')} {number}")

    def variable(self, storage: str, type_name: str, decorations: list[str]) -> str:
        """Declares an input or output of the entry point, and returns the variable's id, such as `%v3`.

        `storage` is `Input` or `Output`, and `type_name` is spelled as in a manifest, such as `float32x4`.
        Each of `decorations` is assembly text, such as `Location 0`.
        """
        pointer, name = self._pointer(storage, type_name), next(self._ids)
        self._globals.append(f"{name} = OpVariable {pointer} {storage}")
        self._decorations += [f"OpDecorate {name} {decoration}" for decoration in decorations]
        self._interface.append(name)
        return name

    def scalars(self, storage: str, type_name: str, decorations: list[str]) -> Iterator[str]:
        """Declares an `Input` or `Output` variable, and yields a pointer's id for each of its scalars.

        `type_name` is spelled as in a manifest, such as `float32x4`, and each of `decorations` is assembly
        text, such as `Location 0`. Each pointer is an access chain that is appended to `body`.
        """
        variable, parsed = self.variable(storage, type_name, decorations), parse_type(type_name)
        lengths = [length or 1 for length in parsed.lengths]
        sizes = [size for size in (parsed.columns, parsed.rows) if size > 1]
        for path in itertools.product(*map(range, lengths + sizes)):
            indexes, name = " ".join(map(self.constant, path)), next(self._ids)
            pointer = self._pointer(storage, parsed.scalar)
            self.body.append(f"{name} = OpAccessChain {pointer} {variable} {indexes}")
            yield name

    def value(self, operation: str, kind: str, *operands: str) -> str:
        """Appends an instruction with the result type `kind` to the function, and returns its result's id."""
        result, name = self._type(parse_type(kind)), next(self._ids)
        self.body.append(f"{name} = {operation} {result} {' '.join(operands)}")
        return name

    def converted(self, value: str, old: str, new: str) -> str:
        """Converts a value from the scalar type `old` to `new`, and returns the result's id.

        At least one of the two types must be a float.
        """
        letters = ["S" if scalar.startswith("int") else scalar[0].upper() for scalar in (old, new)]
        operation = "OpFConvert" if letters == ["F", "F"] else "OpConvert{}To{}".format(*letters)
        return value if old == new else self.value(operation, new, value)

    def module(
        self, stage: str, inputs: tuple[Variable, ...], outputs: tuple[Variable, ...]
    ) -> tuple[bytes, Layout]:
        """Assembles the module, with the entry point `main`, and returns its SPIR-V and its layout.

        `inputs` and `outputs` describe the variables that were declared, and only go into the layout.
        """
        capabilities = tuple(sorted(self.capabilities))
        writes_layer = "ShaderViewportIndexLayerEXT" in capabilities
        extensions = ("SPV_EXT_shader_viewport_index_layer",) if writes_layer else ()
        void = self._declare("OpTypeVoid")
        function = self._declare(f"OpTypeFunction {void}")
        lines = [
            *(f"OpCapability {capability}" for capability in capabilities),
            *(f'OpExtension "{extension}"' for extension in extensions),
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
