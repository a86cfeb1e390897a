"""The pipeline step, which links a set's pipelines for every combination of variants whose layouts differ.

A module's host interface is its layout without what follows function bodies. It is passed by its digest.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from shader_assets import limits
from shader_assets.base import documents
from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import Subsets
from shader_assets.engine.step import Recipe, RecipeResult, Record, Work
from shader_assets.errors import Diagnostic, ShaderError, first_few
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.project.model import PipelineMembers
from shader_assets.project.module_name import ModuleName, choice_traits
from shader_assets.project.namesakes import by_name
from shader_assets.project.stage_matching import matched_axes, pipeline_of
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.chosen_entries import EntryPointChooser
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, LinkedPipeline, ModuleLayout, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Pipeline

_BY_NAME = "If the stages only share a file name, list each with its real partners in `pipelines`"
_Module = TypeVar("_Module", ModuleLayout, EditedModule)
_Choice = tuple[tuple[str, str], ...]
"""Some variant axes, each with a value. A named variant is a value of the axis with no name."""
_Stages = dict[str, list[ModuleLayout]]
"""The variants of each of a pipeline's shaders."""
_Combinations = list[tuple[_Choice, list[ModuleLayout]]]
"""Ways to pick a module for each stage, each with the values of the axes."""
_GroupKey = Callable[[str], Hashable]
"""Takes the digest of a module's layout, and returns a key that is equal for layouts which link alike."""


def add_steps(plan: SetPlan) -> None:
    """Adds the step that links the set's pipelines, if it has any for this target, or any `_namesakes`."""
    recipe = LinkPipelines(plan.pipelines, tuple(_namesakes(plan)))
    if needs := [plan.asset_at(MANIFEST, path) for path in recipe.sources]:
        plan.add_for_set(PIPELINE, recipe, needs)


def _namesakes(plan: SetPlan) -> Iterator[PipelineMembers]:
    """Yields the GLSL shaders that are taken for one pipeline, such as `lit.vert` and `lit.frag` for `lit`.

    They are checked only because of `auto_bind`, so one at least has that. A group is left out if `pipelines`
    lists each of its shaders, and so says what they go with, or if two of them are of one stage.
    """
    listed = {path for pipeline in plan.pipelines for path, _ in pipeline.members}
    shaders = [shader for shader in plan.shaders if shader.language == "glsl"]
    if any(shader.settings.compile.assigns for shader in shaders):
        for stem, group in by_name(shaders):
            paths = [shader.path for shader in group]
            is_pipeline = len({shader.entries for shader in group}) == len(group) > 1
            if (
                is_pipeline
                and not listed.issuperset(paths)
                and any(s.settings.compile.assigns for s in group)
            ):
                yield pipeline_of(stem, ((path, None) for path in paths), group)


class LinkPipelines(Recipe, frozen=True):
    """The recipe that checks that each pipeline's stages fit together, and merges their layouts.

    It needs the manifest step of each member. `pipelines_of` decodes its value.
    """

    pipelines: tuple[PipelineMembers, ...]
    namesakes: tuple[PipelineMembers, ...] = ()
    """Stages that share a file name, which get only the checks for `auto_bind`, and no tables."""

    @property
    def sources(self) -> list[str]:
        """The path of each shader that is linked or checked."""
        groups = self.pipelines + self.namesakes
        return list(dict.fromkeys(path for group in groups for path, _ in group.members))

    async def make(self, work: Work) -> RecipeResult:
        """Links every pipeline, and returns them with the set's `_pipelines.json`.

        Raises ShaderError if any pipeline's stages do not fit together.
        """
        from shader_assets.layout.tables import with_common_flags, with_common_heaps

        linker = _Linker(work)
        linked = [combination for pipeline in self.pipelines for combination in linker.link(pipeline)]
        for group in self.namesakes:
            linker.check_auto_bind(group)
        if linker.problems:
            from shader_assets.steps.invalid.explain import at_declarations

            work.diagnostics += await at_declarations(work, linker.problems)
            if any(problem.level == "error" for problem in linker.problems):
                raise ShaderError(())
        named = [(combination.name, combination.pipeline) for combination in linked]
        tables = dict(with_common_flags(with_common_heaps(named)))
        document: dict[str, object] = {"format": "shader-assets.pipelines", "version": 1}
        if TARGETS[work.step.partition].language == "wgsl":
            document["describes"] = f"the .spv files; the WGSL's bindings are in {work.step.set}_webgpu.json"
        elif TARGETS[work.step.partition].language == "glsl":
            document["describes"] = "the sources; OpenGL's bindings are in each shader's .glsl.slots.json"
        document["pipelines"] = tables
        value = [
            (combination.name, tables[combination.name], combination.plain_name, combination.modules)
            for combination in linked
        ]
        return RecipeResult(value, work.outputs(None, work.store(documents.indented(document))))


