"""Shortens lists on a shader's page, by saying once what several of its variants have in common."""

from collections.abc import Collection, Mapping, Sequence

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import Subsets
from shader_assets.defs.pages import text
from shader_assets.layout.diff import CHANGES, CODE_CHANGED, Change, Diff, worst
from shader_assets.layout.verdict import overall_verdict
from shader_assets.project.module_name import ModuleName


def which(some: Sequence[ModuleName], every: Collection[ModuleName]) -> str:
    """Returns a short label for `some` of a shader's modules, or "" if they are `every` one.

    The label is what those modules alone share, such as `FOG-1`, or a list of such words.
    """
    chosen = set(some)
    modules = Subsets([module.traits for module in every])
    return text.some(modules.names(index for index, module in enumerate(every) if module in chosen))


def overall_change(verdicts: Mapping[str, Diff], modules: Sequence[ModuleName]) -> Diff:
    """Returns the worst of the layout changes in `verdicts`, with a detail that variants share listed once.

    `verdicts` are by path in the set, and may be about more than `modules`, such as removed ones. Details
    that only say that code changed are left out.
    """
    found, rest = [], dict(verdicts)
    for source, every in grouped(modules, lambda module: module.source).items():
        having: dict[str, list[tuple[ModuleName, Change]]] = {}
        for module in every if len(every) > 1 else ():
            diff = rest.pop(module.path, Diff())
            found.append(Diff(diff.change))
            for detail in diff.details:
                having.setdefault(detail, []).append((module, diff.change))
        for detail, some in having.items():
            part = which([module for module, _ in some], every)
            mildest = min((change for _, change in some), key=CHANGES.index)
            subject = f"{source} ({part})" if part else source
            found.append(overall_verdict({subject: Diff(mildest, (detail,))}))
    whole = worst([overall_verdict(rest), *found])
    return Diff(whole.change, tuple(line for line in whole.details if not line.endswith(CODE_CHANGED)))
