"""Declares each asset to Dagster in an `AssetSpec`: its key, group, description, parents and link to source.

That is what the UI shows of an asset before any run.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from shader_assets.defs.assets.graph import MODULES, Asset, Source
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.pages import text
from shader_assets.kinds import BYTECODE, EDITED
from shader_assets.project.model import CONFIG
from shader_assets.spirv.target import TARGETS

_SEE_MODULES = "To see its bindings, sizes and variants, follow the link to its {} asset under Metadata."
_SEE_LINEAGE = "The Lineage tab shows what is built from it."
_ONLY_FOR = "**It is built only for {}.** Any other partition has no file, and repeats those figures."
_BADGES = {"SPIR-V": "spirv", "DXIL": "dxil"}
_LEGEND = (
    "**Columns** lists its bindings and their members, with offsets and sizes in bytes. "
    "**Metadata** has its size, instruction count and build times, summed over any variants, "
    "which `modules` lists. "
)
_LEGEND_ENDS = {
    "SPIR-V": "`descriptors` and `push_bytes` (where the push constants end) are the highest of any variant.",
    "DXIL": "`descriptors`, `root_constant_bytes` and `shader_model` are the highest of any variant, and "
    "`features` lists what they need of a device. A root signature follows the bindings under Columns.",
}


def _source_link(loaded: LoadedProject, path: str) -> dict[str, object]:
    """Returns the metadata that makes the UI link to a project file, or none if the file does not exist."""
    if loaded.graph.planned.files.digest(path) is None:
        return {}
    file = dg.LocalFileCodeReference(file_path=str(loaded.graph.project.root / path), line_number=1)
    return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[file])}


def _translated(loaded: LoadedProject, name: str) -> dict[str, Any]:
    """Returns an asset's key, group, owners and tags by the user's translator, as keyword arguments.

    The tag `stage` is always among the tags.
    """
    asset, translator = loaded.names.assets[name], loaded.names.translator
    return {
        "key": loaded.names.key(name),
        "group_name": translator.get_group_name(asset),
        "owners": list(translator.get_owners(asset)),
        "tags": {**translator.get_tags(asset), "stage": asset.stage},
    }


def of_source(loaded: LoadedProject, source: Source) -> dg.AssetSpec:
    """Returns the spec of a source asset, which has no partitions and which no run builds.

    A shader's page links to its `.spv` and `.dxil` assets in each set that builds it.
    """
    graph = loaded.graph
    if graph.project.dagster.assets == "set":
        path, description = CONFIG, f"The shaders and includes of the set {source.set}."
        built = {name: MODULES for name in graph.sets if name == source.set}
    else:
        path = source.files[0]
        description = f"The {'shader' if source.set else 'include'} {text.code(path)}."
        built = {name: graph.aliases.get((name, path), path) for name in graph.sets}
    links, suffixes = dict[str, object](), dict[str, None]()
    for target in map(TARGETS.__getitem__, graph.project.targets):
        for set_name, shader in built.items():
            if (name := EDITED.asset(set_name, shader, target.name)) in graph.assets:
                links[f"{target.bytecode} in {set_name}"] = dg.MetadataValue.asset(loaded.names.key(name))
                suffixes[text.code(target.suffix)] = None
    advice = _SEE_MODULES.format(" or ".join(suffixes)) if links else _SEE_LINEAGE
    return dg.AssetSpec(
        **_translated(loaded, source.name),
        description=f"{description}\n\n{advice}",
        kinds={source.language},
        metadata=links | _source_link(loaded, path),
    )


def of_removed_assets(loaded: LoadedProject) -> Iterator[dg.AssetSpec]:
    """Yields a spec in the group `removed` for each asset that has gone and still has a history."""
    job = loaded.names.prefixed("wipe_removed_assets")
    for key in map(dg.AssetKey, loaded.graph.shape.removed.values()):
        if not any(loaded.names.from_keys([key])):
            yield dg.AssetSpec(
                key,
                description=f"The project no longer has this asset. The job `{job}` deletes its history.",
                group_name=loaded.names.prefixed("removed"),
                kinds={"removed"},
                tags={"stage": "removed"},
            )


def of_built_asset(loaded: LoadedProject, asset: Asset) -> dg.AssetSpec:
    """Returns the spec of an asset that runs build, with one partition for each target."""
    file = asset.shader or CONFIG
    subject = text.code(asset.shader) if asset.shader else f"the set {text.code(asset.set)}"
    bytecodes = sorted({TARGETS[target].bytecode for target in asset.targets}, reverse=True)
    description = asset.kind.description.format(subject, bytecode=" and ".join(bytecodes))
    if 0 < len(asset.targets) < len(loaded.graph.project.targets):
        description += f"\n\n{_ONLY_FOR.format(' and '.join(asset.targets))}"
    if asset.kind.name == EDITED.name:
        description += f"\n\n{_LEGEND}{''.join(_LEGEND_ENDS[name] for name in bytecodes)}"
    label = asset.kind.label
    return dg.AssetSpec(
        **_translated(loaded, asset.name),
        deps=[loaded.names.key(name) for name in (*asset.sources, *asset.deps)],
        description=description,
        kinds={_BADGES[name] for name in bytecodes} if label == BYTECODE else {label},
        metadata=_source_link(loaded, loaded.graph.outside_paths.get((asset.set, file), file)),
        code_version=asset.code_version,
        partitions_def=loaded.partitions,
        skippable=True,
    )
