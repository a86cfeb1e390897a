"""The `host_types` setting: which of the host's own types stand for vectors and matrices."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from shader_assets.project.model import HostType, HostTypes
from shader_assets.project.node import Node
from shader_assets.spirv.type_names import parse_type

_PREFIXES = {"": "float32", "d": "float64", "i": "int32", "u": "uint32"}
_SIZED_PREFIXES = {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 64)}
_SIDES = (2, 3, 4)


def _vectors(prefixes: dict[str, str]) -> dict[str, str]:
    return {f"{prefix}vec{n}": f"{scalar}x{n}" for prefix, scalar in prefixes.items() for n in _SIDES}


_SQUARE = {f"{prefix}mat{n}": f"{_PREFIXES[prefix]}x{n}x{n}" for prefix in ("", "d") for n in _SIDES}
_OBLONG = {
    f"{prefix}mat{columns}x{rows}": f"{_PREFIXES[prefix]}x{columns}x{rows}"
    for prefix in ("", "d")
    for columns in _SIDES
    for rows in _SIDES
    if columns != rows
}
_SHAPES = _vectors(_PREFIXES | _SIZED_PREFIXES) | _SQUARE | _OBLONG
"""By their names in GLSL."""


def _plain(key: str, name: str) -> HostType:
    """A type with no padding, aligned as its scalar."""
    shape = parse_type(_SHAPES[key])
    return HostType(_SHAPES[key], name, shape.columns * shape.rows * shape.bits // 8, shape.bits // 8)


def _glam(key: str) -> HostType:
    type = _plain(key, "glam::" + key.upper().replace("VEC", "Vec").replace("MAT", "Mat"))
    return replace(type, alignment=16) if key in ("vec4", "mat2", "mat4") else type


# The further types are for a mat3's columns, and an array's vec3s, that are 16 bytes apart.
_GLM = (*(_plain(key, f"glm::{key}") for key in _SHAPES), HostType("float32x3x3", "glm::mat3x4", 48, 4))
_GLAM = (
    *map(_glam, _vectors(_PREFIXES) | _SQUARE),
    HostType("float32x3x3", "glam::Mat3A", 48, 16),
    HostType("float32x3", "glam::Vec3A", 16, 16),
)
_PRESETS = {
    "cpp": {"glm": HostTypes(_GLM, ("<glm/glm.hpp>",)), "none": HostTypes()},
    "rust": {"glam": HostTypes(_GLAM), "none": HostTypes()},
}

_PATH = r"[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*"
_ARGUMENT = rf"(?:{_PATH}|\d+)"
_TYPE_NAME = re.compile(rf"{_PATH}(?:< *{_ARGUMENT}(?: *, *{_ARGUMENT})* *>)?", re.ASCII)
_HEADER = re.compile(r"/?[\w.+-]+(?:[/ ][\w.+-]+)*", re.ASCII)


def read(node: Node) -> dict[str, HostTypes]:
    """By language, `cpp` or `rust`."""
    if isinstance(node.value, dict):
        return {language: _of_language(each, language) for language, each in node.table(_PRESETS).items()}
    languages = {"glm": "cpp", "glam": "rust"}
    return {languages[name]: _PRESETS[languages[name]][name] for name in node.choices(languages)}


def _of_language(node: Node, language: str) -> HostTypes:
    presets = _PRESETS[language]
    if not isinstance(node.value, dict):
        return presets[node.choice(presets)]
    table = node.table(["preset", *(["include"] if language == "cpp" else []), *_SHAPES])
    preset = presets[table["preset"].choice(presets)] if "preset" in table else HostTypes()
    own = [
        (item, _type(item, key, language)) for key in table if key in _SHAPES for item in table[key].items()
    ]
    replaced = {type.shape for _, type in own}
    types = [type for type in preset.types if type.shape not in replaced]
    for item, type in own:
        _refuse_repeat(item, type, types, language)
        types.append(type)
    includes = map(_include, table["include"].items()) if "include" in table else ()
    return HostTypes(tuple(types), tuple(dict.fromkeys([*includes, *preset.includes])))


def _refuse_repeat(node: Node, type: HostType, others: Iterable[HostType], language: str) -> None:
    for other in others:
        if (other.shape, other.size) == (type.shape, type.size):
            node.refuse(f"{other.name} has the same size, so {type.name} would never be used")
        if language == "rust" and other.name == type.name:
            node.refuse(f"{type.name} can stand for only one type, since its bytes are written in one way")


def _type(node: Node, key: str, language: str) -> HostType:
    table = node.table(["name", "size", "align"]) if isinstance(node.value, dict) else {"name": node}
    plain = _plain(key, _type_name(table.get("name") or node.refuse("a type needs a `name`"), language))
    size = table["size"].count(plain.size) if "size" in table else plain.size
    alignment = table["align"].count(1) if "align" in table else plain.alignment
    if alignment & (alignment - 1) or size % alignment:
        node.refuse(
            f"`align` must be a power of two that divides the size, {size}; a padded type needs `size`"
        )
    return HostType(plain.shape, plain.name, size, alignment)


def _type_name(node: Node, language: str) -> str:
    name = node.text().removeprefix("::")
    if not _TYPE_NAME.fullmatch(name):
        node.expected('a type\'s name, such as "math::Vec3" or "math::Vector<float, 3>"')
    first, separator, _ = name.partition("<")[0].partition("::")
    if language == "rust" and (not separator or first in ("self", "super")):
        node.expected('a path that starts with a crate or with `crate`, such as "crate::math::Vec3"')
    return name


def _include(node: Node) -> str:
    text = node.text()
    in_brackets = text.startswith("<") and text.endswith(">")
    if not _HEADER.fullmatch(text[1:-1] if in_brackets else text):
        node.expected('a header\'s name, such as "engine/math.h" or "<engine/math.h>"')
    return text if in_brackets else f'"{text}"'
