"""The manifest beside each module."""

from functools import partial

import msgspec

from shader_assets.engine.files import digest
from shader_assets.engine.step import Output, Product, Recipe, Work
from shader_assets.kinds import COMPILED, EDITED, MANIFEST
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, Interface, layout_loader, modules_of

_IN_VERSION = ("source", "entry", "variant", "axes", "named")


def add_steps(plan: SetPlan) -> None:
    for shader in plan.shaders:
        # The layout is read before optimisation, so it can change while the edited bytes do not.
        plan.add(
            MANIFEST, shader, WriteManifests(), [plan.asset(EDITED, shader), plan.asset(COMPILED, shader)]
        )


class WriteManifests(Recipe, frozen=True):
    async def make(self, work: Work) -> Product:
        from shader_assets.layout import manifest

        layout = layout_loader(work.load)

        def render(module: EditedModule) -> bytes:
            made = manifest.make(
                layout(module.binary.layout),
                spirv_sha256=module.binary.spirv,
                source=module.name.source,
                entry=module.name.entry,
                target=work.step.partition,
                variant=dict(module.name.axes),
            )
            return manifest.encode(made)

        edited = modules_of(work.inputs_of(EDITED), EditedModule)
        interfaces = [Interface(each.name, each.binary.contract) for each in edited]
        outputs = [
            Output(path, work.key(each), partial(render, each))
            for each in edited
            for path in work.paths(each.name.path)
        ]
        # Dagster has stored such versions, so they follow no field that a name gains.
        named = [
            ({field: getattr(each.name, field) for field in _IN_VERSION}, each.contract)
            for each in interfaces
        ]
        return Product(interfaces, outputs, version=digest(msgspec.msgpack.encode(named)))
