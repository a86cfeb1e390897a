"""Gives a module's entry point, variables and structs the names that DXC gives them.

Manifests, host code, translations and a project's own passes all go by those names.
"""

from collections.abc import Mapping

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Type, Variable
from shader_assets.layout.facts import source_name, source_path
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, encode_string

Names = dict[int | tuple[int, int], str]
"""New debug names, by id, or by a struct's id and a member's index. An empty one means no name."""

_SCALARS = {"dword": "uint", "int32_t": "int", "uint32_t": "uint", "int64_t": "int64", "uint64_t": "uint64"}
_SCALARS |= {"int16_t": "short", "uint16_t": "ushort"}
_SCALARS |= {"float16_t": "half", "float32_t": "float", "float64_t": "double"}


def struct_name(declared: Type) -> str:
    """Returns DXC's name for a struct, which has no namespace. A struct without a name gives nothing."""
    return "" if declared.is_anonymous else declared.name.rpartition(".")[2]


def block_name(variable: Variable) -> str:
    """Returns DXC's name for the struct of a buffer, push block or shader record.

    `cbuffer Scene` gives `type.Scene`, and a `StructuredBuffer<float4>` `type.StructuredBuffer.v4float`.
    """
    kind = variable.type
    if kind.name.endswith("ByteAddressBuffer"):
        return "type.ByteAddressBuffer" if kind.name == "ByteAddressBuffer" else "type.RWByteAddressBuffer"
    if kind.element:
        return f"type.{kind.name}.{_element_name(kind.element)}"
    name = variable.name if kind.is_resource else struct_name(kind)
    if "vk::push_constant" in variable.attributes:
        return f"type.PushConstant.{name}"
    if "vk::shader_record_nv" in variable.attributes:
        return f"type.ShaderRecordBufferNV.{name}"
    if "vk::shader_record_ext" in variable.attributes:
        return f"type.ShaderRecordBufferKHR.{name}"
    return f"type.{name}"


def _element_name(element: Type) -> str:
    """Returns DXC's name for a buffer's element type: `float3x4` gives `mat3v4float`."""
    if element.lengths or element.enum:
        return ""
    if not element.is_numeric:
        return struct_name(element)
    scalar = _SCALARS.get(element.name, element.name)
    match [length for length in element.shape if length > 1]:
        case [rows, columns]:
            return f"mat{rows}v{columns}{scalar}"
        case [length]:
            return f"v{length}{scalar}"
    return scalar


def of_other_structs(editor: Editor, found: Declarations) -> Names:
    """Returns DXC's names for Slang's structs where no buffer holds them, as in a payload or a function."""
    names: Names = {}
    for struct in (i.words[0] for i in editor.module.globals if i.op == Op.TypeStruct):
        if name := editor.names.get(struct, "").removesuffix("_logical"):
            names[struct] = name if name.startswith("_MatrixStorage_") else source_name(name)
            declared = found.types.get(source_path(name))
            if declared and declared.record and any(member.is_base for member in declared.record.members):
                names[struct, 0] = ""
    return names


def rename(editor: Editor, names: Mapping[int | tuple[int, int], str]) -> None:
    """Replaces the module's debug names for these ids and members."""
    module = editor.module
    module.names[:] = [
        i for i in module.names if (i.words[0] if i.op == Op.Name else tuple(i.words[:2])) not in names
    ]
    module.names += [
        Instruction(Op.Name, [target, *encode_string(name)])
        if isinstance(target, int)
        else Instruction(Op.MemberName, [*target, *encode_string(name)])
        for target, name in names.items()
        if name
    ]
