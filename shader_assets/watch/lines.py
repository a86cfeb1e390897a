"""Puts into words what one build of `--watch` means for the running host."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import UNNAMED, Subsets, Traits
from shader_assets.errors import first_few
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.verdict import hidden_axes
from shader_assets.watch.running_host import ModuleChange

if TYPE_CHECKING:
    from shader_assets.gpu.watch import GpuChange

_Row = TypeVar("_Row", ModuleChange, "GpuChange")
_VERDICTS = {
    "code": "code only, safe to hot-reload",
    "compatible": "layout changed, compatible with existing host code",
    "breaking": "layout changed, rebuild the host",
    "unknown": "not compared, rebuild the host",
    "new": "new",
    "removed": "removed",
}
_MOST_LINES = 20


def describe(
    changes: Sequence[ModuleChange],
    behind: Sequence[ModuleChange],
    figures: "Sequence[GpuChange]",
    modules: Mapping[str, Manifest],
) -> Iterator[str]:
    """Yields the lines on a build's changed modules, with the layout changes first, and then its GPU figures.

    `behind` has all modules that the host must be rebuilt for, and a line names those from earlier saves.
    `modules` has every manifest, by `target/set/module`. Variants with the same news share a line.
    """
    changes = sorted(changes, key=lambda change: change.change == "code")
    lines = list(_merged(changes, lambda change: (change.change, change.details), modules))
    for change, subject, place, variants in lines[:_MOST_LINES]:
        yield f"{subject} ({place}): {_VERDICTS[change.change]}{variants}"
        yield from (f"  {detail}" for detail in change.details)
    if len(lines) > _MOST_LINES:
        yield f"and {len(lines) - _MOST_LINES} more changes"
    named = set(changes)
    if earlier := [module for module in behind if module not in named]:
        names = {subject + variants for _, subject, _, variants in _merged(earlier, lambda _: None, modules)}
        yield f"the host still has to be rebuilt for {first_few(sorted(names))}"
        reasons = {module.details[0] for module in earlier if module.change == "unknown"}
        yield from (f"  {reason}" for reason in sorted(reasons))
    moved = list(_merged(figures, lambda figure: (figure.gpu, figure.text), modules))
    for figure, subject, place, variants in moved[:_MOST_LINES]:
        yield f"{subject} ({place}, {figure.gpu}): {figure.text}{variants}"
    if len(moved) > _MOST_LINES:
        yield f"and {len(moved) - _MOST_LINES} more changes in GPU figures"


def _merged(
    rows: Sequence[_Row], news: Callable[[_Row], Hashable], modules: Mapping[str, Manifest]
) -> Iterator[tuple[_Row, str, str, str]]:
    """Yields one row for each shader's modules that have the same `news`, with the words that name them.

    Those are the module or its shader, the target with the set if several sets build that shader, and what
    the variants share, such as ` [FOG-1]`.
    """

    def source_of(row: _Row) -> str:
        """Returns the shader that a row's module is built from. One that has gone may be known by no more."""
        module = modules.get(f"{row.target}/{row.set}/{row.module}")
        return (module and module.source) or row.module

    sources = set(map(source_of, rows))
    related = [name for name, module in modules.items() if module.source in sources] if rows else []
    by_source = grouped(related, lambda name: modules[name].source)
    for (target, set_name, source, _), group in grouped(
        rows, lambda r: (r.target, r.set, source_of(r), news(r))
    ).items():
        prefix, names = f"{target}/{set_name}/", by_source.get(source, [])
        is_ambiguous = any(name.split("/")[1] != set_name for name in names)
        place = f"{target}, set {set_name}" if is_ambiguous else target
        if len(group) == 1:
            yield group[0], group[0].module, place, ""
            continue
        own = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        chosen = {row.module for row in group}
        subsets = Subsets([_traits(name, modules[prefix + name]) for name in own])
        shared = subsets.names(index for index, name in enumerate(own) if name in chosen)
        yield group[0], source, place, f" [{first_few(shared)}]" if shared else ""


def _traits(name: str, module: Manifest) -> Traits:
    """Returns the words that tell the module with this path in its set from its shader's others."""
    entry = (module.entry,) if module.entry else ()
    variant = name[len(".".join([module.source or "", *entry])) + 1 :]
    axes = tuple(f"{axis}-{value}" for axis, value in (module.variant or {}).items())
    if not variant:
        return (*entry, UNNAMED)
    return entry + (axes if ".".join(axes) == variant or hidden_axes(name, module) else (variant,))
