"""Renames what has a name that is reserved in another language. SPIRV-Cross knows only some of those names.

Each language's `names.py` has its own list.
"""

import re

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ARRAYS
from shader_assets.spirv.module import Module, encode_string


class Reserved(Struct, frozen=True):
    """The names that are taken in one language, as regular expressions that match a whole name."""

    keywords: str
    """Nothing may have these names."""
    builtins: str
    """The functions and types that the translation may refer to, which no variable or function may hide.

    A member keeps such a name, and so does a resource, since its host may look it up.
    """
    escape: str = "_{}"
    """The format of a changed name, which is how SPIRV-Cross changes the names that it does know."""
    prefixes_members: bool = False
    """Whether a constant buffer's members start with its variable's name, which makes any name safe."""


def any_of(words: str) -> str:
    """Returns a regular expression that matches any of the space-separated patterns in `words`."""
    return "|".join(words.split())


_RESOURCES = (
    StorageClass.UniformConstant,
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.PushConstant,
)
CPP_KEYWORDS = """
    auto catch char const_cast delete dynamic_cast explicit friend mutable new operator private protected
    reinterpret_cast signed static_cast throw try typename virtual typeid register NULL
"""
"""The keywords of C++ that both HLSL and MSL reserve."""


def avoid(shader: PreparedShader, reserved: Reserved) -> PreparedShader:
    """Returns the shader with each reserved debug name escaped, as `line` becomes `_line` for HLSL."""
    module = Module.parse(shader.spirv)
    resources = {i.words[1] for i in module.globals if i.op == Op.Variable and i.words[2] in _RESOURCES}
    prefixed = _lone_blocks(module) if reserved.prefixes_members else set()
    for instruction in module.names:
        target, start = instruction.words[0], 1 if instruction.op == Op.Name else 2
        name = instruction.string(start).partition("(")[0]  # glslang adds a function's parameter types.
        if start == 2:
            is_taken = target not in prefixed and re.fullmatch(reserved.keywords, name)
        else:
            taken = reserved.keywords if target in resources else f"{reserved.keywords}|{reserved.builtins}"
            is_taken = re.fullmatch(taken, name)
        if is_taken:
            instruction.words[start:] = encode_string(reserved.escape.format(name))
    return structs.replace(shader, spirv=module.to_bytes())


def _lone_blocks(module: Module) -> set[int]:
    """Returns the ids of the struct types of the uniform and push constant blocks that are in no array."""
    blocks = {i.words[0] for i in find_decorations(module, Decoration.Block)}
    storage = (StorageClass.Uniform, StorageClass.PushConstant)
    pointees = {i.words[2] for i in module.globals if i.op == Op.TypePointer and i.words[1] in storage}
    return (blocks & pointees) - {i.words[1] for i in module.globals if i.op in ARRAYS}


def check_resources(text: str, reserved: Reserved) -> None:
    """Raises ShaderError if a resource in HLSL or MSL text hides a built-in function that is called."""
    for name in re.findall(r"(\w+)(?:\[\w*\])? (?:: register\(|\[\[(?:buffer|texture|sampler)\()", text):
        if re.fullmatch(reserved.builtins, name) and re.search(rf"(?<![.\w]){name}\(", text):
            raise ShaderError(f"the resource {name} hides a function that the translation calls; rename it")


def entry_name_error(name: str) -> ShaderError:
    """Returns the error for an entry point whose name is reserved in the other language."""
    return ShaderError(f"the name of its entry point, {name}, has another meaning there; rename it")
