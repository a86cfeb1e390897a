"""Works out an HLSL entry point's inputs and outputs, flattened, with DXC's locations and built-ins."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Function, Refusal, Variable
from shader_assets.layout.facts import Semantic
from shader_assets.spirv.target import RAY_TRACING, stage_named

Rate = Literal["single", "vertex", "patch"]
"""Whether there is one value, an array with one for each vertex or primitive, or one for a patch."""

_SEMANTIC = re.compile(r"(.*?)(\d*)")
_SIGNED = re.compile(r"int(\d+_t)?|min1[26]int")
_HULL, _DOMAIN = "tessellation_control", "tessellation_evaluation"
_PER_VERTEX = {"point", "line", "triangle", "lineadj", "triangleadj", "vertices", "primitives"}
_STATED_BUILTINS = ("PointSize", "BaseVertex", "BaseInstance", "DrawIndex", "DeviceIndex")
_BUILTINS = {
    "sv_position": "Position",
    "sv_vertexid": "VertexIndex",
    "sv_instanceid": "InstanceIndex",
    "sv_clipdistance": "ClipDistance",
    "sv_culldistance": "CullDistance",
    "sv_rendertargetarrayindex": "Layer",
    "sv_viewportarrayindex": "ViewportIndex",
    "sv_isfrontface": "FrontFacing",
}
"""The system values that DXC makes ordinary variables in some places, or that Slang gets wrong."""
_INTEGER_BUILTINS = {
    "sv_coverage": "SampleMask",
    "sv_dispatchthreadid": "GlobalInvocationId",
    "sv_groupid": "WorkgroupId",
    "sv_groupindex": "LocalInvocationIndex",
    "sv_groupthreadid": "LocalInvocationId",
    "sv_gsinstanceid": "InvocationId",
    "sv_outputcontrolpointid": "InvocationId",
    "sv_primitiveid": "PrimitiveId",
    "sv_sampleindex": "SampleId",
    "sv_stencilref": "FragStencilRefEXT",
    "sv_viewid": "ViewIndex",
}
"""The system values whose built-ins Slang makes itself, though not with the sign that the source declares."""
_RIGHT_AS_BUILTINS = ("sv_position", "sv_isfrontface")


class Leaf(Struct):
    """One input or output that is no struct, with its semantic and DXC's built-in or location for it."""

    name: str
    """That of its variable in Slang's module."""
    variable: Variable
    is_input: bool
    rate: Rate
    spelling: str
    """The semantic as the source spells it, which may stand on a struct around it."""
    semantic: str
    """In lower case, and without its index."""
    index: int
    builtin: str | None = None
    location: int | None = None

    @property
    def dxcs_name(self) -> str:
        """The name of its variable in DXC's module, such as `in.var.TEXCOORD1`."""
        text = f"{self.spelling[: len(self.semantic)]}{self.index}" if self.index else self.spelling
        return f"{'in' if self.is_input else 'out'}.var.{text}"


class Signature(Struct, frozen=True):
    """An entry point's stage, and its inputs and outputs that must be changed to DXC's."""

    stage: str | None = None
    names: Collection[str] = ()
    """The names of the entry point's attributes and semantics, in lower case."""
    leaves: Sequence[Leaf] = ()
    """The inputs and outputs to change. The others are system values that Slang gets right."""
    signed_builtins: Collection[str] = ()
    """Those of Slang's own built-ins that the source declares as signed integers. All others are unsigned."""

    @property
    def renamed(self) -> set[str]:
        """The system values that Slang is to take for ordinary semantics, as the source spells them."""
        return {leaf.spelling for leaf in self.leaves if leaf.semantic.startswith("sv_")}

    @property
    def semantics(self) -> dict[str, Semantic]:
        """Each input's and output's semantic, in the form of `SourceFacts.semantics`."""
        return {
            f"{'input' if leaf.is_input else 'output'} {leaf.dxcs_name}": Semantic(
                f"{leaf.semantic.upper()}{leaf.index}", "vk::location" in leaf.variable.attributes
            )
            for leaf in self.leaves
            if leaf.semantic
        }


