"""Compares with a revision whose settings have `emit = ["dxil"]`, which the target d3d12 has replaced.

A commit cannot take the upgrade step. So it is built without that format, whose files count as lost.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import structs

from shader_assets.builder import Plan
from shader_assets.engine.step import Step
from shader_assets.project.forms import is_format_dxil
from shader_assets.project.model import CONFIG
from shader_assets.project.node import Node
from shader_assets.project.reader import ProjectReader
from shader_assets.since.model import LayoutChange, Place
from shader_assets.spirv.target import SPIRV_TARGETS

_DETAILS = (
    'the .dxil files that emit = ["dxil"] put beside the .spv files are no longer written',
    "the target d3d12 writes them to d3d12/, and --target d3d12 compares their layouts with the revision's",
)


def removed_from(config: Node) -> Node | None:
    """Returns parsed settings without the format `dxil` in any `emit` or `skip`, or None if they lack it."""
    value = _without(config.value)
    return None if value == config.value else structs.replace(config, value=value)


def _without(value: Any, key: str = "") -> Any:
    """Returns a value of shaders.toml, which stands under `key`, without the format `dxil` at any depth."""
    if key in ("emit", "skip") and any(map(is_format_dxil, _items(value))):
        return [item for item in _items(value) if not is_format_dxil(item)]
    if isinstance(value, dict):
        return {name: _without(inner, name) for name, inner in value.items()}
    return list(map(_without, value)) if isinstance(value, list) else value


def _items(value: Any) -> list[Any]:
    """Returns the items of a list. Any other value counts as a list of one."""
    return value if isinstance(value, list) else [value]


def breaks(then: Plan, compared: Iterable[Step]) -> Iterator[LayoutChange]:
    """Yields a breaking change for each set and target of the `compared` steps that had the format `dxil`."""
    top = ProjectReader(then.files).config().value
    profile = top.get("profiles", {}).get(then.project.profile, {})
    for target, name in dict.fromkeys((step.partition, step.set) for step in compared):
        settings = top | top.get("sets", {}).get(name, {}) | profile
        if target in SPIRV_TARGETS and any(map(is_format_dxil, _items(settings.get("emit")))):
            yield LayoutChange(Place(target, name, CONFIG), "breaking", _DETAILS)
