"""Reads and merges `variants`, `entry_variants` and `exclude_variants`.

`targets`, `defines` and `optimize` are here too, since a named variant can set them for itself.
A `Form` is a reader with its JSON Schema; see `forms.py`.
"""

import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import structs

from shader_assets import limits
from shader_assets.base import suggestions
from shader_assets.base.subsets import UNNAMED
from shader_assets.errors import ConfigError, ShaderError
from shader_assets.project import forms
from shader_assets.project.forms import TEXT, Form, Setting, array, by_name, either, list_of, table_shape
from shader_assets.project.model import Shader
from shader_assets.project.node import Node
from shader_assets.project.variants import UNDEFINED, Axes, Pairs, Variant, Variants, spelled_value
from shader_assets.source.characters import as_it_looks, first_odd
from shader_assets.spirv import target
from shader_assets.toolchain import install, opt_flags

T = TypeVar("T")
_FILE_NAME_PART = re.compile(r"[\w.+-]+", re.ASCII)
Exclusions = Sequence[tuple[Axes, Node]]
"""The items of `exclude_variants`, each with its place in shaders.toml."""

TARGETS = Form(
    lambda node: (
        node.choices(target.TARGETS) or node.refuse(f"list at least one of {', '.join(target.TARGETS)}")
    ),
    forms.choices(target.TARGETS).shape,
    name="targets",
)


def _macro_value(node: Node) -> str:
    """Returns the text that a macro is defined as, or `UNDEFINED`. `true` and `false` give 1 and 0."""
    if node.value is None or node.value == {"defined": False}:
        return UNDEFINED
    if isinstance(node.value, dict):
        node.expected("text, a number, true, false, or { defined = false }")
    if isinstance(node.value, bool):
        return str(int(node.value))
    if isinstance(node.value, int | float) or node.value == "":
        return str(node.value)
    text = as_it_looks(node.text().encode()).decode()
    # Either would carry on into the next define.
    if text.endswith("\\") or text.count("/*") > text.count("*/"):
        node.refuse("a define cannot end in a backslash or inside a comment")
    return text


_DEFINED = Setting[bool](
    Form(Node.flag, {"const": False}),
    help="With false, the macro is left undefined.",
    required="it needs `defined`",
)
MACRO_VALUE = Form(
    _macro_value,
    either({"type": ["string", "number", "boolean"]}, table_shape({"defined": _DEFINED})),
    name="macro_value",
)


def _defines(node: Node) -> Pairs:
    """Returns the name and value of each macro in a table, sorted by name."""
    return tuple(sorted((name, _macro_value(value)) for name, value in node.by_identifier("a define")))


def _merge_pairs(far: Iterable[tuple[str, T]], near: Iterable[tuple[str, T]]) -> tuple[tuple[str, T], ...]:
    """Returns the (name, value) pairs of both, sorted by name. For a name in both, `near` wins."""
    return tuple(sorted((dict(far) | dict(near)).items()))


DEFINES = Form(_defines, by_name(MACRO_VALUE), merge=_merge_pairs)


def _optimize(node: Node) -> tuple[str, ...]:
    """Returns the spirv-opt flags that `optimize` asks for, as a preset's name or as a list."""
    if isinstance(node.value, str) and node.value.strip().lower() in opt_flags.PRESETS:
        return opt_flags.PRESETS[node.value.strip().lower()]
    if not isinstance(node.value, list):
        node.expected(f"one of {', '.join(opt_flags.PRESETS)}, or a list of spirv-opt flags")
    known = (*opt_flags.PASSES, *opt_flags.OPTIONS)
    for item in node.items():
        # Another version of SPIRV-Tools may have other passes.
        if (flag := item.text().partition("=")[0]) not in known and not os.environ.get(install.OWN_TOOLCHAIN):
            item.expected(
                "a flag of spirv-opt", suggestions.hint(flag, known, "`spirv-opt --help` lists them")
            )
    return tuple(item.text() for item in node.items())


OPTIMIZE = Form(
    _optimize, either(forms.choice(opt_flags.PRESETS), array(TEXT)), spell=lambda flags: flags or "none"
)


