"""Connects the C++ and Rust generators to the build: what their steps need, read and publish."""

from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from typing import Self

from msgspec import structs

from shader_assets import kinds
from shader_assets.base.grouping import grouped
from shader_assets.base.memo import Memo
from shader_assets.engine.step import Output, Recipe, RecipeResult, Record, Work
from shader_assets.outputs.host.model import Embedded, Generated, Reflected, ReflectedSet, SetName
from shader_assets.project.model import HostTypes
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, ModuleLayout, TranslatedModule, layout_loader, modules_of

LAYOUT_KINDS = (kinds.MANIFEST, kinds.PIPELINE, kinds.SLOTS)
"""The kinds of step whose values a `LayoutRecipe` reads."""
_EMBEDDED = Memo[list[Embedded]](2**26, item_bytes=2**10)
"""The modules of edit steps, by the digest of the step's value. An edit changes only one of them."""


def set_name(plan: SetPlan) -> SetName:
    """Returns the name, target and C++ namespace of the set that is being planned."""
    return SetName(plan.set.name, plan.target, plan.set.cpp_namespace)


def layout_needs(plan: SetPlan) -> list[str]:
    """Returns the assets that a `LayoutRecipe` reads: the set's manifests, pipelines and slot maps.

    If the set has translations, this also adds the step that gathers their slot maps, unless the plan has it.
    """
    if plan.assets(*kinds.TRANSLATIONS.values()):
        from shader_assets.outputs.cross import steps as translations

        translations.add_slots_step(plan)
    return plan.assets(*LAYOUT_KINDS)


def text_needs(plan: SetPlan) -> list[str]:
    """Returns the assets of the translations whose text is to be embedded in host code."""
    return [
        plan.asset(translation, shader)
        for translation in plan.formats
        if translation.name in kinds.TRANSLATIONS
        for shader in plan.shaders_for(translation)
        if shader.settings.cross and shader.settings.cross.of(translation.name).embed
    ]


def embedded(work: Work) -> list[Embedded]:
    """Returns the modules to embed, with their translations, from the steps that `work` needs."""
    translated = modules_of(work.inputs_of(*kinds.TRANSLATIONS.values()), TranslatedModule)
    by_module = grouped(translated, lambda module: module.name)
    texts = {name: tuple((m.language, m.text) for m in group) for name, group in by_module.items()}
    modules: list[Embedded] = []
    for record in work.inputs_of(kinds.EDITED):
        modules += _EMBEDDED.get_or_make(record.digest, partial(_decode, record))
    return [structs.replace(m, texts=texts.get(m.name, ())) for m in modules] if texts else modules


def _decode(record: Record) -> list[Embedded]:
    """Returns the modules in the record of one shader's edit step."""
    return [Embedded.of(module.name, module.binary) for module in modules_of([record], EditedModule)]


class LayoutRecipe(Recipe, frozen=True):
    """The base of the recipes that write a set's layouts as host code. Their steps need `layout_needs`."""

    set: SetName
    host_types: HostTypes
    languages: tuple[tuple[str, str], ...]
    """Each shader's path and source language. Only the host's own matrix types need them; else empty."""
    from_slang: tuple[str, ...] = ()
    """The paths of the shaders whose structs have Slang's names."""

    @classmethod
    def of(cls, plan: SetPlan, host_types: HostTypes) -> Self:
        """Returns the recipe for the set and target that `plan` is for."""
        languages = tuple((shader.path, shader.language) for shader in plan.shaders if host_types.types)
        from_slang = tuple(shader.path for shader in plan.shaders if shader.language == "slang")
        return cls(set_name(plan), host_types, languages, from_slang)

    def reflected(self, work: Work) -> ReflectedSet:
        """Returns the set's layouts, slot maps and pipelines, from the results of the steps that it needs."""
        from shader_assets.layout.slots import SlotMap
        from shader_assets.steps.pipelines import linked_pipelines

        layout, languages = layout_loader(work.load), dict(self.languages)
        pairs = grouped(
            modules_of(work.inputs_of(kinds.SLOTS), tuple[ModuleName, SlotMap, str]), itemgetter(0)
        )
        slots = {name: tuple(slot_map for _, slot_map, _ in group) for name, group in pairs.items()}
        from_slang = frozenset(self.from_slang)
        modules = [
            Reflected(
                m.name,
                layout(m.host_interface),
                slots.get(m.name, ()),
                languages.get(m.name.source),
                m.name.source in from_slang,
            )
            for m in modules_of(work.inputs_of(kinds.MANIFEST), ModuleLayout)
        ]
        return ReflectedSet(self.set, modules, linked_pipelines(work), self.host_types)


def result(work: Work, files: Iterable[Generated]) -> RecipeResult:
    """Returns a step's result that publishes `files` in the target's folder, rendering only changed ones."""
    folder = work.step.partition
    return RecipeResult(outputs=[Output(f"{folder}/{f.name}", work.key(f.inputs), f.render) for f in files])
