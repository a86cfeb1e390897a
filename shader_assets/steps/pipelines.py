"""Links a set's pipelines, for every combination of variants whose layouts differ."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shader_assets import documents, limits
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.project.model import PipelineMembers
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import Interface, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout import model

_Choice = tuple[tuple[str, str], ...]
"""Values of some axes. A named variant is a value of the axis with no name."""


def add_steps(plan: SetPlan) -> None:
    if members := dict.fromkeys(path for each in plan.pipelines for path, _ in each.members):
        needs = [MANIFEST.asset(plan.set.name, path) for path in members]
        plan.add_for_set(PIPELINE, LinkPipelines(plan.pipelines), needs)


class LinkPipelines(Recipe, frozen=True):
    """Needs the manifest step of each member. Its value is a list of (name, merged layout)."""

    pipelines: tuple[PipelineMembers, ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.layout.link import link
        from shader_assets.layout.tables import with_common_flags

        layout_of, interfaces = layout_loader(work.load), modules_of(work.inputs, Interface)
        linked, problems = [], list[Diagnostic]()
        for pipeline in self.pipelines:
            for choice, members in _combinations(pipeline, interfaces):
                name = ".".join(
                    [pipeline.name, *(f"{axis}-{value}" if axis else value for axis, value in choice)]
                )
                stages = [(_file_and_entry(member), layout_of(member.contract)) for member in members]
                found: list[Diagnostic] = []
                try:
                    linked.append((name, link(stages, found)))
                except ShaderError as error:
                    found += error.diagnostics
                files = {_file_and_entry(member): member.name.source for member in members}
                problems += [
                    Diagnostic(f"pipeline {name}: {d.text}", files.get(d.path or "", d.path), d.line, d.level)
                    for d in found
                ]
        if any(problem.level == "error" for problem in problems):
            raise ShaderError(problems)
        work.diagnostics += problems
        linked = with_common_flags(linked)
        document = {"format": "shader-assets.pipelines", "version": 1, "pipelines": dict(linked)}
        return Product(linked, work.outputs(None, work.store(documents.indented(document))))


def linked_pipelines(work: Work) -> "list[tuple[str, model.Pipeline]]":
    from shader_assets.layout import model

    return modules_of(work.inputs_of(PIPELINE), tuple[str, model.Pipeline])


def _file_and_entry(member: Interface) -> str:
    return f"{member.name.source}:{member.name.entry}" if member.name.entry else member.name.source


def _combinations(
    pipeline: PipelineMembers, interfaces: Sequence[Interface]
) -> list[tuple[_Choice, list[Interface]]]:
    """One module for each stage, in every way that agrees on the axes that the stages share."""
    stages: dict[str, list[Interface]] = {}
    for each in interfaces:
        if {(each.name.source, None), (each.name.source, each.name.entry)} & set(pipeline.members):
            stages.setdefault(_file_and_entry(each), []).append(each)
    combinations: list[tuple[dict[str, str], list[Interface]]] = [({}, [])]
    for variants in stages.values():
        options = _by_layout(variants)
        shared = [axis for axis, _ in next(iter(options)) if axis in combinations[0][0]]
        fitting: dict[tuple[str, ...], list[_Choice]] = {}
        for choice in options:
            fitting.setdefault(tuple(value for axis, value in choice if axis in shared), []).append(choice)
        joined = []
        for chosen, members in combinations:
            for choice in fitting.get(tuple(chosen[axis] for axis in shared), ()):
                joined.append((chosen | dict(choice), [*members, options[choice]]))
            if len(joined) > limits.VARIANTS:
                raise ShaderError(f"pipeline {pipeline.name} has more than {limits.VARIANTS} layouts")
        if not (combinations := joined):
            source = variants[0].name.source
            raise ShaderError(
                f"pipeline {pipeline.name}: no variant of {source} fits the other stages' variants"
            )
    return [(tuple(sorted(chosen.items())), members) for chosen, members in combinations]


def _by_layout(variants: Sequence[Interface]) -> dict[_Choice, Interface]:
    """A stage's variants, told apart only by the axes that change the layout."""
    options = {
        (("", each.name.variant or ""),) if each.name.named else each.name.axes: each for each in variants
    }
    for dropped, _ in next(iter(options)):
        fewer: dict[_Choice, Interface] = {}
        if all(
            fewer.setdefault(tuple(pair for pair in choice if pair[0] != dropped), each).contract
            == each.contract
            for choice, each in options.items()
        ):
            options = fewer
    return options