class _Linker:
    """Links pipelines from the modules of a step's inputs, and gathers errors and warnings in `problems`."""

    def __init__(self, work: Work) -> None:
        self.problems: dict[Diagnostic, ModuleName | None] = {}
        """Each message, with a module that it is about."""
        self._modules: dict[Diagnostic, ModuleName | None] = {}
        """The same for messages that lack their pipeline's name as yet."""
        self._layout_of, self._interfaces = layout_loader(work.load), modules_of(work.inputs, ModuleLayout)
        self._numbers: dict[object, int] = {}
        self._table_key = cache(self._find_table_key)
        self._entry_points = EntryPointChooser(work, self._layout_of)
        self._by_source = grouped(enumerate(self._interfaces), lambda numbered: numbered[1].name.source)

    def _stages_of(self, pipeline: PipelineMembers) -> dict[str, list[ModuleLayout]]:
        """Returns the modules that can stand at each of a pipeline's stages, in the set's order."""
        own = dict(found for path in dict(pipeline.members) for found in self._by_source.get(path, ()))
        modules = [own[number] for number in sorted(own)]
        if pipeline.joined:
            taken = self._entry_points.taken_by(pipeline, {m.name: m.host_interface for m in modules})
            modules = [ModuleLayout(*pair) for pair in taken.items()]
        return variants_by_stage(pipeline, modules)

    def _alike_key(self, module: ModuleLayout) -> tuple[str, int]:
        """Returns a module's shader and its binding tables' serial number, to group variants by."""
        return module.name.shader, self._table_key(module.host_interface)

    def _find_table_key(self, host_interface: str) -> int:
        """Returns a serial number that layouts with the same binding tables and host blocks share.

        `host_interface` is the layout's digest. Layouts are compared without their capabilities, extensions,
        execution modes and the fields added since the first release. A linked pipeline's name has only the
        axes that change this number.
        """
        from shader_assets.layout.first_release import as_in_first_release

        layout = as_in_first_release(whole := self._layout_of(host_interface))
        # Direct3D's input layout goes by semantics, which Slang's names do not show.
        entries = tuple(
            replace(entry, modes=(), inputs=(own if whole.shader_model else entry).inputs)
            for entry, own in zip(layout.entry_points, whole.entry_points, strict=True)
        )
        layout = replace(layout, capabilities=(), extensions=(), entry_points=entries)
        return self._numbers.setdefault(layout, len(self._numbers))

    def link(self, pipeline: PipelineMembers) -> Iterator[LinkedPipeline]:
        """Yields the pipeline linked once for each combination of variants whose tables differ.

        Combinations that differ only in varyings or payloads are checked too, but not yielded.
        """
        try:
            stages = self._stages_of(pipeline)
        except ShaderError as error:
            self.problems |= dict.fromkeys(error.diagnostics)
            return
        link = cache(partial(self._link, dict(pipeline.joined)))
        alike = grouped((module for own in stages.values() for module in own), self._alike_key)
        named = variant_combinations(pipeline, stages, self._table_key)
        for choice, members in with_stand_ins(pipeline, stages, self._table_key, named):
            if linked := link(*members)[0]:
                name = ".".join([pipeline.name, *choice_traits(choice)])
                options = (alike[self._alike_key(member)] for member in members)
                yield LinkedPipeline(name, linked, pipeline.name, tuple(fitting_variants(choice, options)))
        # Variants that share their tables may still differ in a semantic or a payload.
        checked = variant_combinations(pipeline, stages, self._link_key)
        seen = {tuple(members) for _, members in checked}
        checked += [(choice, members) for choice, members in named if tuple(members) not in seen]
        self._add_problems(pipeline.name, {choice: link(*members)[1] for choice, members in checked})

    def _add_problems(self, name: str, found: dict[_Choice, list[Diagnostic]]) -> None:
        """Adds each of a pipeline's different messages to `problems` once, under the variants that have it.

        `found` has the messages of each combination. One that all with `FOG = 1` have starts `pipeline
        lit.FOG-1:`.
        """
        pairs = ((index, problem) for index, problems in enumerate(found.values()) for problem in problems)
        combinations = Subsets([choice_traits(choice) for choice in found])
        for problem, having in grouped(pairs, lambda pair: pair[1]).items():
            names = [".".join([name, *group]) for group in combinations.shared(index for index, _ in having)]
            named = replace(problem, text=f"pipeline {first_few(names)}: {problem.text}")
            self.problems[named] = self._modules[problem]

    def _in_sources(
        self, problems: Iterable[Diagnostic], members: Sequence[ModuleLayout]
    ) -> list[Diagnostic]:
        """Returns messages about linked modules with the sources' paths, and notes the module of each."""
        names, found = {member.name.shader: member.name for member in members}, []
        for problem in problems:
            name = names.get(problem.path or "")
            found.append(replace(problem, path=name.source) if name else problem)
            self._modules.setdefault(found[-1], name)
        return found

    def check_auto_bind(self, group: PipelineMembers) -> None:
        """Checks the numbers that `auto_bind` gave a group of stages, in every combination of variants."""
        from shader_assets.layout.link import check_auto_bind

        found, stages = {}, self._stages_of(group)
        for choice, members in variant_combinations(group, stages, self._link_key, must_fit=False):
            problems = check_auto_bind([(m.name.shader, self._layout_of(m.host_interface)) for m in members])
            advised = (replace(problem, text=f"{problem.text}. {_BY_NAME}") for problem in problems)
            found[choice] = self._in_sources(advised, members)
        self._add_problems(group.name, found)

    def _link_key(self, host_interface: str) -> Hashable:
        """Returns the serial number of a layout's binding tables, and its descriptors, varyings and payloads.

        `host_interface` is the layout's digest. Variants for which all of that is equal link alike. For DXIL,
        modes and features count too.
        """
        layout = self._layout_of(host_interface)
        varyings = tuple((entry.inputs, entry.outputs, entry.payloads) for entry in layout.entry_points)
        of_dxil = layout.shader_model and (layout.entry_points, layout.features)
        return self._table_key(host_interface), layout.descriptors, varyings, of_dxil

    def _link(
        self, joined: Container[str], *members: ModuleLayout
    ) -> "tuple[Pipeline | None, list[Diagnostic]]":
        """Links one module for each stage, and returns the merged layout with the errors and warnings.

        The layout is None if the stages do not fit. `joined` has the paths of the shaders with `one_module`,
        whose entry points are linked as modules of their own, so that messages name each.
        """
        from shader_assets.layout.link import link

        linked, found = None, list[Diagnostic]()
        parts = [p for m in members for p in (self._entry_points.each(m) if m.name.source in joined else [m])]
        try:
            linked = link([(part.name.shader, self._layout_of(part.host_interface)) for part in parts], found)
        except ShaderError as error:
            found += error.diagnostics
        if linked and (
            sources := {
                p.name.shader: replace(p.name, entry=None).shader for p in parts if p.name.source in joined
            }
        ):
            stages = (
                replace(stage, module=sources.get(stage.module, stage.module)) for stage in linked.stages
            )
            linked = replace(linked, stages=tuple(stages))
        return linked, self._in_sources(found, parts)