def _file_name_part(node: Node, text: str) -> str:
    """Returns `text`, a variant's name or an axis's value, and refuses it if a file name cannot hold it."""
    if not _FILE_NAME_PART.fullmatch(spelled_value(text)):
        rule = "so it may hold only letters, digits and _ . + -"
        node.refuse(f"{text!r} becomes part of a file name, {rule}{first_odd(text, 'it')}")
    return text


def _refuse_equal_names(node: Node, names: Sequence[str]) -> None:
    """Refuses the first item of a list whose name, given in `names`, repeats another in any letter case."""
    seen: set[str] = set()
    for name, item in zip(map(spelled_value, names), node.items(), strict=True):
        if name.lower() in seen:
            item.refuse("two variants would get the same file name")
        seen.add(name.lower())


def _axes(node: Node) -> Axes:
    """Returns each macro of a table such as `{ FOG = [0, 1] }` with its values, sorted by name."""
    found = []
    for name, axis in node.by_identifier("an axis"):
        values = tuple(_file_name_part(item, _macro_value(item)) for item in axis.items())
        _refuse_equal_names(axis, values)
        found.append((name, values or axis.refuse("an axis needs at least one value")))
    return tuple(sorted(found))


_AXES = by_name(list_of(MACRO_VALUE))
EXCLUSIONS = list_of(Form(lambda node: (_axes(node), node), _AXES), merge=operator.add)


class _VariantTable(forms.Table):
    """An item in a list of named variants."""

    name = Setting[str](
        Form(lambda node: "" if node.value == "" else _file_name_part(node, node.text()), TEXT.shape),
        required="a variant in a list needs a `name`",
    )
    """The name of a variant in a list. It becomes part of file names, so it may hold only letters, digits,
    `_`, `.`, `+` and `-`. An empty name adds nothing to them."""
    defines = Setting[Pairs](DEFINES, {})
    """Macros for this variant, which win over the shader's `defines`."""
    target = Setting[tuple[str, ...] | None](TARGETS)
    """Another name for `targets`."""
    targets = Setting[tuple[str, ...] | None](TARGETS)
    """The targets to build this variant for, in place of the shader's `targets`."""
    optimize = Setting[tuple[str, ...] | None](OPTIMIZE)
    """How to optimise this variant, in place of the shader's `optimize`."""


def in_place_or_file(node: Node) -> Node:
    """Returns `node`, or if it is a string, the content of the JSON or TOML file at that path."""
    if not isinstance(node.value, str):
        return node
    try:
        data = node.read_file(path := node.path())
    except ShaderError as error:
        raise ConfigError(error.diagnostics) from None
    return node.refuse(f"there is no file {path}") if data is None else Node.parse(data, path)


def _variants(node: Node) -> Variants:
    """Returns the variants that a table of axes or a list gives, or a JSON or TOML file named by its path."""
    node = in_place_or_file(node)
    if not isinstance(node.value, list):
        return Variants(axes=_axes(node))
    named = tuple(
        Variant(table.name, table.defines, True, table.targets or table.target, table.optimize)
        for table in map(_VariantTable, node.items())
    )
    _refuse_equal_names(node, [variant.name or "" for variant in named])
    return Variants(named=named)


def _merge_variants(far: Variants, near: Variants) -> Variants:
    """Returns two tables' variants merged: axes with axes, and a list with a list, by name.

    Where axes meet a list, the nearer replaces the other.
    """
    if near.named:
        return Variants(named=tuple({variant.name: variant for variant in far.named + near.named}.values()))
    return Variants(axes=_merge_pairs(far.axes, near.axes)) if near.axes else near


def _distinct(merged: Variants, node: Node) -> Variants:
    """Returns merged variants, and refuses them if one has the name that stands for the empty one."""
    if {"", UNNAMED} <= {variant.name for variant in merged.named}:
        node.refuse(f"generated code calls the variant with the empty name `{UNNAMED}`; rename the other one")
    return merged


