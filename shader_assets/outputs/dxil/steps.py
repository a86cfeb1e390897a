"""The steps of the format `dxil`, which write DXIL for Direct3D 12 beside each module.

DXIL is compiled from the HLSL source, so such a step needs no other step.
"""

from typing import cast

from msgspec import structs

from shader_assets.compilers.languages import DXIL
from shader_assets.compilers.unit import Shifts
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.project.model import Shader
from shader_assets.project.variants import effective_defines
from shader_assets.steps import compile
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import CompiledModule
from shader_assets.toolchain import dxc

# The target makes no difference, so all targets ask for the same jobs.
_ANY_TARGET = "vulkan1.3"
_SKIP = 'a rule can give it skip = ["dxil"]'


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds a step for each shader that compiles it to DXIL, or that fails with the reason why it cannot."""
    for shader in plan.shaders_for(kind):
        problem = shader.problem or _problem(plan, shader)
        plan.add(kind, shader, Refuse(problem) if problem else WriteDxil(_recipe(plan, shader)))


def _problem(plan: SetPlan, shader: Shader) -> Diagnostic | None:
    """Returns the error that keeps a shader from becoming DXIL, or None. It takes HLSL, and a DXC."""
    if shader.language != "hlsl":
        return Diagnostic(f"DXIL is compiled from HLSL, and this shader is not HLSL; {_SKIP}")
    if DXIL.tool not in plan.programs:
        return Diagnostic(f"DXIL needs a DXC, and none was found; {dxc.HOW_TO_GET}")
    return None


def _recipe(plan: SetPlan, shader: Shader) -> compile.CompileShader:
    """Returns the recipe that compiles a shader to DXIL, with `dxil_defines` and no Vulkan-only options."""
    recipe, settings = compile.recipe(plan, shader, DXIL), shader.settings
    options = structs.replace(
        recipe.unit.options,
        defines=effective_defines(settings.compile.defines + settings.dxil_defines),
        debug=bool(settings.compile.debug) and not settings.edit.is_stripped,
        hlsl=structs.replace(recipe.unit.options.hlsl, shifts=Shifts(), packing=None),
    )
    return structs.replace(recipe, unit=structs.replace(recipe.unit, target=_ANY_TARGET, options=options))


class WriteDxil(Recipe, frozen=True):
    """The recipe that compiles each entry point and variant of one HLSL shader to a DXIL file."""

    shader: compile.CompileShader

    async def make(self, work: Work) -> RecipeResult:
        """Compiles the shader, and returns the DXIL files to publish."""
        compiled = await self.shader.make(work)
        modules = cast(list[CompiledModule], compiled.value)
        outputs = [file for module in modules for file in work.outputs(module.name.path, module.binary.spirv)]
        return RecipeResult(outputs=outputs, times=compiled.times)