def linked_pipelines(work: Work) -> list[LinkedPipeline]:
    """Returns the set's linked pipelines, for a step that needs the pipeline step, or else none."""
    return [linked for record in work.inputs_of(PIPELINE) for linked in pipelines_of(record)]


def pipelines_of(record: Record) -> list[LinkedPipeline]:
    """Decodes the value that a set's pipeline step has stored in `record`, and returns its pipelines.

    Each has its stages' merged layout. A pipeline of the settings appears once for each combination of
    variants whose binding tables differ.
    """
    from shader_assets.layout import model

    values = modules_of([record], tuple[str, model.Pipeline, str, tuple[ModuleName, ...]])
    return [LinkedPipeline(*fields) for fields in values]


def variants_by_stage(pipeline: PipelineMembers, modules: Sequence[_Module]) -> dict[str, list[_Module]]:
    """Returns those of `modules` that belong to a pipeline, grouped by shader and entry point."""
    listed, stages = set(pipeline.members), dict[str, list[_Module]]()
    for module in modules:
        if (module.name.source, None) in listed or (module.name.source, module.name.entry) in listed:
            stages.setdefault(module.name.shader, []).append(module)
    return stages


def fitting_variants(choice: _Choice, stages: Iterable[Sequence[ModuleLayout]]) -> Iterator[ModuleName]:
    """Yields the modules of each stage whose variants agree with `choice`, or all of a stage's if none does.

    `stages` has, for each stage, the variants that have the right layout. Only their names are yielded.
    """
    chosen = dict(choice)
    for names in ([variant.name for variant in variants] for variants in stages):
        agreeing = [name for name in names if all(chosen.get(axis, own) == own for axis, own in name.choice)]
        yield from agreeing or names


