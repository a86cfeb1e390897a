"""Refuses the keywords and declarations that Slang cannot be made to compile with DXC's meaning."""

import re

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal
from shader_assets.compilers.hlsl_by_slang.intrinsics import FUNCTIONS
from shader_assets.compilers.hlsl_by_slang.modes import ATTRIBUTE_MODES

_VK_NAMES = {
    *ATTRIBUTE_MODES,
    "binding",
    "counter_binding",
    "push_constant",
    "offset",
    "constant_id",
    "builtin",
}
_VK_NAMES |= {"input_attachment_index", "location", "index", "combinedImageSampler", "image_format"}
_VK_NAMES |= {"shader_record_ext", "shader_record_nv", "BufferPointer"}
_WORDS = {"template", "ResourceDescriptorHeap", "SamplerDescriptorHeap", "GetSamplePosition", "msad4"}
_WORDS |= {"QuadAny", "QuadAll"}
_ATTRIBUTES = re.compile(
    # DXC heeds those of the first line, and Slang does not. Slang heeds the others, and DXC does not.
    r"waveopsincludehelperlanes|clipplanes|node\w+"
    r"|(vk|gl)_\w+|gl::\w+|format|shader_record|push_constant|specializationconstant"
    r"|derivativegroup\w+|maximallyreconverges|quadderivatives|requirefullquads|flags"
)


def refuse_words(tokens: list[str]) -> None:
    """Raises Refusal for a keyword, intrinsic or `vk::` name that cannot be given DXC's meaning.

    This comes before the scan, which cannot parse all of these.
    """
    for position, token in enumerate(tokens):
        if token in _WORDS:
            raise Refusal(f"`{token}`", position)
        if tokens[position - 1] == "::" and tokens[position - 2] == "vk" and token not in _VK_NAMES:
            raise Refusal(f"`vk::{token}`", position)


def refuse_declarations(found: Declarations) -> None:
    """Raises Refusal for a declaration that cannot be given DXC's meaning.

    That is an attribute that only one compiler heeds, a global struct that holds resources, or a function
    that overloads an intrinsic.
    """
    for name, attribute in found.attributes:
        if _ATTRIBUTES.fullmatch(name):
            raise Refusal(f"the attribute `{attribute.spelling}`", attribute.position)
    for variable in found.globals:
        outer = variable.type.record if variable.type.is_resource else None
        for record in variable.type.records():
            if record is not outer and any(member.type.is_resource for member in record.members):
                raise Refusal(f"`{variable.name}`, a struct that holds resources,", variable.position)
    for name, overloads in found.functions.items():
        for function in overloads if name in FUNCTIONS else ():
            # Where both fit, DXC calls the intrinsic and Slang the function.
            if not any(parameter.type.record or parameter.type.lengths for parameter in function.parameters):
                raise Refusal(f"a function with the name of the intrinsic `{name}`", function.result.position)
