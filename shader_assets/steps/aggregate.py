"""A set's host code. Arrays follow the modules' bytes, and structs only their layouts."""

from collections.abc import Iterable
from typing import TypeVar

from shader_assets.emit.model import Embedded, Generated, ModuleName, Reflected, SetName
from shader_assets.engine.step import Output, Product, Recipe, Work
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.values import (
    TRANSLATIONS,
    CrossModule,
    EditedModule,
    Interface,
    layout_loader,
    modules_of,
)

T = TypeVar("T")


def _by_module(pairs: Iterable[tuple[ModuleName, T]]) -> dict[ModuleName, tuple[T, ...]]:
    found: dict[ModuleName, tuple[T, ...]] = {}
    for name, value in pairs:
        found[name] = (*found.get(name, ()), value)
    return found


def _embedded(work: Work) -> list[Embedded]:
    texts = _by_module(
        (each.name, (each.language, each.text))
        for each in modules_of(work.of_stage(*TRANSLATIONS), CrossModule)
    )
    return [
        Embedded(
            each.name,
            each.refined.spirv,
            each.refined.size,
            each.refined.function_offsets,
            texts.get(each.name, ()),
        )
        for each in modules_of(work.of_stage("edited"), EditedModule)
    ]


def _reflected(work: Work) -> list[Reflected]:
    from shader_assets.spirv.slots import SlotMap

    layout = layout_loader(work.load)
    slots = _by_module(modules_of(work.of_stage("slots"), tuple[ModuleName, SlotMap]))
    return [
        Reflected(each.name, layout(each.contract), slots.get(each.name, ()))
        for each in modules_of(work.of_stage("manifest"), Interface)
    ]


def _product(work: Work, files: Iterable[Generated]) -> Product:
    folder = work.step.partition
    return Product(outputs=[Output(f"{folder}/{f.name}", work.stamp(f.inputs), f.render) for f in files])


class WriteArrays(Recipe, frozen=True):
    """Needs the edited steps, and the translations to embed."""

    set: SetName
    cpp_files: int | None

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import cpp

        return _product(work, cpp.files(self.set, _embedded(work), work.load, self.cpp_files))


class WriteStructs(Recipe, frozen=True):
    """Needs the manifest steps, the pipelines and the slot maps."""

    set: SetName

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import cpp_layout

        pipelines = linked_pipelines(work.of_stage("pipeline"))
        return _product(work, [cpp_layout.file(self.set, _reflected(work), pipelines)])


class WriteRust(Recipe, frozen=True):
    """Needs the edited and manifest steps, the pipelines and the slot maps."""

    set: SetName

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import rust

        pipelines = linked_pipelines(work.of_stage("pipeline"))
        return _product(work, [rust.file(self.set, _embedded(work), _reflected(work), pipelines, work.load)])
