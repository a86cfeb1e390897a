"""Joins a texture and a sampler with `vk::combinedImageSampler` in one variable, as DXC does."""

from collections.abc import Mapping

from shader_assets.compilers.hlsl_by_slang.resources import Resource
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.module import Instruction


def combine_samplers(editor: Editor, resources: Mapping[str, Resource]) -> None:
    """Makes each such texture that the code uses a sampled image. Its sampler is then no longer used.

    Run it after the variables have their bindings.
    """
    marked = {
        name for name, found in resources.items() if "vk::combinedimagesampler" in found.variable.attributes
    }
    textures = {
        variable.words[1]: variable
        for variable in editor.variables(StorageClass.UniformConstant)
        if editor.names.get(variable.words[1]) in marked
        and editor.pointee(variable.words[0]).op == Op.TypeImage
    }
    combined: dict[int, tuple[int, int]] = {}  # For each loaded image: its variable, and the sampled image.
    for function in editor.module.functions if textures else ():
        code: list[Instruction] = []
        for instruction in function.instructions:
            op, words = instruction.op, instruction.words
            if op == Op.Load and (variable := textures.get(words[2])):
                kind = editor.type(Op.TypeSampledImage, words[0])
                variable.words[0] = editor.type(Op.TypePointer, StorageClass.UniformConstant, kind)
                combined[words[1]] = words[2], editor.emit(code, Op.Load, kind, words[2])
                instruction.op, words[2:] = Op.Image, [combined[words[1]][1]]
            elif op == Op.SampledImage and words[2] in combined:
                texture, sampled_image = combined[words[2]]
                sampler = editor.definitions[words[3]]
                if sampler.op == Op.Load and editor.slot(sampler.words[2]) == editor.slot(texture):
                    instruction.op, words[2:] = Op.CopyObject, [sampled_image]
            code.append(instruction)
        function.instructions[:] = code
