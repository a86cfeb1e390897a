"""The `.spv` files of opengl4.5: edited for Vulkan, then translated with the slots that their GLSL has."""

from collections.abc import Iterable

from msgspec import msgpack, structs

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.kinds import COMPILED, EDITED, TRANSLATIONS
from shader_assets.layout import figures
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross import steps as translations
from shader_assets.outputs.cross.jobs import Dialect, Translatable
from shader_assets.project.cross_options import GlslOptions
from shader_assets.steps import edit
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import CompiledModule, EditedBinary, labels, modules_of


def add_steps(plan: SetPlan) -> None:
    glsl, spirv_cross = TRANSLATIONS["glsl"], find_spirv_cross.identity(plan.recorder)
    for group in translations.slot_groups(plan, glsl):
        shader, edits = group[0], tuple(edit.recipe(plan, each) for each in group)
        dialects = tuple(translations.dialect(plan, each, glsl) for each in group)
        # The peers' compiled steps and not their edited ones, which need this shader in turn.
        needs = [plan.asset(COMPILED, each) for each in group]
        if dialects[0].from_opengl:
            plan.add(EDITED, shader, edits[0], needs[:1])
        else:
            plan.add(EDITED, shader, EditForOpenGl(edits, dialects, spirv_cross), needs)


class ToOpenGl(Job[EditedBinary], frozen=True):
    returns = EditedBinary
    edited: EditedBinary
    module: Translatable
    slots: SlotMap | None
    editor: ModuleEditor

    def blobs(self) -> Iterable[Digest]:
        return self.module.spirv, self.module.layout

    def run(self, context: Context) -> EditedBinary:
        from shader_assets.layout.fingerprint import packed_contract
        from shader_assets.outputs.cross.opengl.spirv import to_opengl
        from shader_assets.spirv.module import is_library, requirements

        (spirv, layout), options = self.module.load(context), self.module.dialect.options
        assert isinstance(options, GlslOptions)
        if is_library(spirv):  # OpenGL cannot link SPIR-V, so only the text is of use there.
            return self.edited
        spirv = to_opengl(spirv, layout, options, self.slots)
        self.editor.check(spirv)
        spirv = self.editor.finish(context, spirv)
        capabilities, extensions = requirements(spirv)
        layout = structs.replace(layout, capabilities=capabilities, extensions=extensions)
        return structs.replace(
            self.edited,
            spirv=context.store(spirv),
            figures=figures.measure(spirv, layout),
            layout=context.store(msgpack.encode(layout)),
            contract=context.store(packed_contract(layout)),
            for_vulkan=(self.module.spirv, self.module.layout),
        )


def _for_vulkan(job: EditModule) -> EditModule:
    # The newest Vulkan takes every module, and the translation says what OpenGL lacks.
    target = job.editor.options.source_target or "vulkan1.4"
    return EditModule(job.binary, structs.replace(job.editor, target=target))


class EditForOpenGl(Recipe, frozen=True):
    """Needs the shader's compiled step, then those of the shaders that pipelines join to it."""

    edits: tuple[edit.EditShader, ...]
    dialects: tuple[Dialect, ...]
    """One of each for every step that it needs."""
    spirv_cross: str

    async def make(self, work: Work) -> Product:
        jobs.require(self.spirv_cross)
        compiled = [modules_of([record], CompiledModule) for record in work.inputs]
        edit_jobs = [each.jobs(modules) for each, modules in zip(self.edits, compiled, strict=True)]
        dialects = [dialect for dialect, each in zip(self.dialects, edit_jobs, strict=True) for _ in each]
        first = await work.attempt([_for_vulkan(job) for each in edit_jobs for job in each])
        names = labels(compiled[0])
        own = work.report(first[: len(names)], names)
        group = [
            translations.translatable(each.value, dialect, self.spirv_cross)
            for each, dialect in zip(first, dialects, strict=True)
            if each.value  # A peer's own step reports its failure.
        ]
        slots = await jobs.shared_slots(work, group)
        second = await work.attempt(
            [
                ToOpenGl(edited, module, slots.get(module), job.editor)
                for edited, module, job in zip(own, group, edit_jobs[0], strict=False)
            ]
        )
        edited = work.report(translations.with_advice(second, "glsl", work.step.partition), names)
        times = [a.seconds + b.seconds for a, b in zip(first, second, strict=False)]
        return edit.product(work, compiled[0], edited, times)
