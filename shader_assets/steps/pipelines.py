"""Links a set's pipelines, for every combination of variants whose layouts differ."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from shader_assets import limits
from shader_assets.base import documents
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.project.model import PipelineMembers
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, Interface, Linked, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Pipeline

_Module = TypeVar("_Module", Interface, EditedModule)
_Choice = tuple[tuple[str, str], ...]
"""Values of some axes. A named variant is a value of the axis with no name."""
_Stages = dict[str, list[Interface]]
"""The variants of each of a pipeline's shaders."""
_KindOf = Callable[[str], Hashable]
"""Gives equal values for the digests of contracts that link alike."""


def add_steps(plan: SetPlan) -> None:
    if members := dict.fromkeys(path for each in plan.pipelines for path, _ in each.members):
        needs = [MANIFEST.asset(plan.set.name, path) for path in members]
        plan.add_for_set(PIPELINE, LinkPipelines(plan.pipelines), needs)


class LinkPipelines(Recipe, frozen=True):
    """Needs the manifest step of each member. Its value lists the fields of each `Linked`."""

    pipelines: tuple[PipelineMembers, ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.layout.tables import with_common_flags

        linker = _Linker(work)
        linked = [each for pipeline in self.pipelines for each in linker.link(pipeline)]
        if any(problem.level == "error" for problem in linker.problems):
            raise ShaderError(linker.problems)
        work.diagnostics += linker.problems
        tables = dict(with_common_flags([(each.name, each.pipeline) for each in linked]))
        document = {"format": "shader-assets.pipelines", "version": 1, "pipelines": tables}
        value = [(each.name, tables[each.name], each.plain_name, each.modules) for each in linked]
        return Product(value, work.outputs(None, work.store(documents.indented(document))))


class _Linker:
    def __init__(self, work: Work) -> None:
        self.problems: list[Diagnostic] = []
        self._layout_of, self._interfaces = layout_loader(work.load), modules_of(work.inputs, Interface)
        self._numbers: dict[object, int] = {}
        self._named_kind = cache(self._kind_for_names)
        self._alike: dict[tuple[str, int], list[ModuleName]] = {}
        for each in self._interfaces:
            self._alike.setdefault((each.name.shader, self._named_kind(each.contract)), []).append(each.name)

    def _kind_for_names(self, contract: str) -> int:
        """A pipeline's name has only the axes that change its tables or the host's blocks."""
        from shader_assets.layout.later_facts import without_later_facts

        layout = without_later_facts(self._layout_of(contract))
        entries = tuple(replace(entry, modes=()) for entry in layout.entry_points)
        layout = replace(layout, capabilities=(), extensions=(), entry_points=entries)
        return self._numbers.setdefault(layout, len(self._numbers))

    def link(self, pipeline: PipelineMembers) -> Iterator[Linked]:
        stages = variants_by_stage(pipeline, self._interfaces)
        named = _combinations(pipeline, stages, self._named_kind)
        for choice, members in named:
            if linked := self._link(_name(pipeline, choice), members):
                options = (self._alike[each.name.shader, self._named_kind(each.contract)] for each in members)
                yield Linked(_name(pipeline, choice), linked, pipeline.name, tuple(_fitting(choice, options)))
        # Variants that share their tables may still differ in a semantic or a payload.
        seen = {tuple(member.contract for member in members) for _, members in named}
        for choice, members in _combinations(pipeline, stages, self._checked_kind):
            if tuple(member.contract for member in members) not in seen:
                self._link(_name(pipeline, choice), members)

    def _checked_kind(self, contract: str) -> Hashable:
        entries = self._layout_of(contract).entry_points
        return self._named_kind(contract), *((each.inputs, each.outputs, each.payloads) for each in entries)

    def _link(self, name: str, members: Sequence[Interface]) -> "Pipeline | None":
        from shader_assets.layout.link import link

        linked, found = None, list[Diagnostic]()
        try:
            linked = link(
                [(member.name.shader, self._layout_of(member.contract)) for member in members], found
            )
        except ShaderError as error:
            found += error.diagnostics
        files = {member.name.shader: member.name.source for member in members}
        self.problems += [
            Diagnostic(f"pipeline {name}: {d.text}", files.get(d.path or "", d.path), d.line, d.level)
            for d in found
        ]
        return linked


def _name(pipeline: PipelineMembers, choice: _Choice) -> str:
    return ".".join([pipeline.name, *(f"{axis}-{value}" if axis else value for axis, value in choice)])


def linked_pipelines(work: Work) -> list[Linked]:
    from shader_assets.layout import model

    values = modules_of(work.inputs_of(PIPELINE), tuple[str, model.Pipeline, str, tuple[ModuleName, ...]])
    return [Linked(*each) for each in values]


def variants_by_stage(pipeline: PipelineMembers, modules: Sequence[_Module]) -> dict[str, list[_Module]]:
    stages: dict[str, list[_Module]] = {}
    for each in modules:
        if {(each.name.source, None), (each.name.source, each.name.entry)} & set(pipeline.members):
            stages.setdefault(each.name.shader, []).append(each)
    return stages


def _fitting(choice: _Choice, stages: Iterable[Sequence[ModuleName]]) -> Iterator[ModuleName]:
    """Of each stage's variants that have the right layout, those that agree with `choice`, or else all."""
    chosen = dict(choice)
    for names in stages:
        agreeing = [name for name in names if all(chosen.get(axis, v) == v for axis, v in name.choice)]
        yield from agreeing or names


def _combinations(
    pipeline: PipelineMembers, stages: _Stages, kind_of: _KindOf
) -> list[tuple[_Choice, list[Interface]]]:
    """One module for each stage, in every way that agrees on the axes that the stages share."""
    combinations: list[tuple[dict[str, str], list[Interface]]] = [({}, [])]
    for variants in stages.values():
        options = _by_layout(variants, kind_of)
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


def _by_layout(variants: Sequence[Interface], kind_of: _KindOf) -> dict[_Choice, Interface]:
    """A stage's variants, told apart only by the axes that change the layout."""
    options = {each.name.choice: each for each in variants}
    for dropped, _ in next(iter(options)):
        fewer: dict[_Choice, Interface] = {}
        if all(
            kind_of(fewer.setdefault(tuple(pair for pair in choice if pair[0] != dropped), each).contract)
            == kind_of(each.contract)
            for choice, each in options.items()
        ):
            options = fewer
    return options
