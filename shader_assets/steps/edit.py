"""Compiled modules to the `.spv` files that are shipped."""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.steps.values import CompiledModule, EditedModule, Refined, label, modules_of


class EditShader(Recipe, frozen=True):
    """Needs the compiled step."""

    folder: str
    treatment: Treatment
    variant_optimize: tuple[tuple[str | None, tuple[str, ...]], ...] = ()
    """The flags of each named variant that has its own."""

    async def make(self, work: Work) -> Product:
        compiled = modules_of(work.inputs, CompiledModule)
        done = await work.attempt(self.jobs(compiled))
        refined = work.report(done, [label(each.name) for each in compiled])
        return self.product(work, compiled, refined, [each.seconds for each in done])

    def jobs(self, compiled: Sequence[CompiledModule]) -> list[Refine]:
        own = {name: structs.replace(self.treatment, optimize=flags) for name, flags in self.variant_optimize}
        return [Refine(each.binary, own.get(each.name.variant, self.treatment)) for each in compiled]

    def product(
        self,
        work: Work,
        compiled: Sequence[CompiledModule],
        refined: Sequence[Refined],
        times: Sequence[float],
    ) -> Product:
        edited = [EditedModule(each.name, result) for each, result in zip(compiled, refined, strict=True)]
        return Product(
            edited,
            [work.blob_output(f"{self.folder}/{each.name.path}.spv", each.refined.spirv) for each in edited],
            times=times,
        )
