"""A shader's text in another language, and a set's slot maps for its host code."""

from collections.abc import Sequence
from functools import partial

import msgspec

from shader_assets.engine.files import digest
from shader_assets.engine.step import Output, Product, Recipe, Record, Work
from shader_assets.errors import ShaderError
from shader_assets.spirv.slots import SlotMap
from shader_assets.steps import cross_jobs
from shader_assets.steps.cross_jobs import CrossReflect, Subject, Translate, Wish
from shader_assets.steps.values import CrossModule, EditedModule, label, modules_of
from shader_assets.toolchain.cross.options import REFLECTION


def slots_file(slots: SlotMap) -> bytes:
    document = {"format": "shader-assets.slots", "version": 1, **msgspec.structs.asdict(slots)}
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def advice(name: str, target: str, mandatory: bool) -> str:
    how = f"give it `targets` without {target}" if mandatory else f'set `skip = ["{name}"]`'
    return (
        f"to build {target} without {'it' if mandatory else f'its {name}'}, {how} in a rule that matches it"
    )


def _subjects(record: Record, wish: Wish, tool: str) -> list[tuple[EditedModule, Subject]]:
    modules = modules_of([record], EditedModule)
    return [(each, cross_jobs.subject_of(each.refined, wish, tool)) for each in modules]


class TranslateShader(Recipe, frozen=True):
    """Needs the shader's edited step, then those of the shaders that pipelines join to it."""

    folder: str
    wishes: tuple[Wish, ...]
    """One for each step that it needs."""
    mandatory: bool
    tool: str

    async def make(self, work: Work) -> Product:
        cross_jobs.require(self.tool)
        group = [_subjects(*pair, self.tool) for pair in zip(work.inputs, self.wishes, strict=True)]
        slots = await cross_jobs.shared_slots(work, [subject for each in group for _, subject in each])
        names, language = [module.name for module, _ in group[0]], self.wishes[0].language
        done = await work.attempt([Translate(subject, slots.get(subject)) for _, subject in group[0]])
        done = cross_jobs.advised(done, advice(language, work.step.partition, self.mandatory))
        value, outputs = [], []
        for name, result in zip(names, work.report(done, [label(name) for name in names]), strict=True):
            path = f"{self.folder}/{name.path}.{language}"
            value.append(CrossModule(name, language, result.text))
            outputs.append(work.blob_output(path, result.text))
            outputs.append(
                Output(f"{path}.slots.json", work.stamp(result.slots), partial(slots_file, result.slots))
            )
        return Product(value, outputs, times=[each.seconds for each in done])


class WriteCrossReflection(Recipe, frozen=True):
    """Needs the shader's edited step."""

    folder: str
    tool: str

    async def make(self, work: Work) -> Product:
        cross_jobs.require(self.tool)
        modules = modules_of(work.inputs, EditedModule)
        done = await work.attempt([CrossReflect(each.refined.spirv, self.tool) for each in modules])
        done = cross_jobs.advised(done, advice(REFLECTION, work.step.partition, mandatory=False))
        texts = work.report(done, [label(each.name) for each in modules])
        paths = [f"{self.folder}/{each.name.path}.{REFLECTION}.json" for each in modules]
        return Product(outputs=[work.blob_output(*pair) for pair in zip(paths, texts, strict=True)])


class GatherSlots(Recipe, frozen=True):
    """Needs the edited steps. Its value lists (module, map), and stops a body edit before the host code.

    It asks for the same jobs as the translating steps, and does not need those steps: a shader that one
    language cannot express must not cost the set its host code.
    """

    groups: tuple[tuple[tuple[int, Wish], ...], ...]
    """The shaders that share slots in one language, as indexes into its needs."""
    tool: str

    async def make(self, work: Work) -> Product:
        members = []
        for group in self.groups if self.tool else ():
            members += await self._jobs(work, group)
        done = await work.attempt([job for _, job in members])
        pairs = zip(members, done, strict=True)
        value = [(module.name, each.value.slots) for (module, _), each in pairs if each.value]
        return Product(
            value, version=digest(msgspec.msgpack.encode(value)), provisional=len(value) < len(done)
        )

    async def _jobs(
        self, work: Work, group: Sequence[tuple[int, Wish]]
    ) -> list[tuple[EditedModule, Translate]]:
        members = [pair for index, wish in group for pair in _subjects(work.inputs[index], wish, self.tool)]
        try:
            slots = await cross_jobs.shared_slots(work, [subject for _, subject in members])
        except ShaderError:  # The translating steps report it.
            return []
        return [(module, Translate(subject, slots.get(subject))) for module, subject in members]
