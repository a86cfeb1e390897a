"""Holds a set's modules to their budgets. It publishes nothing."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shader_assets.engine.step import Done, Product, Recipe, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.project.model import Budgets
from shader_assets.steps.values import EditedModule, Refined, label, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.spirv.layout import Layout


class CheckBudgets(Recipe, frozen=True):
    """Needs one edited step for each of `budgets`."""

    budgets: tuple[Budgets, ...]

    async def make(self, work: Work) -> Product:
        layout = layout_loader(work.load)
        for budgets, record in zip(self.budgets, work.inputs, strict=True):
            modules, findings = modules_of([record], EditedModule), []
            for each in modules:
                breaches = _breaches(budgets, each.refined, layout(each.refined.layout))
                findings.append(Done(each, tuple(Diagnostic(text, each.name.source) for text in breaches), 0))
            work.report(findings, [label(each.name) for each in modules])
        if work.diagnostics:
            raise ShaderError(())
        return Product()


def _breaches(budgets: Budgets, module: Refined, layout: "Layout") -> Iterator[str]:
    push_end = max((block.offset + block.size for block in layout.push_constants), default=0)
    for name, found, limit in (
        ("size", module.size, budgets.size),
        ("instructions", module.instructions, budgets.instructions),
        ("push_constant_bytes", push_end, budgets.push_constant_bytes),
    ):
        if limit is not None and found > limit:
            yield f"over budget: {name} is {found}, and the limit is {limit}"
    counts = Counter[str]()
    # Aliases share a slot, and an unbounded array takes at least one descriptor.
    for (_, _, kind), count in {(d.set, d.binding, d.type): d.count or 1 for d in layout.descriptors}.items():
        counts.update({kind: count, "total": count})
    for kind, limit in budgets.descriptors:
        if counts[kind] > limit:
            yield f"over budget: {counts[kind]} descriptors ({kind}), and the limit is {limit}"
    for capability in budgets.forbidden_capabilities:
        if capability in layout.capabilities:
            yield f"over budget: the capability {capability} is forbidden"
