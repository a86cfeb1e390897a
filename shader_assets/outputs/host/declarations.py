"""Collects everything that host code declares for a set's layouts.

docs/reference/host-code.md and docs/reference/pipeline-tables.md list it.
"""

from functools import cache

from shader_assets.errors import ShaderError
from shader_assets.layout import device, identity
from shader_assets.outputs.host import modules, names, pipelines
from shader_assets.outputs.host.mapping import with_host_types
from shader_assets.outputs.host.model import ReflectedSet
from shader_assets.outputs.host.sharing import Definitions
from shader_assets.outputs.host.tree import FeatureFunctions, Namespace, StringArray
from shader_assets.project.model import HostType
from shader_assets.spirv.target import TARGETS


def check_names(reflected: ReflectedSet, naming: names.Naming) -> None:
    """Raises ShaderError if two modules, or two pipelines, get one identifier.

    After this check `of_set` cannot fail, so it can wait until a file has to be rendered.
    """
    names.of_modules([module.name for module in reflected.modules], naming)
    linked = [pipeline.name for pipeline in reflected.pipelines]
    for first, second, symbol in names.find_clashes([naming.of_path(name)] for name in linked):
        raise ShaderError(
            f"pipelines {linked[first]} and {linked[second]} are both `{symbol}` in {naming.language}; "
            "rename one of them"
        )


def of_set(reflected: ReflectedSet, naming: names.Naming) -> tuple[list[Namespace], list[HostType]]:
    """Returns the top namespaces of a set's layout code, and the host's own types that their structs use.

    The namespaces are `layout`, `types`, `shared_sets`, `pipelines` and, for a Vulkan target, `device_needs`.
    OpenGL and WebGPU have other bindings than Vulkan, and so get none of Vulkan's tables of them. Direct3D
    has tables and `device_needs` of its own, and no `shared_sets`.
    """
    definitions, target, types = Definitions(), reflected.set.target, reflected.host_types.types
    bound_as = TARGETS[target].language
    layouts = definitions.share(modules.declare(reflected.modules, naming, bound_as))
    namespaces = [layouts, definitions.by_name("types")]
    has_sets = bound_as is None and not reflected.set.is_dxil
    linked = pipelines.declare(reflected.pipelines, reflected.modules, naming, has_sets=has_sets)
    namespaces += map(definitions.share, linked)
    if reflected.set.is_dxil:
        from shader_assets.outputs.host import direct3d

        namespaces.append(direct3d.device_needs(module.layout for module in reflected.modules))
    elif has_sets:
        namespaces.append(_device_needs(reflected, target))
    return with_host_types(namespaces, types) if types else (namespaces, [])


def layout_id(reflected: ReflectedSet) -> str:
    """Returns the text of a set's constant `layout_id`, by which a program shows what it was built with."""
    target, interface_hash = reflected.set.target, cache(identity.interface_hash)
    modules = (
        identity.HostModule(
            m.name.path, m.name.shader, interface_hash(m.layout, m.name.source, target), m.slots
        )
        for m in reflected.modules
    )
    pipelines = {linked.name: linked.pipeline for linked in reflected.pipelines}
    return identity.layout_id(f"{target}/{reflected.set.name}/", modules, pipelines)


def _device_needs(reflected: ReflectedSet, target: str) -> Namespace:
    """Returns the namespace `device_needs`: the Vulkan features and extensions that the modules need."""
    layouts = {id(module.layout): module.layout for module in reflected.modules}  # Variants share theirs.
    sets = (layout for linked in reflected.pipelines for layout in linked.pipeline.sets)
    of_modules = (device.device_needs(layout, target) for layout in layouts.values())
    needs = device.combined_needs([device.needs_of_sets(sets, target), *of_modules])
    features, extensions = tuple(sorted(needs.features)), tuple(sorted(needs.extensions))
    arrays = StringArray("features", features), StringArray("extensions", extensions)
    return Namespace("device_needs", (*arrays, FeatureFunctions(features)))
