"""The steps of the format `faset`, which write Slang's reflection and Faset's manifest beside each module."""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.compilers.languages import HLSL_BY_SLANG, SLANG
from shader_assets.compilers.unit import Unit
from shader_assets.engine.files import Digest
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, RecipeResult, Work
from shader_assets.errors import ShaderError
from shader_assets.kinds import EDITED
from shader_assets.project.model import EditOptions
from shader_assets.steps import compile
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import Binary, EditedBinary, EditedModule, labels, layout_loader, modules_of


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds a step for each shader that writes Faset's two JSON files for each of its modules."""
    for shader in plan.shaders_for(kind):
        recipe = WriteFaset(compile.recipe(plan, shader), bool(shader.settings.edit.edits))
        plan.add(kind, shader, recipe, [plan.asset(EDITED, shader)])


def compile_with_reflection(unit: Unit) -> compile.Compile:
    """Returns the job that compiles `unit` with Slang and keeps Slang's reflection JSON.

    The job does not count toward the modules that a build reports as compiled.
    """
    return compile.Compile(structs.replace(unit, reflection=True), SLANG, counted=False)


def files(work: Work, binary: Binary, edited: EditedBinary, entry: str) -> tuple[Digest, Digest]:
    """Returns the digests of one module's two JSON files: Slang's reflection, and then Faset's manifest.

    `binary` comes from `compile_with_reflection`, and `edited` is the module that the manifest describes.
    """
    from shader_assets.compat.faset import manifest as faset

    assert binary.reflection
    layout = layout_loader(work.load)(edited.layout)
    manifest = faset.manifest(work.load(binary.reflection), work.load(edited.spirv), layout, entry)
    return binary.reflection, work.store(manifest)


class WriteFaset(Recipe, frozen=True):
    """The recipe that writes Faset's two JSON files for each module of a shader. It needs the edit step."""

    shader: compile.CompileShader
    has_edits: bool

    async def make(self, work: Work) -> RecipeResult:
        """Compiles the shader again with reflection, and returns the JSON files to publish.

        Raises ShaderError if Slang is not the shader's compiler, or its reflection does not fit an edited
        module.
        """
        if self.shader.compiler not in (SLANG, HLSL_BY_SLANG):
            raise ShaderError(
                "Faset's manifest is made from Slang's reflection, and Slang does not compile this shader; "
                'a rule can give it skip = ["faset"]'
            )
        if self.shader.joined:
            raise ShaderError(
                "Faset's manifest describes a module with one entry point, `main`; a rule can give this "
                'shader `one_module = false` or skip = ["faset"]'
            )
        edited = modules_of(work.inputs, EditedModule)
        jobs = [compile_with_reflection(self.shader.unit_of(module.name)) for module in edited]
        binaries = await work.run(jobs, labels(edited))
        work.diagnostics.clear()  # The compile step has given these warnings.
        is_hlsl = self.shader.compiler == HLSL_BY_SLANG
        if is_hlsl and await _has_moved(work, binaries, edited, with_descriptors=True):
            raise ShaderError(
                "Faset's manifest is made from Slang's reflection, which has other locations, bindings or "
                'offsets than DXC gives this HLSL; a rule can give it language = "slang" or skip = ["faset"]'
            )
        if (
            self.has_edits
            and not is_hlsl
            and await _has_moved(work, binaries, edited, with_descriptors=False)
        ):
            raise ShaderError(
                "the edits move a location or a push constant, and Faset's manifest takes those from Slang's "
                "reflection; make that change in the source"
            )
        outputs = []
        for module, binary in zip(edited, binaries, strict=True):
            outputs += work.outputs(
                module.name.path, *files(work, binary, module.binary, module.name.entry or "main")
            )
        return RecipeResult(outputs=outputs)


async def _has_moved(
    work: Work, binaries: Sequence[Binary], edited: Sequence[EditedModule], *, with_descriptors: bool
) -> bool:
    """Returns whether an edited module's locations or push offsets differ from those that Slang reflected.

    `binaries` are the modules that came with the reflection, one for each of `edited`. `with_descriptors`
    also compares the descriptors' names, bindings and members.
    """
    load, untouched = layout_loader(work.load), ModuleEditor(work.step.partition, EditOptions(validate=False))

    def positions(binary: EditedBinary) -> object:
        """Returns the locations, offsets and bindings to compare for one module."""
        layout = load(binary.layout)
        return (
            [(v.location, v.type) for entry in layout.entry_points for v in (*entry.inputs, *entry.outputs)],
            [member.offset for block in layout.push_constants for member in block.members],
            with_descriptors and [(d.name, d.where, d.members) for d in layout.descriptors],
        )

    before = await work.run([EditModule(binary, untouched) for binary in binaries])
    return any(positions(old) != positions(new.binary) for old, new in zip(before, edited, strict=True))
