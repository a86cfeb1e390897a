"""The edit step, which turns a shader's compiled modules into the `.spv` files that are published."""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import Shifts
from shader_assets.engine.step import FinishedJob, Recipe, RecipeResult, Work
from shader_assets.kinds import COMPILED, EDITED
from shader_assets.project.model import Shader
from shader_assets.steps.edit_module import EditModule, FromHlsl, ModuleEditor
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import CompiledModule, EditedBinary, EditedModule, labels, modules_of


def add_steps(plan: SetPlan) -> None:
    """Adds an edit step for each of the set's shaders."""
    for shader in plan.shaders:
        plan.add(EDITED, shader, recipe(plan, shader), [plan.asset(COMPILED, shader)])


def recipe(plan: SetPlan, shader: Shader) -> "EditShader":
    """Returns the recipe that edits, optimises and validates a shader's modules for the plan's target."""
    options = structs.replace(shader.settings.edit, source_target=shader.source_target)
    named = ((entry, variant) for entry, _ in shader.entries for variant in shader.variants_of(entry).named)
    own = tuple(
        (entry, variant.name, variant.optimize) for entry, variant in named if variant.optimize is not None
    )
    hlsl = _from_hlsl(plan, shader) if shader.language == "hlsl" else None
    return EditShader(ModuleEditor(plan.target, options, plan.programs.get("spirv_opt"), hlsl=hlsl), own)


def _from_hlsl(plan: SetPlan, shader: Shader) -> FromHlsl:
    """Returns what validation must know of an HLSL shader: its packing, shifts and compiler's advice."""
    options = shader.settings.compile
    compiler = LANGUAGES[shader.language].compiler(options, plan.programs)
    return FromHlsl(options.hlsl_packing, options.hlsl.shifts != Shifts(), compiler.advice)


class EditShader(Recipe, frozen=True):
    """The recipe that edits, optimises and validates all modules of one shader. It needs the compile step."""

    editor: ModuleEditor
    variant_optimize: tuple[tuple[str | None, str | None, tuple[str, ...]], ...] = ()
    """The entry point, name and optimiser flags of each named variant that has flags of its own."""

    async def make(self, work: Work) -> RecipeResult:
        """Edits each compiled module in a job, and returns the edited modules and their `.spv` files."""
        compiled = modules_of(work.inputs, CompiledModule)
        done = await with_places(work, jobs := self.jobs(compiled), await work.attempt(jobs))
        return edit_result(work, compiled, work.report(done, labels(compiled)), [job.seconds for job in done])

    def jobs(self, compiled: Sequence[CompiledModule]) -> list[EditModule]:
        """Returns the job that edits each compiled module, with any optimiser flags of its own variant."""
        usual = self.editor
        own = {
            (entry, name): usual.with_options(optimize=flags) for entry, name, flags in self.variant_optimize
        }
        return [
            EditModule(module.binary, own.get((module.name.entry, module.name.variant), usual))
            for module in compiled
        ]


async def with_places(
    work: Work, jobs: Sequence[EditModule], done: Sequence[FinishedJob[EditedBinary]]
) -> Sequence[FinishedJob[EditedBinary]]:
    """Returns the finished edit jobs of a step's own shader, with the validator's errors at their lines."""
    if all(result.value for result in done):
        return done
    from shader_assets.steps.invalid.explain import explained

    return await explained(work, work.inputs[0], jobs, done)


def edit_result(
    work: Work, compiled: Sequence[CompiledModule], binaries: Sequence[EditedBinary], times: Sequence[float]
) -> RecipeResult:
    """Returns an edit step's result: a list of `EditedModule` as its value, and a `.spv` file for each.

    `binaries` and `times` are in the order of `compiled`, which gives the modules their names.
    """
    edited = [EditedModule(module.name, result) for module, result in zip(compiled, binaries, strict=True)]
    outputs = [file for module in edited for file in work.outputs(module.name.path, module.binary.spirv)]
    return RecipeResult(edited, outputs, times=times)
