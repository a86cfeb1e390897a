"""The compile and edit steps of the target `d3d12`, whose modules are DXIL.

DXC optimises, strips, validates and signs DXIL, and any later change would break the signature. So the edit
step publishes DXC's bytes as they are, and only reads their layout and figures.
"""

from collections.abc import Iterable

from msgspec import msgpack

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import COMPILED, EDITED
from shader_assets.layout import figures
from shader_assets.project.model import Shader
from shader_assets.spirv.target import TARGETS
from shader_assets.steps import compile
from shader_assets.steps.edit import edit_result
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import Binary, CompiledModule, EditedBinary, labels, modules_of
from shader_assets.toolchain import dxc

_TRANSLATE = 'To run it on Direct3D, translate it with emit = ["hlsl"], and compile that text'


def add_steps(plan: SetPlan) -> None:
    """Adds a compile step and an edit step for each shader. One that cannot become DXIL only fails."""
    for shader in plan.shaders:
        problem = shader.problem or _problem(plan, shader)
        plan.add(COMPILED, shader, Refuse(problem) if problem else compile.recipe(plan, shader))
    for shader in plan.shaders:
        plan.add(EDITED, shader, PublishDxil(), [plan.asset(COMPILED, shader)])


def _problem(plan: SetPlan, shader: Shader) -> Diagnostic | None:
    """Returns the error that keeps a shader from becoming DXIL, or None."""
    if not (language := LANGUAGES[shader.language]).to_dxil:
        able = " or ".join(other.title for other in LANGUAGES.values() if other.to_dxil)
        return Diagnostic(
            f"{plan.target} is compiled from {able}, and this shader is {language.title}; "
            f"{TARGETS[plan.target].how_to_leave_out}. {_TRANSLATE}"
        )
    if "dxc" not in plan.programs:
        return Diagnostic(f"{plan.target} needs a DXC, and none was found; {dxc.HOW_TO_GET}")
    return None


class PublishDxil(Recipe, frozen=True):
    """The recipe that publishes a shader's DXIL, and reads the layout of each module from it."""

    async def make(self, work: Work) -> RecipeResult:
        """Reflects each compiled module in a job, and returns the modules and their `.dxil` files."""
        compiled = modules_of(work.inputs, CompiledModule)
        done = await work.attempt([ReflectDxil(module.binary) for module in compiled])
        return edit_result(work, compiled, work.report(done, labels(compiled)), [job.seconds for job in done])


class ReflectDxil(Job[EditedBinary], frozen=True):
    """The job that reads the layout and the figures of one DXIL container."""

    returns = EditedBinary
    binary: Binary

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the container, of any reflection beside it, and of its source's facts."""
        binary = self.binary
        return filter(None, [binary.spirv, binary.declared, binary.reflection, binary.facts])

    def run(self, context: Context) -> EditedBinary:
        """Stores the layout, and returns its digest with the module's and with the figures."""
        from shader_assets.dxil.container import debug_name
        from shader_assets.layout.direct3d.root_signatures import beyond_root_constants
        from shader_assets.layout.dxil.reflect import instructions, reflect
        from shader_assets.layout.fingerprint import packed_host_interface
        from shader_assets.layout.stages import stages_of

        binary, container = self.binary, context.load(self.binary.spirv)
        reflection = context.load(binary.declared) if binary.declared else None
        facts = binary.source_facts(context.load)
        layout = reflect(container, reflection, facts)
        if binary.reflection and facts:
            from shader_assets.compilers.slang_to_dxil.names import with_source_names

            layout = with_source_names(layout, context.load(binary.reflection), facts)
        if signature := layout.root_signature:
            for stage in stages_of("", layout):
                texts = beyond_root_constants(stage, signature, "its root signature")
                context.warn(Diagnostic(text, level="warning") for text in texts)
        return EditedBinary(
            binary.spirv,
            figures.measure(container, layout, instructions=instructions(container, reflection)),
            context.store(msgpack.encode(layout)),
            context.store(packed_host_interface(layout)),
            twin=(binary.pdb, debug_name(container)) if binary.pdb else None,
        )
