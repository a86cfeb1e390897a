"""The `budgets` setting: limits on what is measured of each module. Its keys follow the table of figures."""

from collections.abc import Iterator
from typing import Any

from shader_assets.base.suggestions import did_you_mean
from shader_assets.layout import figures
from shader_assets.project.forms import COUNT, SIZE, TEXT, Form, Setting, either, list_of, table_of
from shader_assets.project.model import Budgets
from shader_assets.project.node import Node

_DESCRIPTOR_TYPES = """sampler combined_image_sampler sampled_image storage_image uniform_texel_buffer
    storage_texel_buffer uniform_buffer storage_buffer input_attachment acceleration_structure"""
_DESCRIPTORS = table_of(
    {"total": Setting(COUNT, help="The most descriptors of all types that a module may declare.")}
    | dict.fromkeys(
        _DESCRIPTOR_TYPES.split(),
        Setting(COUNT, help="The most descriptors of this type that a module may declare."),
    )
)


def _descriptor_limits(node: Node) -> tuple[tuple[str, int], ...]:
    """Returns each descriptor type with its limit. A lone number is the limit for `total`."""
    limits = _DESCRIPTORS.read(node) if isinstance(node.value, dict) else {"total": node.count()}
    return tuple(limits.items())


def _capability(node: Node) -> str:
    """Returns the usual name of a SPIR-V capability or a Direct3D feature, given in any letter case."""
    from shader_assets.spirv import grammar

    if node.text().upper().startswith("D3D"):
        from shader_assets.layout.dxil.reflect import FEATURES

        if node.text().upper() not in FEATURES.values():
            advice = did_you_mean(node.text().upper(), list(FEATURES.values()))
            node.expected("a Direct3D feature, such as D3D_SHADER_REQUIRES_WAVE_OPS", advice)
        return node.text().upper()
    known = {name.lower(): value for name, value in grammar.values_of("Capability").items()}
    if node.text().lower() not in known:
        advice = did_you_mean(node.text(), grammar.values_of("Capability"), likeness=0.8)
        node.expected("a SPIR-V capability, such as Float64, Int64, Geometry or RayQueryKHR", advice)
    return grammar.name_of("Capability", known[node.text().lower()])


def _budgets(table: dict[str, Any], _: Node) -> Budgets:
    """Returns the merged `budgets` table with its limits sorted into those of modules and those of GPUs."""
    lists = {name: table.get(name, ()) for name in ("descriptors", "forbidden_capabilities")}
    return Budgets(
        limits=tuple(pair for pair in table.items() if pair[0] in figures.BUDGETS.keys() - lists.keys()),
        gpu_limits=tuple(pair for pair in table.items() if pair[0] in figures.GPU_BUDGETS),
        **lists,
    )


def _limit(help: str, in_bytes: bool) -> Setting[int]:
    """Returns the declaration of a budget that is one number, which may have a unit if it is `in_bytes`."""
    unit = ' Give a number of bytes, or text such as "24 KB".' if in_bytes else ""
    return Setting(SIZE if in_bytes else COUNT, help=help + unit)


def _settings() -> Iterator[tuple[str, Setting[Any]]]:
    """Yields each key of `budgets` with its declaration. `descriptors` comes twice, and the last counts."""
    for name, figure in figures.BUDGETS.items():
        help = f"An upper limit on the {name.replace('_', ' ')} of each `.spv` or `.dxil` file."
        yield name, _limit(help, figure.in_bytes)
    for name, gpu_figure in figures.GPU_BUDGETS.items():
        help = f"{'A lower' if gpu_figure.more_is_better else 'An upper'} limit on the"
        help += f" {name.replace('_', ' ')} of each module, on every GPU in `gpus`."
        yield name, _limit(help, gpu_figure.in_bytes)
    help = "An upper limit on the descriptors of each module: one number for all, or a table by type."
    help += " An unbounded array counts as 1."
    yield "descriptors", Setting(Form(_descriptor_limits, either(COUNT, _DESCRIPTORS)), help=help)
    help = "SPIR-V capabilities that no module may declare, such as Float64 or Geometry."
    help += " For `d3d12` it forbids their counterparts, and takes features such as D3D_SHADER_REQUIRES_ROVS."
    yield "forbidden_capabilities", Setting(list_of(Form(_capability, TEXT.shape)), help=help)


BUDGETS = table_of(dict(_settings()), finish=_budgets, name="budgets")
