"""Slang's reflection and the Faset engine's manifest, beside each module."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.errors import ShaderError
from shader_assets.project.model import Language, Program
from shader_assets.steps.compile import CompileShader
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.steps.values import Binary, EditedModule, Refined, label, layout_loader, modules_of
from shader_assets.toolchain.unit import Unit

if TYPE_CHECKING:
    from shader_assets.spirv.layout import Layout

SLANG_SUFFIX, MANIFEST_SUFFIX = ".slang-reflection.json", ".reflection.json"


class Reflected(Struct, frozen=True, array_like=True):
    binary: Binary
    json: Digest


class ReflectSlang(Job[Reflected], frozen=True):
    """Compiles one entry point with Slang's reflection JSON. `program` is a slangc."""

    returns = Reflected
    unit: Unit
    language: Language
    program: Program | None = None

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def run(self, context: Context) -> Reflected:
        from shader_assets.toolchain import slang_reflection

        slangc = self.program.path if self.program else None
        compiled, json = slang_reflection.compile_unit(self.unit, self.language, context.read, slangc)
        context.warn(compiled.warnings)
        declared = context.store(compiled.declared) if compiled.declared else None
        return Reflected(
            Binary(context.store(compiled.spirv), len(compiled.spirv), declared), context.store(json)
        )


def manifest(work: Work, reflected: Reflected, refined: Refined, entry: str) -> bytes:
    from shader_assets.emit import faset

    layout = layout_loader(work.load)(refined.layout)
    return faset.manifest(work.load(reflected.json), work.load(refined.spirv), layout, entry)


class WriteFaset(Recipe, frozen=True):
    """Needs the edited step."""

    folder: str
    shader: CompileShader
    has_edits: bool

    async def make(self, work: Work) -> Product:
        shader, edited = self.shader, modules_of(work.inputs, EditedModule)
        if shader.language not in ("slang", "hlsl") or shader.dxc:
            raise ShaderError(
                "Faset's manifest is made from Slang's reflection, and Slang does not compile this shader; "
                'a rule can give it skip = ["faset"]'
            )
        stages, jobs = dict(shader.entries), []
        for name in (module.name for module in edited):
            defines = tuple(sorted((dict(shader.unit.defines) | dict(name.axes)).items()))
            unit = structs.replace(shader.unit, entry=name.entry, stage=stages[name.entry], defines=defines)
            jobs.append(ReflectSlang(unit, shader.language, shader.program))
        reflected = await work.run(jobs, [label(module.name) for module in edited])
        work.diagnostics.clear()  # The compiled step has given these warnings.
        if self.has_edits:
            await _refuse_unseen_edits(work, reflected, edited)
        outputs = []
        for module, each in zip(edited, reflected, strict=True):
            stem = f"{self.folder}/{module.name.path}"
            blob = work.store(manifest(work, each, module.refined, module.name.entry or "main"))
            outputs += [
                work.blob_output(stem + SLANG_SUFFIX, each.json),
                work.blob_output(stem + MANIFEST_SUFFIX, blob),
            ]
        return Product(outputs=outputs)


async def _refuse_unseen_edits(work: Work, reflected: list[Reflected], edited: list[EditedModule]) -> None:
    def places(layout: "Layout") -> object:
        ends = [(v.location, v.type) for each in layout.entry_points for v in (*each.inputs, *each.outputs)]
        return ends, [member.offset for block in layout.push_constants for member in block.members]

    load, untouched = layout_loader(work.load), Treatment(work.step.partition, validate=False)
    before = await work.run([Refine(each.binary, untouched) for each in reflected])
    if any(
        places(load(old.layout)) != places(load(new.refined.layout))
        for old, new in zip(before, edited, strict=True)
    ):
        raise ShaderError(
            "the edits move a location or a push constant, and Faset's manifest takes those from Slang's "
            "reflection; make that change in the source"
        )
