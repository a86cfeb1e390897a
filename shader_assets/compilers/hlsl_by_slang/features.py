"""Keeps a module from needing more device features than DXC's module of the same source would."""

import re
from collections.abc import Sequence

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Capability, Decoration, Dim, ImageFormat, Op, StorageClass
from shader_assets.spirv.requirements import requirements

_WITHOUT_FORMAT = {
    Capability.StorageImageReadWithoutFormat: {Op.ImageRead: 2, Op.ImageSparseRead: 2},
    Capability.StorageImageWriteWithoutFormat: {Op.ImageWrite: 0},
}
"""The instructions that may need each capability, with the index of their image operand."""
_WIDTHS = {
    "Int64": re.compile(r"u?int64_t.*|BufferPointer|Interlocked\w+64|(0x[\da-f]+|\d+)u?l+u?", re.IGNORECASE),
    "Float64": re.compile(r"(as)?double.*|float64_t.*|[\d.]+(e[-+]?\d+)?lf?", re.IGNORECASE),
}
"""For each 64-bit capability, the tokens by which a source asks for it."""


def trim_capabilities(editor: Editor) -> None:
    """Removes the capabilities that Slang declares without need, and adds those that the new types need.

    It looks at storage images without a format, extended gathers, and 16-bit types in uniform buffers.
    """
    module = editor.module
    declared = {i.words[0] for i in module.capabilities}
    unneeded = set()
    for capability, uses in _WITHOUT_FORMAT.items():
        code = (i for function in module.functions for i in function.instructions if i.op in uses)
        images = [editor.type_of(i.words[uses[i.op]]).words for i in code]
        if any(image[7] == ImageFormat.Unknown and image[2] != Dim.SubpassData for image in images):
            editor.require("Capability", grammar.name_of("Capability", capability))
        else:
            unneeded.add(capability)
    if Capability.ImageGatherExtended in declared and not _is_required(editor, "ImageGatherExtended"):
        unneeded.add(Capability.ImageGatherExtended)
    uniforms = [
        editor.element(variable.words[0]).words[0] for variable in editor.variables(StorageClass.Uniform)
    ]
    if Capability.UniformAndStorageBuffer16BitAccess in declared and not any(
        editor.decoration(block, Decoration.Block) and _has_16_bit_scalar(editor, block) for block in uniforms
    ):
        unneeded.add(Capability.UniformAndStorageBuffer16BitAccess)
        editor.require("Capability", "StorageBuffer16BitAccess")
    module.capabilities = [i for i in module.capabilities if i.words[0] not in unneeded]


def _is_required(editor: Editor, capability: str) -> bool:
    """Returns whether anything in the module calls for the capability with this name."""
    return any(capability in requirement.capabilities for requirement in requirements(editor.module))


def _has_16_bit_scalar(editor: Editor, type_id: int) -> bool:
    """Returns whether a type is a 16-bit integer or float, or contains one at any depth."""
    found = editor.definitions[type_id]
    if found.op in (Op.TypeInt, Op.TypeFloat):
        return found.words[1] == 16
    return any(_has_16_bit_scalar(editor, part) for part in set(editor.parts(type_id)))


def refuse_widths(editor: Editor, tokens: Sequence[str]) -> None:
    """Raises Refusal if the module has a 64-bit capability that none of the source's `tokens` asks for."""
    declared = {grammar.name_of("Capability", i.words[0]) for i in editor.module.capabilities}
    for name, pattern in _WIDTHS.items():
        if name in declared and not any(map(pattern.fullmatch, set(tokens))):
            raise Refusal(f"a literal or function for which Slang would need the capability {name}")
