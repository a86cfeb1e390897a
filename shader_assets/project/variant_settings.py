"""Reading and merging defines and variants, and the settings that a named variant can have."""

import math
import os
import re
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from shader_assets import limits
from shader_assets.errors import ConfigError, ShaderError
from shader_assets.project.node import Node
from shader_assets.project.variants import UNDEFINED, Axes, Pairs, Variant, Variants, shown
from shader_assets.source.text import Read
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install, opt_flags

_FILE_NAME_PART = re.compile(r"[\w.+-]+", re.ASCII)
Exclusions = Sequence[tuple[Axes, Node]]


def targets(node: Node) -> tuple[str, ...]:
    return node.choices(TARGETS) or node.refuse(f"list at least one of {', '.join(TARGETS)}")


def _define_value(node: Node) -> str:
    if node.value is None or node.value == {"defined": False}:
        return UNDEFINED
    if isinstance(node.value, dict):
        node.expected("text, a number, true, false, or { defined = false }")
    if isinstance(node.value, bool):
        return str(int(node.value))
    if isinstance(node.value, int | float) or node.value == "":
        return str(node.value)
    text = node.text()
    # Either would carry on into the next define.
    if text.endswith("\\") or text.count("/*") > text.count("*/"):
        node.refuse("a define cannot end in a backslash or inside a comment")
    return text


def defines(node: Node) -> Pairs:
    return tuple(sorted((name, _define_value(value)) for name, value in node.by_identifier("a define")))


def optimize(node: Node) -> tuple[str, ...]:
    if isinstance(node.value, str) and node.value.strip().lower() in opt_flags.PRESETS:
        return opt_flags.PRESETS[node.value.strip().lower()]
    if not isinstance(node.value, list):
        node.expected(f"one of {', '.join(opt_flags.PRESETS)}, or a list of spirv-opt flags")
    known = (*opt_flags.PASSES, *opt_flags.OPTIONS)
    for item in node.items():
        # Another version of SPIRV-Tools may have other passes.
        if item.text().partition("=")[0] not in known and not os.environ.get(install.OWN_TOOLCHAIN):
            item.expected(f"one of spirv-opt's flags {', '.join(known)}")
    return tuple(item.text() for item in node.items())


def _in_file_name(node: Node, text: str) -> str:
    if not _FILE_NAME_PART.fullmatch(shown(text)):
        node.refuse(f"{text!r} becomes part of a file name, so it may hold only letters, digits and _ . + -")
    return text


def _refuse_twins(node: Node, names: Sequence[str]) -> None:
    seen: set[str] = set()
    for name, item in zip(map(shown, names), node.items(), strict=True):
        if name.lower() in seen:
            item.refuse("two variants would get the same file name")
        seen.add(name.lower())


def axes(node: Node) -> Axes:
    found = []
    for name, axis in node.by_identifier("an axis"):
        values = tuple(_in_file_name(item, _define_value(item)) for item in axis.items())
        _refuse_twins(axis, values)
        found.append((name, values or axis.refuse("an axis needs at least one value")))
    return tuple(sorted(found))


def _named_variant(node: Node) -> Variant:
    table = node.table(["name", "defines", "target", "targets", "optimize"])
    name = table.get("name") or node.refuse("a variant in a list needs a `name`")
    listed = table.get("targets") or table.get("target")
    return Variant(
        _in_file_name(name, name.text()),
        defines(table["defines"]) if "defines" in table else (),
        named=True,
        targets=targets(listed) if listed else None,
        optimize=optimize(table["optimize"]) if "optimize" in table else None,
    )


def by_name(far: Sequence[tuple[str, Any]], near: Sequence[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    return tuple(sorted((dict(far) | dict(near)).items()))


def variants(node: Node, read: Read) -> Variants:
    if isinstance(node.value, str):
        try:
            data = read(path := node.path())
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None
        node = node.refuse(f"there is no file {path}") if data is None else Node.parse(data, path)
    if not isinstance(node.value, list):
        return Variants(axes=axes(node))
    named = tuple(map(_named_variant, node.items()))
    _refuse_twins(node, [variant.name or "" for variant in named])
    return Variants(named=named)


def merge(far: Variants, near: Variants) -> Variants:
    """Axes merge with axes, and names with names. Otherwise the nearer kind stands alone."""
    if near.named:
        return Variants(named=tuple({variant.name: variant for variant in far.named + near.named}.values()))
    return Variants(axes=by_name(far.axes, near.axes)) if near.axes else near


def refuse_idle(exclusions: Exclusions, among: Sequence[Variants]) -> None:
    known: dict[str, dict[str, None]] = {}
    for name, values in (axis for each in among for axis in each.axes):
        known.setdefault(name, {}).update(dict.fromkeys(values))
    for rule, item in exclusions if known else ():
        for name, values in rule:
            if known.get(name, {}).keys().isdisjoint(values):
                listed = "; ".join(f"{axis} = {', '.join(map(shown, each))}" for axis, each in known.items())
                item.refuse(f"no variant has {name} = {', '.join(map(shown, values))}; the axes are {listed}")


def completed(found: Variants, exclusions: Exclusions, room: int, node: Node) -> Variants:
    """`room` is for the name of a module's file, without its suffix."""
    count = len(found.named) or math.prod(len(values) for _, values in found.axes)
    if count > limits.VARIANTS:
        node.refuse(f"{count} variants of one shader are more than the limit of {limits.VARIANTS}")
    if found.axes:
        found = structs.replace(found, excluded=tuple(rule for rule, _ in exclusions), room=room)
    if found.excluded and next(iter(found), None) is None:
        exclusions[-1][1].refuse("every variant is excluded")
    return found
