"""The `.spv` files of opengl4.5: refined for Vulkan, then translated with the slots that their GLSL has."""

from collections.abc import Iterable

from msgspec import structs

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.spirv.slots import SlotMap
from shader_assets.steps import cross_jobs
from shader_assets.steps.cross import advice
from shader_assets.steps.cross_jobs import Subject, Wish
from shader_assets.steps.edit import EditShader
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.steps.values import CompiledModule, Refined, label, modules_of
from shader_assets.toolchain.cross.options import GlslOptions


class ToOpenGl(Job[Refined], frozen=True):
    returns = Refined
    refined: Refined
    subject: Subject
    slots: SlotMap | None
    treatment: Treatment

    def blobs(self) -> Iterable[Digest]:
        return self.subject.spirv, self.subject.layout

    def run(self, context: Context) -> Refined:
        from shader_assets.spirv import module
        from shader_assets.toolchain.cross.opengl import to_opengl

        (spirv, layout), options = self.subject.load(context), self.subject.wish.options
        assert isinstance(options, GlslOptions)
        if module.is_library(spirv):  # OpenGL cannot link SPIR-V, so only the text is of use there.
            return self.refined
        spirv = to_opengl(spirv, layout, options, self.slots)
        self.treatment.check(spirv)
        spirv = self.treatment.finish(context, spirv)
        return structs.replace(
            self.refined,
            spirv=context.store(spirv),
            size=len(spirv),
            instructions=module.count_instructions(spirv),
            for_vulkan=self.subject.spirv,
        )


def _for_vulkan(job: Refine) -> Refine:
    if job.treatment.source_target == "opengl4.5":
        return job
    # The newest Vulkan takes every module, and the translation says what OpenGL lacks.
    target = job.treatment.source_target or "vulkan1.4"
    return Refine(job.binary, structs.replace(job.treatment, target=target))


class EditForOpenGl(Recipe, frozen=True):
    """Needs the shader's compiled step, then those of the shaders that pipelines join to it."""

    edits: tuple[EditShader, ...]
    wishes: tuple[Wish, ...]
    """One of each for every step that it needs."""
    tool: str

    async def make(self, work: Work) -> Product:
        cross_jobs.require(self.tool)
        compiled = [modules_of([record], CompiledModule) for record in work.inputs]
        jobs = [edit.jobs(modules) for edit, modules in zip(self.edits, compiled, strict=True)]
        wishes = [wish for wish, each in zip(self.wishes, jobs, strict=True) for _ in each]
        first = await work.attempt([_for_vulkan(job) for each in jobs for job in each])
        labels = [label(each.name) for each in compiled[0]]
        own = work.report(first[: len(labels)], labels)
        subjects = [
            cross_jobs.subject_of(each.value, wish, self.tool)
            for each, wish in zip(first, wishes, strict=True)
            if each.value  # A peer's own step reports its failure.
        ]
        slots = await cross_jobs.shared_slots(work, subjects)
        second = await work.attempt(
            [
                ToOpenGl(refined, subject, slots.get(subject), job.treatment)
                for refined, subject, job in zip(own, subjects, jobs[0], strict=False)
            ]
        )
        refined = work.report(cross_jobs.advised(second, advice("glsl", "opengl4.5", mandatory=True)), labels)
        times = [a.seconds + b.seconds for a, b in zip(first, second, strict=False)]
        return self.edits[0].product(work, compiled[0], refined, times)
