"""Finds the axes of a shader's variants that make no difference. An axis is a macro with several values."""

from collections.abc import Iterator, Sequence

from shader_assets.errors import Diagnostic
from shader_assets.steps.values import CompiledModule


def warnings(modules: Sequence[CompiledModule]) -> Iterator[Diagnostic]:
    """Yields one warning that names any variant axes whose values all compile to equal code.

    An axis that changes any one entry point is of use.
    """
    on_axes = [module for module in modules if not module.name.named]
    axes = dict.fromkeys(name for module in on_axes for name, _ in module.name.axes)
    if idle := [axis for axis in axes if _is_idle(axis, on_axes)]:
        text = (
            f"all values of {', '.join(idle)} give equal code; "
            "for a macro that is tested with #ifdef, make one value { defined = false }"
        )
        yield Diagnostic(text, level="warning")


def _is_idle(axis: str, modules: Sequence[CompiledModule]) -> bool:
    """Returns whether some modules differ only in this axis's value, and all such modules have equal code."""
    first: dict[object, tuple[str, str | None]] = {}
    for module in modules:
        others = module.name.entry, *(pair for pair in module.name.axes if pair[0] != axis)
        if first.setdefault(others, code := (module.binary.spirv, module.binary.declared)) != code:
            return False
    return len(first) < len(modules)
