"""Build settings: reading them from one table, and merging the tables that apply to a shader."""

import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shader_assets import figures, kinds, limits
from shader_assets.compilers import LANGUAGES
from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import ConfigError
from shader_assets.project.model import Budgets, RefineOptions, Settings
from shader_assets.project.node import Node
from shader_assets.project.variants import Axes, Pairs, Variant, Variants
from shader_assets.spirv.target import STAGES, TARGETS, stage_named
from shader_assets.toolchain import install, opt_flags

if TYPE_CHECKING:
    from shader_assets.edits.spec import Edit

_DESCRIPTOR_LIMITS = (
    "total",
    "sampler",
    "combined_image_sampler",
    "sampled_image",
    "storage_image",
    "uniform_texel_buffer",
    "storage_texel_buffer",
    "uniform_buffer",
    "storage_buffer",
    "input_attachment",
    "acceleration_structure",
)
_FILE_NAME_PART = re.compile(r"[\w.+-]+", re.ASCII)


def _targets(node: Node) -> tuple[str, ...]:
    return node.choices(TARGETS) or node.refuse(f"list at least one of {', '.join(TARGETS)}")


def _stage(node: Node) -> str:
    return stage_named(node.text()) or node.choice(STAGES)


def _define_value(node: Node) -> str:
    if isinstance(node.value, bool):
        return str(int(node.value))
    if isinstance(node.value, int | float) or node.value == "":
        return str(node.value)
    text = node.text()
    # Either would carry on into the next define.
    if text.endswith("\\") or text.count("/*") > text.count("*/"):
        node.refuse("a define cannot end in a backslash or inside a comment")
    return text


def _defines(node: Node) -> Pairs:
    return tuple(sorted((name, _define_value(value)) for name, value in node.by_identifier("a define")))


def _optimize(node: Node) -> tuple[str, ...]:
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
    if not _FILE_NAME_PART.fullmatch(text):
        node.refuse(f"{text!r} becomes part of a file name, so it may hold only letters, digits and _ . + -")
    return text


def _refuse_twins(node: Node, names: Sequence[str]) -> None:
    if len({name.lower() for name in names}) < len(names):
        node.refuse("two variants would get the same file name")


def _axes(node: Node) -> Axes:
    axes = []
    for name, axis in node.by_identifier("an axis"):
        values = tuple(_in_file_name(item, _define_value(item)) for item in axis.items())
        _refuse_twins(axis, values)
        axes.append((name, values or axis.refuse("an axis needs at least one value")))
    return tuple(sorted(axes))


def _named_variant(node: Node) -> Variant:
    table = node.table(["name", "defines", "target", "targets", "optimize"])
    name = table.get("name") or node.refuse("a variant in a list needs a `name`")
    targets = table.get("targets") or table.get("target")
    return Variant(
        _in_file_name(name, name.text()),
        _defines(table["defines"]) if "defines" in table else (),
        named=True,
        targets=_targets(targets) if targets else None,
        optimize=_optimize(table["optimize"]) if "optimize" in table else None,
    )


def _variants(node: Node) -> Variants:
    if not isinstance(node.value, list):
        return Variants(axes=_axes(node))
    named = tuple(map(_named_variant, node.items()))
    _refuse_twins(node, [variant.name or "" for variant in named])
    return Variants(named=named)


def _entries(node: Node) -> tuple[tuple[str, str | None], ...]:
    if isinstance(node.value, dict):
        return tuple((name, _stage(stage)) for name, stage in node.by_identifier("an entry point"))
    return tuple(dict.fromkeys((item.identifier(), None) for item in node.items()))


def _edits(node: Node) -> "tuple[Edit, ...]":
    from shader_assets.edits.spec import parse

    def edit(item: Node) -> "Edit":
        try:
            return parse(item.value)
        except ConfigError as error:
            item.refuse(error.diagnostics[0].text)

    return tuple(map(edit, node.items()))


def _capabilities(node: Node) -> tuple[str, ...]:
    from shader_assets.spirv import grammar

    known = {name.lower(): value for name, value in grammar.values_of("Capability").items()}
    for item in node.items():
        if item.text().lower() not in known:
            item.expected("a SPIR-V capability, such as Float64, Int64, Geometry or RayQueryKHR")
    return tuple(grammar.name_of("Capability", known[item.text().lower()]) for item in node.items())


def _descriptor_limits(node: Node) -> tuple[tuple[str, int], ...]:
    table = node.table(_DESCRIPTOR_LIMITS) if isinstance(node.value, dict) else {"total": node}
    return tuple((kind, limit.count()) for kind, limit in table.items())


def _budgets(node: Node) -> dict[str, object]:
    readers: dict[str, Callable[[Node], object]] = {
        name: Node.size if figure.in_bytes else Node.count for name, figure in figures.BUDGETS.items()
    }
    readers |= {"descriptors": _descriptor_limits, "forbidden_capabilities": _capabilities}
    return {name: readers[name](value) for name, value in node.table(readers).items()}


