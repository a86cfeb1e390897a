"""Holds a module to the device features that DXC's would need."""

import re
import struct
from collections.abc import Iterator, Sequence

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Capability, Decoration, Dim, ImageFormat, Op, StorageClass
from shader_assets.spirv.requirements import requirements

_WITHOUT_FORMAT = {
    Capability.StorageImageReadWithoutFormat: {Op.ImageRead: 2, Op.ImageSparseRead: 2},
    Capability.StorageImageWriteWithoutFormat: {Op.ImageWrite: 0},
}
"""The instructions that may need each, with the place of their image."""
_WIDTHS = {
    "Int64": re.compile(r"u?int64_t.*|BufferPointer|Interlocked\w+64|(0x[\da-f]+|\d+)u?l+u?", re.IGNORECASE),
    "Float64": re.compile(r"(as)?double.*|float64_t.*|[\d.]+(e[-+]?\d+)?lf?", re.IGNORECASE),
}
"""The tokens that call for each capability."""
_PLAIN_FLOAT = re.compile(r"(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?", re.IGNORECASE)


def trim_capabilities(editor: Editor) -> None:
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
    uniforms = [editor.element(each.words[0]).words[0] for each in editor.variables(StorageClass.Uniform)]
    if Capability.UniformAndStorageBuffer16BitAccess in declared and not any(
        editor.decoration(block, Decoration.Block) and _holds_16_bits(editor, block) for block in uniforms
    ):
        unneeded.add(Capability.UniformAndStorageBuffer16BitAccess)
        editor.require("Capability", "StorageBuffer16BitAccess")
    module.capabilities = [i for i in module.capabilities if i.words[0] not in unneeded]


def _is_required(editor: Editor, capability: str) -> bool:
    return any(capability in each.capabilities for each in requirements(editor.module))


def _holds_16_bits(editor: Editor, type_id: int) -> bool:
    found = editor.definitions[type_id]
    if found.op in (Op.TypeInt, Op.TypeFloat):
        return found.words[1] == 16
    return any(_holds_16_bits(editor, part) for part in set(editor.parts(type_id)))


def refuse_widths(editor: Editor, tokens: Sequence[str]) -> None:
    """DXC gives a literal without a suffix the type that its place calls for. Slang goes by its value."""
    declared = {grammar.name_of("Capability", i.words[0]) for i in editor.module.capabilities}
    for name, pattern in _WIDTHS.items():
        if name in declared and not any(map(pattern.fullmatch, set(tokens))):
            raise Refusal(f"a literal or function for which Slang would need the capability {name}")
    if "Float64" in declared and any(map(_PLAIN_FLOAT.fullmatch, set(tokens))):
        for value in _rounded_doubles(editor):
            position = next((at for at, token in enumerate(tokens) if "double" in token), None)
            raise Refusal(f"{value:.7g} as a double, unless its literals end in `L`,", position)


def _rounded_doubles(editor: Editor) -> Iterator[float]:
    """Only a rounded float has low bits set among its 23, and none among a double's next 29."""
    for each in editor.module.globals:
        if each.op == Op.Constant and len(each.words) == 4:
            kind, _, low, high = each.words
            if editor.definitions[kind].op == Op.TypeFloat and low % 2**29 == 0 and (low or high % 2**4):
                yield struct.unpack("<d", struct.pack("<2I", low, high))[0]
