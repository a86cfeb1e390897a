"""The manifest beside each module."""

from functools import partial

import msgspec

from shader_assets.engine.files import digest
from shader_assets.engine.step import Output, Product, Recipe, Work
from shader_assets.steps.values import EditedModule, Interface, layout_loader, modules_of


class WriteManifests(Recipe, frozen=True):
    """Needs the edited step first."""

    folder: str

    async def make(self, work: Work) -> Product:
        from shader_assets.spirv import manifest

        layout = layout_loader(work.load)

        def render(module: EditedModule) -> bytes:
            made = manifest.make(
                layout(module.refined.layout),
                spirv_sha256=module.refined.spirv,
                source=module.name.source,
                entry=module.name.entry,
                target=work.step.partition,
                variant=dict(module.name.axes),
            )
            return manifest.encode(made)

        edited = modules_of(work.inputs[:1], EditedModule)
        interfaces = [Interface(each.name, each.refined.contract) for each in edited]
        outputs = [
            Output(f"{self.folder}/{each.name.path}.json", work.stamp(each), partial(render, each))
            for each in edited
        ]
        return Product(interfaces, outputs, version=digest(msgspec.msgpack.encode(interfaces)))