def signature(found: Declarations, entry: str | None, stage: str | None) -> Signature:
    """Returns the signature of the function `entry`.

    Raises Refusal for one that cannot be given DXC's meaning. Without a `stage`, its `[shader]` gives that. A
    missing function and a ray tracing stage have no inputs or outputs.
    """
    if entry not in found.functions:  # Slang will say so.
        return Signature()
    function = found.functions[entry][-1]
    stage = stage or stage_named(_text(function.result, "shader"))
    if stage is None or stage in RAY_TRACING:
        return Signature(stage)
    leaves = list(_of_entry(found, function, stage))
    for leaf in leaves:
        leaf.builtin = _builtin(leaf, stage)
    names = {*function.result.attributes, *(leaf.semantic for leaf in leaves)}
    signed = {
        _INTEGER_BUILTINS.get(leaf.semantic, "")
        for leaf in leaves
        if _SIGNED.fullmatch(leaf.variable.type.name)
    }
    # A macro renames a semantic everywhere or nowhere.
    left = set(_RIGHT_AS_BUILTINS) - {leaf.semantic for leaf in leaves if not _is_left_to_slang(leaf)}
    own = {"sv_target", *_BUILTINS} - left
    leaves = [leaf for leaf in leaves if leaf.semantic in own or not leaf.semantic.startswith("sv_")]
    for is_input in (True, False):
        located = [leaf for leaf in leaves if leaf.is_input == is_input and not leaf.builtin]
        _locate(found, located, by_name=stage == (_DOMAIN if is_input else _HULL))
    return Signature(stage, names, leaves, signed)


def _is_left_to_slang(leaf: Leaf) -> bool:
    """Returns whether an input or output is a built-in that Slang may be left to make itself.

    Slang would drop the interpolation of a fragment's position, and refuse an array of positions.
    """
    is_placed = leaf.builtin == "FragCoord" and leaf.variable.modifiers & {"sample", "centroid"}
    is_array = leaf.rate == "vertex" and "." not in leaf.name
    return leaf.builtin is not None and not (is_placed or is_array)


def _text(variable: Variable, attribute: str) -> str:
    """Returns the string argument of a variable's attribute, or nothing if it lacks the attribute."""
    found = variable.attributes.get(attribute)
    return found.text if found else ""


def _of_entry(found: Declarations, function: Function, stage: str) -> Iterator[Leaf]:
    """Yields the inputs and outputs of an entry point, and those of any patch constant function."""
    yield from _of_function(function, stage, "vertex" if stage == _HULL else "single")
    for constants in found.functions.get(_text(function.result, "patchconstantfunc"), [])[-1:]:
        # It reads the patches that the entry point has.
        has_patch = any(parameter.type.name == "InputPatch" for parameter in function.parameters)
        shared = ("OutputPatch", "InputPatch") if has_patch else ("OutputPatch",)
        own = tuple(parameter for parameter in constants.parameters if parameter.type.name not in shared)
        if other := next(
            (parameter for parameter in own if parameter.type.name not in ("InputPatch", "OutputPatch")), None
        ):
            raise Refusal(
                f"`{other.name}`, a patch constant function's parameter that is no patch,", other.position
            )
        yield from _of_function(Function(constants.result, own), stage, "patch")


def _of_function(function: Function, stage: str, output_rate: Rate) -> Iterator[Leaf]:
    """Yields the inputs and outputs among a function's result and parameters.

    Its plain outputs have `output_rate`.
    """
    if function.result.type.name != "void":
        yield from _flattened(f"entryPointParam_{function.result.name}", function.result, False, output_rate)
    for parameter in function.parameters:
        name, kind, modifiers = parameter.name, parameter.type, parameter.modifiers
        if modifiers & {"uniform", "indices", "payload"} or kind.is_resource:
            continue
        if kind.element and kind.name.endswith(("Stream", "Patch")):
            is_patch, inner = kind.name.endswith("Patch"), structs.replace(parameter, type=kind.element)
            yield from _flattened(name, inner, is_patch, "vertex" if is_patch else "single")
        elif modifiers & _PER_VERTEX:
            inner = structs.replace(parameter, type=structs.replace(kind, lengths=kind.lengths[1:]))
            yield from _flattened(name, inner, stage == "geometry", "vertex")
        else:
            if {"in", "out"} <= modifiers:  # DXC makes no input of it.
                raise Refusal(f"`in out`, in place of `inout`, on `{name}`", parameter.position)
            if "out" not in modifiers:
                yield from _flattened(name, parameter, True, "patch" if stage == _DOMAIN else "single")
            if modifiers & {"out", "inout"}:
                yield from _flattened(name, parameter, False, output_rate)


