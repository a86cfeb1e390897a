"""Build settings, which apply to each shader: reading them from a table, and merging the tables of a shader.

They may stand at the top of shaders.toml, in a set, in a profile and in a rule. Of two such tables, the one
that wins is called the nearer. The settings are the fields of `Settings`, `CompileOptions` and
`EditOptions`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from shader_assets.compilers.unit import CompileOptions
from shader_assets.project import variant_settings
from shader_assets.project.forms import Table, fields_of
from shader_assets.project.model import EditOptions, Settings
from shader_assets.project.node import Node
from shader_assets.project.variants import effective_defines

_GROUPS = {"compile": CompileOptions, "edit": EditOptions}
"""The fields of `Settings` that are no settings themselves, but hold some."""

BUILD_SETTINGS = {
    name: setting
    for struct in (Settings, EditOptions, CompileOptions)
    for name, setting in fields_of(struct).items()
    if name not in _GROUPS
}
"""By their keys. `scalar_layout` is a field of both groups, and has the help text of the last."""


class Layer(Table, also=BUILD_SETTINGS):
    """A table that may hold build settings: the top, a set, a profile, a rule, or the command line's."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """The unmerged value of each build setting in the table, by key. A wrong one raises ConfigError."""
        nodes = self.nodes.items()
        return {name: BUILD_SETTINGS[name].form.read(node) for name, node in nodes if name in BUILD_SETTINGS}

    def add_targets(self, targets: tuple[str, ...]) -> None:
        """Adds to the targets that the table lists, or to the default ones if it lists none."""
        self.values["targets"] = self.values.get("targets", Settings().targets) + targets
        self.nodes.setdefault("targets", self.node)


def merge(layers: Sequence[Layer], longest_suffix: int = 0) -> Settings:
    """Returns the settings that result from `layers`, which run from the farthest to the nearest.

    `longest_suffix` is the length of the longest ending, such as `.msl.slots.json`, that the files of a
    module will get. Variants' names leave room for it. Raises ConfigError for values that do not go together.
    """
    merged: dict[str, Any] = {}
    nodes: dict[str, Node] = {}
    for layer in layers:
        for name, value in layer.values.items():
            nodes[name] = layer.nodes[name]
            merged[name] = BUILD_SETTINGS[name].form.merge(merged[name], value) if name in merged else value
    for name, node in nodes.items():
        merged[name] = BUILD_SETTINGS[name].form.finish(merged[name], node)
    merged["defines"] = effective_defines(merged.get("defines", ()))
    room = merged.get("longest_name", Settings().longest_name) - longest_suffix
    merged |= variant_settings.combined(merged, room)

    def filled(struct: Any) -> Any:
        """Returns an instance of `struct` with the merged values that are named like its fields."""
        return struct(**{name: merged[name] for name in struct.__struct_fields__ if name in merged})

    merged |= {name: filled(struct) for name, struct in _GROUPS.items()}
    settings: Settings = filled(Settings)
    return settings
