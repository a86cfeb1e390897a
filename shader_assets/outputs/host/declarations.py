"""Everything that host code declares for a set's layouts. docs/host-code.md lists it."""

from collections.abc import Sequence

from shader_assets.errors import ShaderError
from shader_assets.layout import device
from shader_assets.outputs.host import modules as of_modules
from shader_assets.outputs.host import names, pipelines
from shader_assets.outputs.host.mapping import with_host_types
from shader_assets.outputs.host.model import Reflected
from shader_assets.outputs.host.names import Spell
from shader_assets.outputs.host.sharing import Definitions
from shader_assets.outputs.host.tree import FeatureFunctions, Namespace, Texts
from shader_assets.project.model import HostType, HostTypes
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import Linked


def check(modules: Sequence[Reflected], linked: Sequence[Linked], name: Spell, language: str) -> None:
    """Refuses two modules, or two pipelines, with one identifier. After it `of_set` cannot fail."""
    names.of_modules([module.name for module in modules], name, language)
    for first, second, symbol in names.share_out([each.name for each in linked], name)[1]:
        raise ShaderError(
            f"pipelines {linked[first].name} and {linked[second].name} are both `{symbol}` in {language}; "
            "rename one of them"
        )


def of_set(
    modules: Sequence[Reflected],
    linked: Sequence[Linked],
    name: Spell,
    spell: Spell,
    *,
    target: str,
    host_types: HostTypes,
) -> tuple[list[Namespace], list[HostType]]:
    """The set's namespaces, and those of `host_types` that they use.

    `name` gives the identifier of a module or pipeline, and `spell` that of a name in a shader.
    """
    definitions = Definitions()
    layouts = definitions.share(of_modules.declare(modules, name, spell))
    spaces = [layouts, definitions.by_name("types")]
    spaces += map(definitions.share, pipelines.declare(linked, modules, name, spell))
    if TARGETS[target].language is None:
        spaces.append(_device_needs(modules, target))
    return with_host_types(spaces, host_types.types) if host_types.types else (spaces, [])


def _device_needs(modules: Sequence[Reflected], target: str) -> Namespace:
    layouts = {id(module.layout): module.layout for module in modules}  # Most variants share theirs.
    needs = device.together(device.device_needs(layout, target) for layout in layouts.values())
    features, extensions = tuple(sorted(needs.features)), tuple(sorted(needs.extensions))
    items = Texts("features", features), Texts("extensions", extensions), FeatureFunctions(features)
    return Namespace("device_needs", items)
