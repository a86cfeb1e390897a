"""The forms of the build settings whose type alone does not say how they are spelled.

A `Form` is a reader with its JSON Schema; see `forms.py`. Those of defines and variants are in
`variant_settings.py`.
"""

import operator
import os
import re
from typing import TYPE_CHECKING, Any

from msgspec import structs

from shader_assets import kinds
from shader_assets.base import paths
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import CompilerArguments
from shader_assets.errors import ConfigError
from shader_assets.project import copies, forms
from shader_assets.project.forms import TEXT, Form, Setting, Shape, by_name, choice, either, list_of
from shader_assets.project.model import NamedGpu
from shader_assets.project.node import Node
from shader_assets.spirv.target import SPIRV_TARGETS, STAGES, stage_named

if TYPE_CHECKING:
    from shader_assets.edits.spec import Edit

LANGUAGE = choice([name for name, language in LANGUAGES.items() if not language.prebuilt])
TARGET = choice(SPIRV_TARGETS)
SHADER_FORMATS = forms.formats(
    [name for name, kind in kinds.FORMATS.items() if kind.scope == "shader"],
    'give these shaders `targets` without "d3d12", as in targets = ["vulkan1.3"]',
)
ADDED_TEXTS = list_of(TEXT, merge=operator.add)
STAGE = Form(
    lambda node: stage_named(node.text()) or node.choice(STAGES),
    {"enum": list(dict.fromkeys([*STAGES, *(stage.extension for stage in STAGES.values())]))},
    name="stage",
)


def _include_folder(node: Node) -> str:
    """Returns an include folder relative to the project, so that debug information has no absolute path.

    One on another drive stays absolute.
    """
    folder = os.path.expanduser(node.path())
    return paths.from_folder(folder, node.root) if os.path.isabs(folder) else folder


INCLUDE = list_of(Form(_include_folder, TEXT.shape), merge=lambda far, near: tuple(dict.fromkeys(near + far)))


def _debug(node: Node) -> bool | str:
    """Returns the value of `debug`: true, false or `source`."""
    if isinstance(node.value, str) and node.value.strip().lower() == "source":
        return "source"
    return node.value if isinstance(node.value, bool) else node.expected('true, false or "source"')


DEBUG = Form(_debug, {"enum": [False, True, "source"]})


def _entries(node: Node) -> tuple[tuple[str, str | None], ...]:
    """Returns the name and stage of each listed entry point. A list gives no stages, and a table does."""
    if isinstance(node.value, dict):
        return tuple((name, STAGE.read(stage)) for name, stage in node.by_identifier("an entry point"))
    return tuple(dict.fromkeys((item.identifier(), None) for item in node.items()))


ENTRIES = Form(_entries, either(list_of(TEXT), by_name(STAGE)))


def _copy_to(node: Node) -> str | None:
    """Returns the checked path pattern of `copy_to` or `header_to`, or None for `false`."""
    if node.value is False:
        return None
    if problem := copies.problem(pattern := node.text().replace("\\", "/")):
        node.refuse(problem)
    return pattern


COPY_TO = Form(_copy_to, either(TEXT, {"const": False}))


def _header_variable(node: Node) -> str:
    """Returns the checked pattern of `header_variable`."""
    if problem := copies.variable_problem(node.text()):
        node.refuse(problem)
    return node.text()


HEADER_VARIABLE = Form(_header_variable, TEXT.shape)


def _symbols_to(node: Node) -> str | None:
    """Returns the folder of `symbols_to`, or None for `false`."""
    if node.value is False:
        return None
    if not isinstance(node.value, str) or not node.value.strip() or "\0" in node.value:
        node.expected("a folder, or false")
    return node.path()


SYMBOLS_TO = Form(_symbols_to, either(TEXT, {"const": False}))


def _gpus(node: Node) -> tuple[NamedGpu, ...]:
    """Returns the GPUs that `gpus` lists, in lower case and without repeats."""
    named = {item.text().lower(): item for item in node.items()}
    for name, item in named.items():
        if not re.fullmatch(r"[a-z0-9_]+", name):
            item.expected("`device`, or a chip's name, such as navi21, tigerlake or adreno750")
    return tuple(NamedGpu(name, item.diagnostic("").line) for name, item in named.items())


GPUS = Form(
    _gpus, forms.one_or_more({"type": "string", "examples": ["navi21", "tigerlake", "adreno750", "device"]})
)

_ARGUMENT_LISTS = forms.form_of(CompilerArguments)


def _compiler_arguments(node: Node) -> Any:
    """Returns the lists of `compiler_args` by compiler, and refuses any argument that the build sets."""
    from shader_assets.compilers.reserved import refusals

    lists = _ARGUMENT_LISTS.read(node)
    for name, words in node.table().items():
        for index, problem in refusals(name, [item.text() for item in words.items()]):
            words.items()[index].refuse(problem)
    return lists


COMPILER_ARGUMENTS = structs.replace(_ARGUMENT_LISTS, read=_compiler_arguments)


def _edit(node: Node) -> "Edit":
    """Returns one item of `edits`: a pass with its checked parameters."""
    from shader_assets.edits.spec import parse

    try:
        return parse(node.value)
    except ConfigError as error:
        node.refuse(error.diagnostics[0].text)


def _edit_shape() -> Shape:
    """Returns the schema of one item of `edits`: a pass's name, or a table with `pass` and its parameters."""
    from shader_assets.edits.parameters import PASSES

    own = {"type": "string", "pattern": "^[^:]+:[^:]+$"}
    own["description"] = "A Python function in the project, as `module:function`. It gets the other keys."
    shapes: list[Shape] = [own, {"type": "object", "properties": {"pass": own}, "required": ["pass"]}]
    for name, parameters in PASSES.items():
        summary, settings = " ".join((parameters.__doc__ or "").split()), forms.fields_of(parameters)
        if not any(setting.required for setting in settings.values()):
            shapes.append({"const": name, "description": summary})
        key = Setting[str](choice([name]), help=summary, required="an edit needs `pass`")
        shapes.append(forms.table_shape({"pass": key, **settings}))
    return either(*shapes)


EDITS = list_of(Form(_edit, _edit_shape, name="edit"))
