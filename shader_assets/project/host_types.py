"""The `host_types` setting: the host's own types that generated structs use for vectors and matrices."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from shader_assets.project import forms
from shader_assets.project.forms import POSITIVE, TEXT, Form, Setting, choice, either, list_of, table_of
from shader_assets.project.model import HostType, HostTypes
from shader_assets.project.node import Node
from shader_assets.spirv.type_names import parse_type

_PREFIXES = {"": "float32", "d": "float64", "i": "int32", "u": "uint32"}
_SIZED_PREFIXES = {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 64)}
_SIDES = (2, 3, 4)


def _vectors(prefixes: dict[str, str]) -> dict[str, str]:
    """Returns the layout's spelling of each vector by its GLSL name, given each name prefix's scalar type.

    `{"i": "int32"}` gives `{"ivec2": "int32x2", ...}`.
    """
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
"""Each vector and matrix as a layout spells it, by its name in GLSL: `vec3` is `float32x3`."""


def _plain(key: str, name: str) -> HostType:
    """Returns a host type called `name` for the GLSL type `key`, unpadded and aligned as its scalar."""
    shape = parse_type(_SHAPES[key])
    return HostType(_SHAPES[key], name, shape.columns * shape.rows * shape.bits // 8, shape.bits // 8)


def _glam(key: str) -> HostType:
    """Returns the Rust library glam's type for the GLSL type `key`: `ivec2` gives `glam::IVec2`."""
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


def _type_name(node: Node, language: str) -> str:
    """Returns the checked name of a C++ or Rust type, without a leading `::`."""
    name = node.text().removeprefix("::")
    if not _TYPE_NAME.fullmatch(name):
        node.expected('a type\'s name, such as "math::Vec3" or "math::Vector<float, 3>"')
    first, separator, _ = name.partition("<")[0].partition("::")
    if language == "rust" and (not separator or first in ("self", "super")):
        node.expected('a path that starts with a crate or with `crate`, such as "crate::math::Vec3"')
    return name


def _include(node: Node) -> str:
    """Returns a C++ header's name as `#include` takes it, in quotes or angle brackets."""
    text = node.text()
    in_brackets = text.startswith("<") and text.endswith(">")
    if not _HEADER.fullmatch(text[1:-1] if in_brackets else text):
        node.expected('a header\'s name, such as "engine/math.h" or "<engine/math.h>"')
    return text if in_brackets else f'"{text}"'


class _TypeTable(forms.Table):
    """The long form of a host type, for one that is padded or aligned."""

    name = Setting[str](TEXT, required="a type needs a `name`")
    """The full name of the type, such as `"engine::Vec4"` or `"crate::math::Vec4"`."""
    size = Setting[int | None](POSITIVE)
    """The type's size in bytes. By default it is that of its scalars, with no padding."""
    align = Setting[int | None](POSITIVE)
    """The type's alignment in bytes, a power of two. By default it is that of one scalar."""


_TYPE_NODES = Form(Node.items, forms.one_or_more(either(TEXT, _TypeTable.shape())), name="host_type")
"""The types under a key such as `vec3`. It reads as their nodes, which `_type` takes with the key."""


def _type(node: Node, key: str, language: str) -> HostType:
    """Returns the host type that a name or a table gives for the GLSL type `key`, such as `vec3`."""
    table = _TypeTable(node).nodes if isinstance(node.value, dict) else {"name": node}
    plain = _plain(key, _type_name(table["name"], language))
    size = table["size"].count(plain.size) if "size" in table else plain.size
    alignment = table["align"].count(1) if "align" in table else plain.alignment
    if alignment & (alignment - 1) or size % alignment:
        node.refuse(
            f"`align` must be a power of two that divides the size, {size}; a padded type needs `size`"
        )
    return HostType(plain.shape, plain.name, size, alignment)


def _language_form(language: str, **further: Setting[Any]) -> Form:
    """Returns the form of `host_types.cpp` or `host_types.rust`: a preset's name, or a table of types.

    It reads as `HostTypes`. `further` has the settings that only this language's table has.
    """
    presets = _PRESETS[language]
    help = "The library whose types to start from. The other keys of this table replace its types."
    settings = {"preset": Setting[str](choice(presets), "none", help=help), **further}
    help = "Your type for this GLSL type. Give its name, a table if it is padded or aligned, or a list of"
    help += " types that differ in size."
    table_form = table_of(settings | dict.fromkeys(_SHAPES, Setting(_TYPE_NODES, help=help)))

    def read(node: Node) -> HostTypes:
        """Returns a preset's types, with those that a table gives in place of the ones of the same shape."""
        if not isinstance(node.value, dict):
            return presets[node.choice(presets)]
        table = table_form.read(node)
        preset, includes = presets[table.pop("preset", "none")], table.pop("include", ())
        own = [(item, _type(item, key, language)) for key, items in table.items() for item in items]
        replaced = {type.shape for _, type in own}
        types = [type for type in preset.types if type.shape not in replaced]
        for item, type in own:
            _refuse_repeat(item, type, types, language)
            types.append(type)
        return HostTypes(tuple(types), tuple(dict.fromkeys([*includes, *preset.includes])))

    return Form(read, either(choice(presets), table_form))


def _refuse_repeat(node: Node, type: HostType, others: Iterable[HostType], language: str) -> None:
    """Refuses a type that has the shape and size of one of `others`, or in Rust the name of one."""
    for other in others:
        if (other.shape, other.size) == (type.shape, type.size):
            node.refuse(f"{other.name} has the same size, so {type.name} would never be used")
        if language == "rust" and other.name == type.name:
            node.refuse(f"{type.name} can stand for only one type, since its bytes are written in one way")


_INCLUDE = Setting[Any](
    list_of(Form(_include, TEXT.shape)), help='The headers that declare your types, such as "engine/math.h".'
)
_BY_LANGUAGE = table_of(
    {
        "cpp": Setting(
            _language_form("cpp", include=_INCLUDE), help="The types for C++: a preset, or a table."
        ),
        "rust": Setting(_language_form("rust"), help="The types for Rust: a preset, or a table."),
    }
)
_LIBRARIES = {"glm": "cpp", "glam": "rust"}


def _host_types(node: Node) -> Any:
    """Returns the `HostTypes` of each language that the setting mentions, under `cpp` or `rust`."""
    if isinstance(node.value, dict):
        return _BY_LANGUAGE.read(node)
    return {_LIBRARIES[name]: _PRESETS[_LIBRARIES[name]][name] for name in node.choices(_LIBRARIES)}


HOST_TYPES = Form(_host_types, either(forms.choices(_LIBRARIES), _BY_LANGUAGE), name="host_types")
