"""The manifest step, which writes each module's layout as JSON beside it."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING

import msgspec

from shader_assets.base import documents
from shader_assets.engine.files import digest
from shader_assets.engine.step import Output, Recipe, RecipeResult, Work
from shader_assets.kinds import COMPILED, EDITED, MANIFEST
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, ModuleLayout, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.manifest import Manifest

_IN_VERSION = ("source", "entry", "variant", "axes", "named")


def add_steps(plan: SetPlan) -> None:
    """Adds a manifest step for each of the set's shaders."""
    for shader in plan.shaders:
        # The layout is read before optimisation, so it can change while the edited bytes do not.
        plan.add(
            MANIFEST, shader, WriteManifests(), [plan.asset(EDITED, shader), plan.asset(COMPILED, shader)]
        )


class WriteManifests(Recipe, frozen=True):
    """The recipe that writes the manifests of one shader's modules."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns a manifest file for each edited module, and each one's `ModuleLayout` as the value."""
        edited = modules_of(work.inputs_of(EDITED), EditedModule)
        interfaces = [ModuleLayout(module.name, module.binary.host_interface) for module in edited]
        outputs = [
            Output(path, work.key(module), partial(_render, work, module))
            for module in edited
            for path in work.paths(module.name.path)
        ]
        # Dagster has stored such versions, so they follow no field that a name gains.
        named = [
            ({field: getattr(interface.name, field) for field in _IN_VERSION}, interface.host_interface)
            for interface in interfaces
        ]
        return RecipeResult(interfaces, outputs, version=digest(msgspec.msgpack.encode(named)))


def _render(work: Work, module: EditedModule) -> bytes:
    """Returns the JSON of one module's manifest."""
    shared = _without_origin(work.load(module.binary.layout))
    made = msgspec.structs.replace(
        shared,
        **{"dxil_sha256" if shared.shader_model else "spirv_sha256": module.binary.spirv},
        source=module.name.source_name,
        entry=module.name.entry,
        target=work.step.partition,
        variant=dict(sorted(module.name.axes)),
    )
    return documents.indented(made)


@lru_cache(maxsize=256)
def _without_origin(packed_layout: bytes) -> "Manifest":
    """Returns the part of a manifest that follows from a stored layout. Many modules share their layout."""
    from shader_assets.layout import manifest, model

    return manifest.make(msgspec.msgpack.decode(packed_layout, type=model.Layout), sha256="")