VARIANTS = Form(
    _variants, either(_AXES, array(_VariantTable.shape()), TEXT), _merge_variants, _distinct, name="variants"
)
ENTRY_VARIANTS = Form(
    lambda table: tuple((entry, _variants(node), node) for entry, node in table.table().items()),
    by_name(VARIANTS),
    merge=operator.add,
)
"""The setting reads as (entry point, variants, node) triples. `combined` merges those of one entry point."""


def _usage(node: Node) -> object:
    """Returns the `Usage` that `only_variants` gives. Only projects with that setting import its code."""
    from shader_assets.project.variant_usage import Usage

    return Usage(node)


_USED = forms.one_or_more(either(_AXES, TEXT))
ONLY_VARIANTS = Form(
    _usage,
    either(_USED, by_name(_USED), {"const": False}),
    finish=lambda _usage, _node: None,
    name="only_variants",
)
"""The loader applies this setting to each shader's `Variants`, so nothing of it stays in the field."""


def refuse_too_many(shader: Shader, layers: Sequence[Mapping[str, Node]]) -> None:
    """Raises ConfigError if a shader has too many variants to build. `layers` have its settings' nodes."""
    for entry, _ in shader.entries:
        if (count := shader.variants_of(entry).count) > limits.VARIANTS:
            own = [
                nodes["entry_variants"].table().get(entry or "")
                for nodes in layers
                if "entry_variants" in nodes
            ]
            *_, node = filter(None, [*(nodes.get("variants") for nodes in layers), *own])
            node.refuse(
                f"{count} variants of one shader are more than the limit of {limits.VARIANTS}; "
                f"list those that {shader.path} needs in `only_variants`"
            )


def combined(merged: Mapping[str, Any], room: int) -> dict[str, Any]:
    """Returns the final `variants`, `entry_variants` and `exclude_variants`, which depend on each other.

    `merged` has each build setting's merged value. An entry point's variants are merged over the shader's.
    `room` is the longest that a module's file name may be, without its suffix.
    """
    shared, exclusions = merged.get("variants", Variants()), merged.get("exclude_variants", ())
    own: dict[str, Variants] = {}
    for entry, near, node in merged.get("entry_variants", ()):
        own[entry] = _distinct(_merge_variants(own.get(entry, shared), near), node)
    _refuse_unmatched(exclusions, [shared, *own.values()])
    shared = _with_exclusions(shared, exclusions, room)
    by_entry = ((entry, _with_exclusions(found, exclusions, room)) for entry, found in own.items())
    excluded = tuple(rule for rule, _ in exclusions)
    return {"variants": shared, "entry_variants": tuple(by_entry), "exclude_variants": excluded}


def _refuse_unmatched(exclusions: Exclusions, among: Sequence[Variants]) -> None:
    """Refuses an item of `exclude_variants` that names an axis, or only values, that none of `among` has.

    A shader with no axes at all is not checked.
    """
    known: dict[str, dict[str, None]] = {}
    for name, values in (axis for variants in among for axis in variants.axes):
        known.setdefault(name, {}).update(dict.fromkeys(values))

    def spelled(name: str, values: Iterable[str]) -> str:
        """Returns an axis as the message shows it: `FOG = 0, 1`."""
        return f"{name} = {', '.join(map(spelled_value, values))}"

    for rule, item in exclusions if known else ():
        for name, values in rule:
            if known.get(name, {}).keys().isdisjoint(values):
                axes = "; ".join(spelled(*axis) for axis in known.items())
                item.refuse(f"no variant has {spelled(name, values)}; the axes are {axes}")


def _with_exclusions(found: Variants, exclusions: Exclusions, room: int) -> Variants:
    """Returns the variants `found` with their `excluded` and `room` fields filled in, if they have axes.

    Raises ConfigError if the exclusions leave none.
    """
    if found.axes:
        found = structs.replace(found, excluded=tuple(rule for rule, _ in exclusions), room=room)
    if found.excluded and found.count <= limits.VARIANTS and next(iter(found), None) is None:
        exclusions[-1][1].refuse("every variant is excluded")
    return found
