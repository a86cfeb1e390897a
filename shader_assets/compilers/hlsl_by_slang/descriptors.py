"""Gives a module's buffers and images the bindings, layouts and formats that DXC gives them."""

from collections.abc import Mapping

from msgspec import structs

from shader_assets.compilers.hlsl_by_slang.arguments import UNKNOWN_FORMATS
from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal, Variable
from shader_assets.compilers.hlsl_by_slang.names import Names, block_name
from shader_assets.compilers.hlsl_by_slang.packing import RULES, Packer
from shader_assets.compilers.hlsl_by_slang.resources import Resource
from shader_assets.compilers.hlsl_by_slang.retype import retype, with_element
from shader_assets.compilers.unit import CompileOptions
from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Dim, Op, StorageClass

_HOST_STORAGE = (
    StorageClass.UniformConstant,
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.PushConstant,
    StorageClass.ShaderRecordBufferKHR,
)
"""The storage classes of the variables that the host supplies."""
_ENTRY_UNIFORMS = "entryPointParams"
_TEXTURE_BUFFERS = ("tbuffer", "TextureBuffer")
_FORMATS = {name.lower(): name for name in grammar.values_of("ImageFormat")} | {"r11g11b10f": "R11fG11fB10f"}
_CHANNELS = {(): "r", (1,): "r", (2,): "rg", (4,): "rgba"}
_COMPONENTS = {"float": "32f", "float32_t": "32f", "int": "32i", "int32_t": "32i", "int64_t": "64i"}
_COMPONENTS |= {"uint": "32ui", "uint32_t": "32ui", "dword": "32ui", "uint64_t": "64ui"}
_MINIMUM_PRECISION = {"half": "16f", "min16float": "16f", "min10float": "16f", "min16int": "16i"}
_MINIMUM_PRECISION |= {"min12int": "16i", "min16uint": "16ui"}


def fix_descriptors(
    editor: Editor, found: Declarations, resources: Mapping[str, Resource], options: CompileOptions
) -> Names:
    """Gives each buffer and image in Slang's module the set, binding, layout and format that DXC gives it.

    Returns DXC's names for them and their types. `found` is what the source declares, and `resources` has the
    bindings by variable name. Raises Refusal for a variable that matches no declaration.
    """
    packer = Packer(editor, found, options.hlsl.matrices.replace("-", "_"))
    variables: dict[int, Resource] = {}
    for variable in editor.variables(*_HOST_STORAGE):
        name = editor.names.get(variable.words[1], "")
        if name in resources:
            variables[variable.words[1]] = resources[name]
        elif name == _ENTRY_UNIFORMS:  # DXC has no such parameters, so Slang's push constants stand.
            packer.keep(editor.pointee(variable.words[0]).words[0])
        else:
            raise Refusal(f"the resource `{name}`")
    _pack_pointer_targets(editor, found, packer, options)
    types = {}
    for target, resource in variables.items():
        resource.bind(editor, target)
        if not resource.is_counter:
            types[target] = _pointer_type(editor, packer, target, resource, options)
    retype(editor, types)
    return packer.names | {target: resource.dxcs_name for target, resource in variables.items()}


def _pointer_type(
    editor: Editor, packer: Packer, target: int, resource: Resource, options: CompileOptions
) -> int:
    """Returns the id of the pointer type that the resource variable `target` is to have.

    An image gets DXC's format, a buffer DXC's offsets, and a `tbuffer` becomes a read-only storage buffer. If
    nothing changes, the result is the variable's present type.
    """
    pointer, _, storage = editor.definitions[target].words[:3]
    old, variable = editor.element(pointer), resource.variable
    new = old.words[0]
    if old.op == Op.TypeImage and old.words[2] != Dim.SubpassData:
        image_format = editor.require("ImageFormat", _image_format(variable, old.words[2:], options))
        new = editor.type(Op.TypeImage, *old.words[1:7], image_format)
    elif old.op == Op.TypeStruct:
        constants, textures, others = RULES[options.hlsl_packing]
        is_texture_buffer = variable.type.name in _TEXTURE_BUFFERS
        is_constant = variable.type.name in ("cbuffer", "ConstantBuffer") and resource.binding is not None
        contents = variable.type.element or variable.type
        contents = structs.replace(contents, order=contents.order or variable.type.order)
        rule = textures if is_texture_buffer else constants if is_constant else others
        if is_texture_buffer:
            editor.decorate(target, Decoration.NonWritable)
            storage = StorageClass.StorageBuffer if editor.module.version >= (1, 3) else storage
        # Before SPIR-V 1.3 a storage buffer is a BufferBlock in the storage class Uniform.
        is_old_storage = storage == StorageClass.Uniform and not is_constant
        block = Decoration.BufferBlock if is_old_storage else Decoration.Block
        name = block_name(variable)
        new = packer.pack_struct(new, structs.replace(variable, type=contents), rule, name, block)
    whole = with_element(editor, editor.pointee(pointer).words[0], new)
    is_same = editor.definitions[pointer].words[1:] == [storage, whole]
    return pointer if is_same else editor.type(Op.TypePointer, storage, whole)


def _image_format(variable: Variable, image: list[int], options: CompileOptions) -> str:
    """Returns the name of the SPIR-V image format that DXC gives a texture or buffer, such as `Rgba32f`.

    That is the one in `vk::image_format`, or else for storage images and texel buffers the one that the
    element type implies, or else `Unknown`. `image` has OpTypeImage's operands from the dimension on.
    """
    if attribute := variable.attributes.get("vk::image_format"):
        if attribute.text not in _FORMATS:
            raise Refusal(f"the image format `{attribute.text}`", attribute.position)
        return _FORMATS[attribute.text]
    is_sampled = image[0] != Dim.Buffer and image[4] != 2
    if is_sampled or UNKNOWN_FORMATS in options.compiler_args.dxc_for_spirv:
        return "Unknown"
    element = variable.type.element
    name, shape = (element.name, element.shape) if element else ("float", (4,))
    components = _COMPONENTS if options.hlsl.types_16bit else _COMPONENTS | _MINIMUM_PRECISION
    return _FORMATS.get(f"{_CHANNELS.get(shape)}{components.get(name)}", "Unknown")


def _pack_pointer_targets(
    editor: Editor, found: Declarations, packer: Packer, options: CompileOptions
) -> None:
    """Gives DXC's offsets to the structs that buffer device addresses point to.

    They have no variable to retype, so they are changed in place. Raises Refusal if one would need a copy.
    """
    *_, rule = RULES[options.hlsl_packing]
    for pointer in list(editor.module.globals):
        if pointer.op == Op.TypePointer and pointer.words[1] == StorageClass.PhysicalStorageBuffer:
            pointee = editor.definitions[pointer.words[2]]
            name = editor.names.get(pointee.words[0], "").rpartition("_")[0]
            if (declared := found.types.get(name)) and declared.record and declared.record.members:
                variable = Variable(name, declared.record.members[0].position, declared)
                if packer.pack_struct(pointee.words[0], variable, rule) != pointee.words[0]:
                    raise Refusal(f"the layout of `{name}` behind a pointer", variable.position)
