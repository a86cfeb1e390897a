"""Compiled modules to the `.spv` files that are shipped."""

from msgspec import structs

from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.steps.values import CompiledModule, EditedModule, label, modules_of


class EditShader(Recipe, frozen=True):
    """Needs the compiled step."""

    folder: str
    treatment: Treatment
    variant_optimize: tuple[tuple[str | None, tuple[str, ...]], ...] = ()
    """The flags of each named variant that has its own."""

    async def make(self, work: Work) -> Product:
        compiled = modules_of(work.inputs, CompiledModule)
        own = {name: structs.replace(self.treatment, optimize=flags) for name, flags in self.variant_optimize}
        done = await work.attempt(
            [Refine(each.binary, own.get(each.name.variant, self.treatment)) for each in compiled]
        )
        refined = work.report(done, [label(each.name) for each in compiled])
        edited = [EditedModule(each.name, result) for each, result in zip(compiled, refined, strict=True)]
        return Product(
            edited,
            [work.blob_output(f"{self.folder}/{each.name.path}.spv", each.refined.spirv) for each in edited],
            times=[each.seconds for each in done],
        )