_READERS: dict[str, Callable[[Node], Any]] = {
    "targets": _targets,
    "include": lambda node: tuple(item.path() for item in node.items()),
    "defines": _defines,
    "dxil_defines": _defines,
    "variants": _variants,
    "exclude_variants": lambda node: tuple((_axes(item), item) for item in node.items()),
    "language": lambda node: node.choice([name for name, each in LANGUAGES.items() if not each.prebuilt]),
    "stage": _stage,
    "entries": _entries,
    "optimize": _optimize,
    "edits": _edits,
    "source_target": lambda node: node.choice(TARGETS),
    "skip": lambda node: node.choices(
        [name for name, kind in kinds.FORMATS.items() if kind.scope == "shader"]
    ),
    "budgets": _budgets,
}
"""For the settings that their type alone does not say how to read."""

_GROUPS = {"compile": CompileOptions, "refine": RefineOptions}
_TYPES = {
    name: kind
    for struct in (Settings, *_GROUPS.values())
    for name, kind in struct.__annotations__.items()
    if name not in _GROUPS
}
NAMES = tuple(_READERS | _TYPES)


def _type_of(name: str) -> Any:
    if name == "cross":
        from shader_assets.translate.options import CrossOptions

        return CrossOptions
    return _TYPES[name]


class Layer:
    """The build settings of one table: the top, a set or a rule."""

    def __init__(self, table: dict[str, Node], root: str) -> None:
        self.nodes = {name: node for name, node in table.items() if name in NAMES}
        self.values = {
            name: _READERS[name](node) if name in _READERS else node.of_type(_type_of(name))
            for name, node in self.nodes.items()
        }
        if "include" in self.values:  # An absolute folder would get into debug information.
            self.values["include"] = tuple(_relative(folder, root) for folder in self.values["include"])
        if "compiler_args" in self.nodes:
            _refuse_reserved(self.nodes["compiler_args"])


def _refuse_reserved(node: Node) -> None:
    from shader_assets.compilers.reserved import refusals

    for name, words in node.table().items():
        for index, problem in refusals(name, [item.text() for item in words.items()]):
            words.items()[index].refuse(problem)


def _relative(folder: str, root: str) -> str:
    if not os.path.isabs(folder := os.path.expanduser(folder)):
        return folder
    # Where the project is reached through a link, `..` starts from its real place.
    start = root if Path(folder).is_relative_to(root) else os.path.realpath(root)
    return os.path.relpath(folder, start).replace(os.sep, "/")


def merge(layers: Sequence[Layer]) -> Settings:
    """`layers` run from the farthest to the nearest."""
    merged: dict[str, Any] = {}
    nodes: dict[str, Node] = {}
    for layer in layers:
        nodes |= layer.nodes
        for name, value in layer.values.items():
            merged[name] = _MERGERS.get(name, _nearer)(merged[name], value) if name in merged else value
    for name in merged.keys() - _READERS.keys():
        merged[name] = nodes[name].convert(merged[name], _type_of(name))
    if "budgets" in merged:
        lists = {name: merged["budgets"].get(name, ()) for name in ("descriptors", "forbidden_capabilities")}
        merged["budgets"] = Budgets(
            tuple(pair for pair in merged["budgets"].items() if pair[0] not in lists), **lists
        )
    if "variants" in merged:
        merged["variants"] = _checked(
            merged["variants"], merged.get("exclude_variants", ()), nodes["variants"]
        )

    def filled(struct: Any) -> Any:
        return struct(**{name: merged[name] for name in struct.__struct_fields__ if name in merged})

    merged |= {name: filled(struct) for name, struct in _GROUPS.items()}
    settings: Settings = filled(Settings)
    return settings


def _checked(variants: Variants, exclusions: Sequence[tuple[Axes, Node]], node: Node) -> Variants:
    count = len(variants.named) or math.prod(len(values) for _, values in variants.axes)
    if count > limits.VARIANTS:
        node.refuse(f"{count} variants of one shader are more than the limit of {limits.VARIANTS}")
    axes = dict(variants.axes)
    for rule, item in exclusions if axes else ():
        for name, values in rule:
            if name not in axes or not set(values) & set(axes[name]):
                known = "; ".join(f"{axis} = {', '.join(each)}" for axis, each in variants.axes)
                item.refuse(f"no variant has {name} = {', '.join(values)}; the axes are {known}")
    variants = Variants(variants.axes, tuple(rule for rule, _ in exclusions if axes), variants.named)
    if variants.excluded and next(iter(variants), None) is None:
        exclusions[-1][1].refuse("every variant is excluded")
    return variants


def _nearer(far: Any, near: Any) -> Any:
    """Tables merge by name, at every depth. Any other value replaces the farther one."""
    if not isinstance(near, dict):
        return near
    return far | {name: _nearer(far[name], value) if name in far else value for name, value in near.items()}


def _by_name(far: Sequence[tuple[str, Any]], near: Sequence[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    return tuple(sorted((dict(far) | dict(near)).items()))


def _merge_variants(far: Variants, near: Variants) -> Variants:
    """Axes merge with axes, and names with names. Otherwise the nearer kind stands alone."""
    if near.named:
        return Variants(named=tuple({variant.name: variant for variant in far.named + near.named}.values()))
    return Variants(axes=_by_name(far.axes, near.axes)) if near.axes else near


_MERGERS: dict[str, Callable[[Any, Any], Any]] = {
    "include": lambda far, near: tuple(dict.fromkeys(near + far)),
    "defines": _by_name,
    "dxil_defines": _by_name,
    "variants": _merge_variants,
    "exclude_variants": lambda far, near: far + near,
}
