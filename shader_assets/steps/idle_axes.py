"""Finds the axes of a shader's variants that make no difference."""

from collections.abc import Iterator, Sequence

from shader_assets.errors import Diagnostic
from shader_assets.steps.values import CompiledModule


def warnings(modules: Sequence[CompiledModule]) -> Iterator[Diagnostic]:
    """An axis that changes any one entry point is of use."""
    on_axes = [each for each in modules if not each.name.named]
    axes = dict.fromkeys(name for each in on_axes for name, _ in each.name.axes)
    if idle := [axis for axis in axes if _is_idle(axis, on_axes)]:
        text = (
            f"all values of {', '.join(idle)} give equal code; "
            "for a macro that is tested with #ifdef, make one value { defined = false }"
        )
        yield Diagnostic(text, level="warning")


def _is_idle(axis: str, modules: Sequence[CompiledModule]) -> bool:
    first: dict[object, tuple[str, str | None]] = {}
    for each in modules:
        others = each.name.entry, *(pair for pair in each.name.axes if pair[0] != axis)
        if first.setdefault(others, code := (each.binary.spirv, each.binary.declared)) != code:
            return False
    return len(first) < len(modules)
