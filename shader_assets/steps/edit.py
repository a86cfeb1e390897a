"""Compiled modules to the `.spv` files that are shipped."""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import Shifts
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.kinds import COMPILED, EDITED
from shader_assets.project.model import Shader
from shader_assets.steps.edit_module import EditModule, FromHlsl, ModuleEditor
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import CompiledModule, EditedBinary, EditedModule, labels, modules_of


def add_steps(plan: SetPlan) -> None:
    for shader in plan.shaders:
        plan.add(EDITED, shader, recipe(plan, shader), [plan.asset(COMPILED, shader)])


def recipe(plan: SetPlan, shader: Shader) -> "EditShader":
    options = structs.replace(shader.settings.edit, source_target=shader.source_target)
    named = ((entry, each) for entry, _ in shader.entries for each in shader.variants_of(entry).named)
    own = tuple((entry, each.name, each.optimize) for entry, each in named if each.optimize is not None)
    hlsl = _from_hlsl(plan, shader) if shader.language == "hlsl" else None
    return EditShader(ModuleEditor(plan.target, options, plan.programs.get("spirv_opt"), hlsl=hlsl), own)


def _from_hlsl(plan: SetPlan, shader: Shader) -> FromHlsl:
    options, compiler = shader.settings.compile, LANGUAGES[shader.language].compiler(plan.programs)
    return FromHlsl(options.hlsl_packing, options.hlsl.shifts != Shifts(), compiler.advice)


class EditShader(Recipe, frozen=True):
    """Needs the compiled step."""

    editor: ModuleEditor
    variant_optimize: tuple[tuple[str | None, str | None, tuple[str, ...]], ...] = ()
    """The entry point, name and flags of each named variant that has its own."""

    async def make(self, work: Work) -> Product:
        compiled = modules_of(work.inputs, CompiledModule)
        done = await work.attempt(self.jobs(compiled))
        return product(work, compiled, work.report(done, labels(compiled)), [each.seconds for each in done])

    def jobs(self, compiled: Sequence[CompiledModule]) -> list[EditModule]:
        usual = self.editor
        own = {
            (entry, name): structs.replace(usual, options=structs.replace(usual.options, optimize=flags))
            for entry, name, flags in self.variant_optimize
        }
        return [
            EditModule(each.binary, own.get((each.name.entry, each.name.variant), usual)) for each in compiled
        ]


def product(
    work: Work, compiled: Sequence[CompiledModule], binaries: Sequence[EditedBinary], times: Sequence[float]
) -> Product:
    edited = [EditedModule(each.name, result) for each, result in zip(compiled, binaries, strict=True)]
    outputs = [file for each in edited for file in work.outputs(each.name.path, each.binary.spirv)]
    return Product(edited, outputs, times=times)
