"""Finds the settings that ask for a result from SPIR-V, where the only target is d3d12, which has none."""

from collections.abc import Collection, Iterator, Mapping

from shader_assets.errors import Diagnostic
from shader_assets.kinds import FORMATS
from shader_assets.layout.figures import GPU_BUDGETS
from shader_assets.project.node import Node
from shader_assets.project.settings import Layer
from shader_assets.project.tables import ProfileTable, SetTable, SharedTable, TopTable

_ADVICE = "and d3d12 has none; remove this, or add a target such as vulkan1.3"


def without_effect(
    top: TopTable, profile: ProfileTable, sets: Mapping[str, SetTable], only_dxil: Collection[str]
) -> Iterator[Diagnostic]:
    """Yields a warning at each such setting in the tables that apply to no sets but those of `only_dxil`.

    If the profile chooses the targets, only its own settings count: the rest may be for other profiles.
    """
    own: list[SharedTable] = [sets[name] for name in only_dxil]
    tables = [top, *own, profile] if len(own) == len(sets) else own
    for table in tables:
        if table is profile or "targets" not in profile.nodes:
            for layer in (table, *table.rules):
                for node, result in _results_of_spirv(layer):
                    yield node.diagnostic(f"this does nothing, since {result} SPIR-V, {_ADVICE}", "warning")


def _results_of_spirv(layer: Layer) -> Iterator[tuple[Node, str]]:
    """Yields each value in one table that asks for a result from SPIR-V, with words for that result."""
    nodes = layer.nodes
    for item in nodes["emit"].items() if "emit" in nodes else ():
        if (kind := FORMATS.get(item.text().lower())) and kind.from_spirv:
            yield item, f"{kind.name} is made from"
    for key, result in (("edits", "passes work on"), ("gpus", "GPU figures are measured on")):
        if layer.values.get(key):
            yield nodes[key], result
    for name, node in nodes["budgets"].table().items() if "budgets" in layer.values else ():
        if name in GPU_BUDGETS:
            yield node, "GPU figures are measured on"