def _flattened(name: str, variable: Variable, is_input: bool, rate: Rate) -> list[Leaf]:
    """Returns the inputs or outputs that a variable consists of: itself, or its members at any depth.

    `name` is the variable's name in Slang's module. `is_input` and `rate` are copied to every leaf.
    """
    if variable.type.record is None:
        leaves = [Leaf(name, variable, is_input, rate, "", "", 0)]
    elif variable.type.lengths:
        raise Refusal(f"`{variable.name}`, an array of structs between stages,", variable.position)
    else:
        members = variable.type.record.members
        if members and members[0].is_base:
            raise Refusal(f"`{variable.type.name}`, a derived struct between stages,", members[0].position)
        leaves = [
            leaf for member in members for leaf in _flattened(f"{name}.{member.name}", member, is_input, rate)
        ]
    # A semantic on a struct overrides those of its members, and counts up through them.
    if variable.semantic and (match := _SEMANTIC.fullmatch(variable.semantic)):
        for index, leaf in enumerate(leaves, int(match[2] or 0)):
            leaf.spelling, leaf.semantic, leaf.index = variable.semantic, match[1].lower(), index
    return leaves


def _builtin(leaf: Leaf, stage: str) -> str | None:
    """Returns the name of the SPIR-V built-in that DXC makes of an input or output, if any."""
    if attribute := leaf.variable.attributes.get("vk::builtin"):
        name = attribute.text
        if name not in _STATED_BUILTINS or leaf.semantic.startswith("sv_"):
            raise Refusal(f'`vk::builtin("{name}")` on `{leaf.variable.name}`', attribute.position)
        return name
    name = _BUILTINS.get(leaf.semantic, "")
    is_attribute = stage == "vertex" and leaf.is_input
    if name in ("VertexIndex", "InstanceIndex"):
        is_builtin = is_attribute
    elif name in ("Layer", "ViewportIndex"):
        is_builtin = stage == "fragment" or not (leaf.is_input or stage == _HULL)
    elif name == "Position" and stage == "fragment":
        return "FragCoord"
    elif name == "FrontFacing":
        is_builtin = stage == "fragment"
    else:
        is_builtin = bool(name) and not is_attribute and leaf.rate != "patch"
    return name if is_builtin else None


def _locate(found: Declarations, leaves: list[Leaf], by_name: bool) -> None:
    """Sets the locations of one direction's variables as DXC does.

    That is by `vk::location`, by `SV_TargetN`, or in order. With `by_name`, as between hull and domain
    shaders, the order is that of their semantics. Raises Refusal if only some have a `vk::location`.
    """
    for leaf in leaves:
        leaf.location = found.argument(leaf.variable, "vk::location")
    if (unstated := [leaf for leaf in leaves if leaf.location is None]) and len(unstated) < len(leaves):
        variable = unstated[0].variable
        raise Refusal(
            f"`{variable.name}` without a `vk::location`, where others have one,", variable.position
        )
    for leaf in unstated:
        if leaf.semantic == "sv_target":
            leaf.location = leaf.index
    following = 0
    for leaf in sorted(unstated, key=lambda leaf: leaf.dxcs_name) if by_name else unstated:
        if leaf.location is None:
            taken = {other.location for other in leaves}
            leaf.location = next(number for number in itertools.count(following) if number not in taken)
            following = leaf.location + _location_count(found, leaf.variable)


def _location_count(found: Declarations, variable: Variable) -> int:
    """Returns how many locations DXC gives an input or output.

    Each row of each element takes one, or two if it has more than two 64-bit components.
    """
    kind = variable.type
    rows, columns = (1, 1, *kind.shape)[-2:]
    if columns == 1:
        rows, columns = 1, rows
    is_wide = columns > 2 and kind.name in ("double", "float64_t", "int64_t", "uint64_t")
    return found.element_count(variable) * rows * (2 if is_wide else 1)
