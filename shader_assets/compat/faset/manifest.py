"""Builds the Faset engine's JSON manifest of one Slang entry point. docs/reference/drop-ins.md describes the
format.
"""

import hashlib
import json
from collections.abc import Iterator
from operator import itemgetter

from shader_assets.compilers.slang import reflection_json
from shader_assets.compilers.slang.reflection_json import Type, Variable
from shader_assets.errors import ShaderError
from shader_assets.layout.model import Layout
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Module

_CONVENTION = "column-major host matrices; Slang SPIR-V decorations recorded explicitly"
_RESOURCES = {
    ("texture2D", "read"): "sampled_image_2d",
    ("texture2D", "readWrite"): "storage_image_2d",
    ("texture2D", "write"): "storage_image_2d",
    ("structuredBuffer", "read"): "storage_buffer",
    ("structuredBuffer", "readWrite"): "storage_buffer",
}
_ORDERS = {Decoration.RowMajor: "row-major", Decoration.ColMajor: "column-major"}
_INPUT, _OUTPUT = "varyingInput", "varyingOutput"
_SLOT = itemgetter("set", "binding")


def manifest(reflection: bytes, spirv: bytes, layout: Layout, entry_name: str) -> bytes:
    """Returns the Faset engine's manifest for the entry point `entry_name`, as JSON.

    `reflection` is Slang's reflection JSON, `spirv` the edited module, and `layout` that module's declared
    layout. Raises ShaderError for anything that the format cannot describe.
    """
    program = reflection_json.decode(reflection)
    entry = next((entry for entry in program.entry_points if entry.name == entry_name), None)
    if entry is None:
        raise ShaderError(f"Slang's reflection has no entry point {entry_name}")
    if not entry.stage:
        raise ShaderError(f"Slang's reflection has no stage for {entry_name}")
    pushed = [parameter for parameter in program.parameters if parameter.binding.kind == "pushConstantBuffer"]
    unused = {variable.name for variable in entry.bindings if not variable.binding.used}
    names = {parameter.name for parameter in program.parameters}
    descriptors = [
        _descriptor(parameter, parameter.name not in unused, layout, names)
        for parameter in program.parameters
        if parameter not in pushed
    ]
    if lost := {(d.set, d.binding) for d in layout.descriptors} - set(map(_SLOT, descriptors)):
        raise ShaderError(
            "Slang's reflection has nothing for set {}, binding {} of the module".format(*min(lost))
        )
    varyings = {_INPUT: list[Variable](), _OUTPUT: [entry.result] if entry.result else []}
    for parameter in entry.parameters:
        for kind in [kind for kind in varyings if parameter.bound_as(kind)] or [_INPUT]:
            varyings[kind].append(parameter)
    (inputs, input_builtins), (outputs, output_builtins) = (
        _interface(varyings[kind], kind) for kind in varyings
    )
    described = {
        "stage": entry.stage,
        "descriptors": sorted(descriptors, key=_SLOT),
        "push_constants": list(map(_push_block, pushed)),
        "inputs": inputs,
        "outputs": outputs,
        "input_builtins": input_builtins,
        "output_builtins": output_builtins,
        "spirv_push_constants": list(_decorated_push_blocks(Declarations(Module.parse(spirv)))),
    }
    canonical = json.dumps(described, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    document = {
        "format": "faset.shader-reflection",
        "version": 1,
        "source_entry": entry_name,
        "entry_point": layout.entry_points[0].name,
        "matrix_convention": _CONVENTION,
        "spirv_sha256": hashlib.sha256(spirv).hexdigest(),
        "layout_fingerprint": hashlib.sha256(canonical.encode()).hexdigest(),
        "layout": described,
    }
    return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode()


def _unsupported(name: str, what: str) -> ShaderError:
    """Returns the error for the parameter `name`, whose kind, `what`, Faset's manifest cannot describe."""
    return ShaderError(f"Faset's manifest has no word for `{name}`, which is of the kind {what}")


def _descriptor(parameter: Variable, used: bool, layout: Layout, names: set[str]) -> dict[str, object]:
    """Returns the manifest's entry for a resource that Slang reflected, at its set and binding in the module.

    `used` is copied to the entry, and says whether the entry point uses the resource. `layout` is the edited
    module's, and `names` has the names of all reflected parameters. Raises ShaderError for a kind of resource
    that the format lacks.
    """
    name, kind, count = parameter.name, parameter.type, 1
    if kind.kind == "array" and kind.element_type:
        if not isinstance(kind.element_count, int) or not kind.element_count:
            raise _unsupported(name, "unbounded array")
        count = kind.element_count
        kind = kind.element_type
    type_name = "sampler" if kind.kind == "samplerState" else _RESOURCES.get((kind.base_shape, kind.access))
    # Layers and samples leave the descriptor's type as it is. A sampler of its own does not.
    if type_name is None or kind.combined or parameter.binding.kind != "descriptorTableSlot":
        traits = [trait for trait in ("combined", "multisample", "array") if getattr(kind, trait)]
        if kind.access != "read":
            traits.append(kind.access)
        plain = kind.kind in ("scalar", "vector", "matrix") and parameter.binding.kind
        raise _unsupported(name, " ".join([*traits, plain or kind.base_shape or kind.kind]))
    # Slang does not know of edits, so the module decides where a resource is bound. One that has
    # lost its name is known by its slot.
    slot = parameter.binding.space, parameter.binding.index
    candidates = [descriptor for descriptor in layout.descriptors if descriptor.name == name]
    candidates += [
        descriptor
        for descriptor in layout.descriptors
        if (descriptor.set, descriptor.binding) == slot and descriptor.name not in names
    ]
    declared = candidates[0] if candidates else None
    stride = declared.members[-1].array_stride if declared and declared.members else None
    if type_name == "storage_buffer" and not stride:
        raise ShaderError(f"the module does not give the element stride of `{name}`")
    space, index = (declared.set, declared.binding) if declared else slot
    described = {
        "name": name,
        "set": space,
        "binding": index,
        "type": type_name,
        "count": count,
        "used": used,
    }
    return described | {"element_stride": stride} if type_name == "storage_buffer" else described


def _type_name(kind: Type, owner: str) -> str:
    """Returns the manifest's name for a scalar, vector, matrix or array type, such as `float32x4`.

    Any other type raises ShaderError, which names `owner`, the variable of that type.
    """
    if kind.kind == "scalar":
        return kind.scalar_type
    shapes = {
        "vector": f"x{kind.element_count}",
        "matrix": f"x{kind.row_count}x{kind.column_count}",
        "array": f"[{kind.element_count}]",
    }
    if kind.kind not in shapes or kind.element_type is None:
        raise _unsupported(owner, kind.kind)
    return _type_name(kind.element_type, owner) + shapes[kind.kind]


def _push_block(parameter: Variable) -> dict[str, object]:
    """Returns the manifest's entry for a push constant block, with the size and members that Slang gave."""
    block, whole = parameter.type.element_type or Type(), parameter.type.element_var_layout
    sizes = [size.value for size in block.sizes if size.kind == "uniform"]
    sizes += [whole.binding.size] if whole and whole.binding.kind == "uniform" else []
    if block.kind != "struct" or not sizes:
        raise _unsupported(parameter.name, "push constant that is not a struct of plain data")
    members = [
        {
            "name": field.name,
            "offset": field.binding.offset,
            "size": field.binding.size,
            "type": _type_name(field.type, f"{parameter.name}.{field.name}"),
        }
        for field in sorted(block.fields, key=lambda field: field.binding.offset)
    ]
    return {"name": parameter.name, "offset": 0, "size": sizes[0], "members": members}


def _leaves(variable: Variable, kind: str, start: int = 0) -> Iterator[tuple[int | None, Variable]]:
    """Yields the location, or None, and the variable for each part of `variable` that is no struct.

    `kind` is `varyingInput` or `varyingOutput`, and `start` the location of the enclosing struct.
    """
    binding = variable.bound_as(kind)
    if variable.type.kind != "struct":
        yield start + binding.index if binding else None, variable
    for field in variable.type.fields:
        yield from _leaves(field, kind, start + (binding.index if binding else 0))


def _interface(variables: list[Variable], kind: str) -> tuple[list[object], list[object]]:
    """Returns two of the manifest's lists for an entry point's inputs or outputs: by location, and built-ins.

    `kind` is `varyingInput` or `varyingOutput`. Raises ShaderError for a variable that fits neither list.
    """
    located, builtins = [], []
    for location, leaf in (pair for variable in variables for pair in _leaves(variable, kind)):
        if location is not None:
            located.append((location, _type_name(leaf.type, leaf.name)))
        elif leaf.semantic_name.startswith("SV_"):
            builtins.append((leaf.semantic_name, _type_name(leaf.type, leaf.name)))
        else:
            raise _unsupported(leaf.name, "entry point parameter without a location or a system value")
    return (
        [{"location": location, "type": name} for location, name in sorted(located)],
        [
            {"semantic": semantic, "type": name}
            for semantic, name in sorted(builtins, key=lambda pair: pair[0])
        ],
    )


def _decorated_push_blocks(declarations: Declarations) -> Iterator[dict[str, object]]:
    """Yields each push constant block as the module's decorations describe it, for `spirv_push_constants`."""
    for variable in declarations.module.globals:
        if variable.op == Op.Variable and variable.words[2] == StorageClass.PushConstant:
            block, *members = declarations.operand(declarations.operand(variable, 0), 2).words
            yield {"members": [_decorated_member(declarations, block, n) for n in range(len(members))]}


def _decorated_member(declarations: Declarations, block: int, member: int) -> dict[str, object]:
    """Returns the offset, matrix order and matrix stride that a module gives one member of a struct.

    `block` is the struct type's id, and `member` the member's index. What the module does not state is left
    out.
    """
    decorations = declarations.decorations((block, member))
    described = {
        "member": member,
        "offset": declarations.number((block, member), Decoration.Offset),
        "matrix_layout": next((name for order, name in _ORDERS.items() if order in decorations), None),
        "matrix_stride": declarations.number((block, member), Decoration.MatrixStride),
    }
    kind = declarations.operand(declarations.declared[block], 1 + member)
    if (name := declarations.name(kind.words[0])).startswith("_MatrixStorage_"):
        # Slang before 2026 stores the same bytes as an array of vectors, in a struct that names the order.
        described["matrix_layout"] = "row-major" if "_ColMajor" in name else "column-major"
        described["matrix_stride"] = declarations.number(kind.words[1], Decoration.ArrayStride)
    return {key: value for key, value in described.items() if value is not None}