def variant_combinations(
    pipeline: PipelineMembers, stages: _Stages, key_of: _GroupKey, *, must_fit: bool = True
) -> _Combinations:
    """Returns every way to pick one variant for each stage, such that shared axes have equal values.

    Each is the values of the axes, and the module of each stage. Axes that do not change `key_of` are left
    out. Raises ShaderError if there are too many ways, or with `must_fit` if there is none. Under
    `only_variants` there may be none, which means that the pipeline is not in use.
    """
    by_layout = [_by_layout(variants, key_of) for variants in stages.values()]
    must_fit = must_fit and not pipeline.is_narrowed
    if not (shared := matched_axes(pipeline, ((v.name for v in own) for own in stages.values()))):
        return _joined(pipeline, by_layout, must_fit)
    # The stages are matched on these axes too, which are dropped afterwards.
    own_axes = [{axis for axis, _ in next(iter(options))} for options in by_layout]
    matched = []
    for variants, options, own in zip(stages.values(), by_layout, own_axes, strict=True):
        kept = own | shared
        choices = (variant.name.choice for variant in variants)
        matched.append({_on_axes(choice, kept): options[_on_axes(choice, own)] for choice in choices})
    deciding = set[str]().union(*own_axes)
    found = {_on_axes(choice, deciding): members for choice, members in _joined(pipeline, matched, False)}
    return list(found.items()) if found or pipeline.is_narrowed else _joined(pipeline, by_layout, must_fit)


def with_stand_ins(
    pipeline: PipelineMembers, stages: _Stages, key_of: _GroupKey, found: _Combinations
) -> _Combinations:
    """Returns the combinations `found`, and those in which a variant stands in for an excluded one.

    A program may use these too. So they get tables if their stages fit, but are no error if they do not.
    """
    if pipeline.is_narrowed or not matched_axes(pipeline, ((v.name for v in own) for own in stages.values())):
        return found
    return _joined(pipeline, [_by_layout(variants, key_of) for variants in stages.values()], False)


def _on_axes(choice: _Choice, axes: set[str]) -> _Choice:
    """Returns the part of a choice that is on these axes."""
    return tuple(pair for pair in choice if pair[0] in axes)


def _joined(
    pipeline: PipelineMembers, stages: Iterable[dict[_Choice, ModuleLayout]], must_fit: bool
) -> _Combinations:
    """Returns every way to pick one of each stage's options, such that shared axes have equal values."""
    combinations: list[tuple[dict[str, str], list[ModuleLayout]]] = [({}, [])]
    for options in stages:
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
            if not must_fit:
                break
            source = next(iter(options.values())).name.source
            raise ShaderError(
                f"pipeline {pipeline.name}: no variant of {source} fits the other stages' variants"
            )
    return [(tuple(sorted(chosen.items())), members) for chosen, members in combinations]


def _by_layout(variants: Sequence[ModuleLayout], key_of: _GroupKey) -> dict[_Choice, ModuleLayout]:
    """Returns one of a stage's variants for each combination of the axes that change its layout.

    An axis is dropped if `key_of` is the same for all its values.
    """
    options = {variant.name.choice: variant for variant in variants}
    for dropped, _ in next(iter(options)):
        fewer: dict[_Choice, ModuleLayout] = {}
        for choice, variant in options.items():
            first = fewer.setdefault(tuple(pair for pair in choice if pair[0] != dropped), variant)
            if key_of(first.host_interface) != key_of(variant.host_interface):
                break
        else:
            options = fewer
    return options
