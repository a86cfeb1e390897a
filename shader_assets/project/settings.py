"""Build settings: reading them from one table, and merging the tables that apply to a shader."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shader_assets import kinds
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import ConfigError
from shader_assets.layout import figures
from shader_assets.project import copies, variant_settings
from shader_assets.project.model import Budgets, EditOptions, NamedGpu, Settings
from shader_assets.project.node import Node
from shader_assets.project.variants import Variants, defined
from shader_assets.source.text import Read
from shader_assets.spirv.target import STAGES, TARGETS, stage_named

if TYPE_CHECKING:
    from shader_assets.edits.spec import Edit

DESCRIPTOR_LIMITS = (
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


def _stage(node: Node) -> str:
    return stage_named(node.text()) or node.choice(STAGES)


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
    table = node.table(DESCRIPTOR_LIMITS) if isinstance(node.value, dict) else {"total": node}
    return tuple((kind, limit.count()) for kind, limit in table.items())


def _budgets(node: Node) -> dict[str, object]:
    readers: dict[str, Callable[[Node], object]] = {
        name: Node.size if figure.in_bytes else Node.count for name, figure in figures.BUDGETS.items()
    }
    readers |= dict.fromkeys(figures.GPU_BUDGETS, Node.count)
    readers |= {"descriptors": _descriptor_limits, "forbidden_capabilities": _capabilities}
    return {name: readers[name](value) for name, value in node.table(readers).items()}


def _gpus(node: Node) -> tuple[NamedGpu, ...]:
    named = {item.text().lower(): item for item in node.items()}
    for name, item in named.items():
        if not re.fullmatch(r"[a-z0-9_]+", name):
            item.expected("`device`, or Mesa's name for an AMD chip, such as navi21")
    return tuple(NamedGpu(name, item.diagnostic("").line) for name, item in named.items())


def _copy_to(node: Node) -> str | None:
    if node.value is False:
        return None
    if problem := copies.problem(pattern := node.text().replace("\\", "/")):
        node.refuse(problem)
    return pattern


def _entry_variants(node: Node, read: Read) -> tuple[tuple[str, Variants, Node], ...]:
    return tuple((name, variant_settings.variants(each, read), each) for name, each in node.table().items())


_READERS_OF_FILES: dict[str, Callable[[Node, Read], Any]] = {
    "variants": variant_settings.variants,
    "entry_variants": _entry_variants,
}
_READERS: dict[str, Callable[[Node], Any]] = {
    "targets": variant_settings.targets,
    "include": lambda node: tuple(item.path() for item in node.items()),
    "defines": variant_settings.defines,
    "dxil_defines": variant_settings.defines,
    "copy_to": _copy_to,
    "ignore_warnings": lambda node: tuple(item.text() for item in node.items()),
    "exclude_variants": lambda node: tuple((variant_settings.axes(item), item) for item in node.items()),
    "language": lambda node: node.choice([name for name, each in LANGUAGES.items() if not each.prebuilt]),
    "stage": _stage,
    "entries": _entries,
    "optimize": variant_settings.optimize,
    "edits": _edits,
    "source_target": lambda node: node.choice(TARGETS),
    "skip": lambda node: node.choices(
        [name for name, kind in kinds.FORMATS.items() if kind.scope == "shader"]
    ),
    "budgets": _budgets,
    "gpus": _gpus,
}
"""For the settings that their type alone does not say how to read."""

_GROUPS = {"compile": CompileOptions, "edit": EditOptions}
_TYPES = {
    name: kind
    for struct in (Settings, *_GROUPS.values())
    for name, kind in struct.__annotations__.items()
    if name not in _GROUPS
}
OWN_FORMS = (*_READERS, *_READERS_OF_FILES)
NAMES = tuple(dict.fromkeys([*OWN_FORMS, *_TYPES]))


def type_of(name: str) -> Any:
    if name == "cross":
        from shader_assets.project.cross_options import CrossOptions

        return CrossOptions
    return _TYPES[name]


def _value(name: str, node: Node, read: Read) -> Any:
    if name in _READERS_OF_FILES:
        return _READERS_OF_FILES[name](node, read)
    return _READERS[name](node) if name in _READERS else node.of_type(type_of(name))


class Layer:
    """The build settings of one table: the top, a set or a rule."""

    def __init__(self, table: dict[str, Node], root: str, read: Read) -> None:
        self.nodes = {name: node for name, node in table.items() if name in NAMES}
        self.values = {name: _value(name, node, read) for name, node in self.nodes.items()}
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


def merge(layers: Sequence[Layer], longest_suffix: int = 0) -> Settings:
    """`layers` run from the farthest to the nearest. `longest_suffix` is of the files of a module."""
    merged: dict[str, Any] = {}
    nodes: dict[str, Node] = {}
    for layer in layers:
        nodes |= layer.nodes
        for name, value in layer.values.items():
            merged[name] = _MERGERS.get(name, _nearer)(merged[name], value) if name in merged else value
    for name in merged.keys() - set(OWN_FORMS):
        merged[name] = nodes[name].convert(merged[name], type_of(name))
    if "budgets" in merged:
        merged["budgets"] = _merged_budgets(merged["budgets"])
    merged["defines"] = defined(merged.get("defines", ()))
    if "variants" in merged or "entry_variants" in merged:
        _complete_variants(
            merged, nodes, merged.get("longest_name", Settings().longest_name) - longest_suffix
        )

    def filled(struct: Any) -> Any:
        return struct(**{name: merged[name] for name in struct.__struct_fields__ if name in merged})

    merged |= {name: filled(struct) for name, struct in _GROUPS.items()}
    settings: Settings = filled(Settings)
    return settings


def _merged_budgets(table: dict[str, Any]) -> Budgets:
    lists = {name: table.get(name, ()) for name in ("descriptors", "forbidden_capabilities")}
    return Budgets(
        limits=tuple(pair for pair in table.items() if pair[0] in figures.BUDGETS.keys() - lists.keys()),
        gpu_limits=tuple(pair for pair in table.items() if pair[0] in figures.GPU_BUDGETS),
        **lists,
    )


def _complete_variants(merged: dict[str, Any], nodes: dict[str, Node], room: int) -> None:
    shared, exclusions = merged.get("variants", Variants()), merged.get("exclude_variants", ())
    own: dict[str, tuple[Variants, Node]] = {}
    for name, near, node in merged.get("entry_variants", ()):
        own[name] = variant_settings.merge(own[name][0] if name in own else shared, near), node
    variant_settings.refuse_idle(exclusions, [shared, *(each for each, _ in own.values())])
    if "variants" in merged:
        merged["variants"] = variant_settings.completed(shared, exclusions, room, nodes["variants"])
    merged["entry_variants"] = tuple(
        (name, variant_settings.completed(each, exclusions, room, node)) for name, (each, node) in own.items()
    )


def _nearer(far: Any, near: Any) -> Any:
    """Tables merge by name, at every depth. Any other value replaces the farther one."""
    if not isinstance(near, dict):
        return near
    return far | {name: _nearer(far[name], value) if name in far else value for name, value in near.items()}


_MERGERS: dict[str, Callable[[Any, Any], Any]] = {
    "include": lambda far, near: tuple(dict.fromkeys(near + far)),
    "defines": variant_settings.by_name,
    "dxil_defines": variant_settings.by_name,
    "variants": variant_settings.merge,
    "entry_variants": lambda far, near: far + near,
    "ignore_warnings": lambda far, near: far + near,
    "exclude_variants": lambda far, near: far + near,
}
