"""The graph as Dagster's specs, in ops of a size that it handles well."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from shader_assets.defs.assets.graph import GPU_COST, Asset, Graph, Source, short_hash
from shader_assets.defs.assets.loaded import Loaded
from shader_assets.defs.assets.names import identifier
from shader_assets.defs.pages import text
from shader_assets.defs.runs import checks
from shader_assets.defs.runs.run import Event, Run
from shader_assets.project.model import CONFIG

# The cost of an op grows with the cube of its outputs.
_ASSETS_AN_OP = 48


def assign_ops(graph: Graph) -> dict[str, str]:
    """The op of each asset. Shaders that need each other share one, so that the ops form no cycle."""
    ops: dict[str, str] = {}
    families: dict[tuple[str, str], list[Asset]] = {}
    for asset in graph.assets.values():
        if asset.shader is not None:
            families.setdefault((asset.set, asset.shader), []).append(asset)
        else:
            ops[asset.name] = identifier(asset.name.replace("/", "__"))
    for asset in (each for each in graph.assets.values() if each.shader is not None):
        for dep in (graph.assets[name] for name in asset.deps):
            mine, other = families[asset.set, asset.shader or ""], families[dep.set, dep.shader or ""]
            if mine is not other:
                mine += other
                families |= {(each.set, each.shader or ""): mine for each in other}
    counts: dict[str, int] = {}
    for (set_name, _), family in sorted(families.items()):
        if family[0].name not in ops:
            count = counts.get(set_name, 0)
            ops |= {each.name: f"{set_name}__shaders_{count // _ASSETS_AN_OP + 1}" for each in family}
            counts[set_name] = count + len(family)
    return ops


class Specs:
    def __init__(self, loaded: Loaded) -> None:
        graph = loaded.graph
        self._graph, self._names, self._ops = graph, loaded.names, loaded.ops
        self._run_key = loaded.names.of("shader_assets_run")
        self._run = dg.ResourceDefinition(
            lambda context: Run(loaded, context), description="One run's build."
        )
        self.partitions = dg.StaticPartitionsDefinition(graph.project.targets)

    def _link(self, path: str) -> dict[str, object]:
        if self._graph.planned.files.digest(path) is None:
            return {}
        file = dg.LocalFileCodeReference(file_path=str(self._graph.project.root / path), line_number=1)
        return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[file])}

    def _translated(self, name: str) -> dict[str, Any]:
        asset, translator = self._names.assets[name], self._names.translator
        return {
            "key": self._names.key(name),
            "group_name": translator.get_group_name(asset),
            "owners": list(translator.get_owners(asset)),
            "tags": {**translator.get_tags(asset), "stage": asset.stage},
        }

    def _source(self, source: Source) -> dg.AssetSpec:
        if self._graph.project.dagster.assets == "set":
            path, description = CONFIG, f"The shaders and includes of the set {source.set}."
        else:
            path = source.files[0]
            description = f"The {'shader' if source.set else 'include'} {text.code(path)}."
        return dg.AssetSpec(
            **self._translated(source.name),
            description=description,
            kinds={source.language},
            metadata=self._link(path),
        )

    def _removed(self) -> Iterator[dg.AssetSpec]:
        job = self._names.of("wipe_removed_assets")
        for key in map(dg.AssetKey, self._graph.shape.removed.values()):
            if not any(self._names.of_keys([key])):
                yield dg.AssetSpec(
                    key,
                    description=f"Removed: the project no longer has it. `{job}` deletes its history.",
                    group_name=self._names.of("removed"),
                    kinds={"removed"},
                    tags={"stage": "removed"},
                )

    def _spec(self, asset: Asset) -> dg.AssetSpec:
        subject = text.code(asset.shader) if asset.shader else f"the set {text.code(asset.set)}"
        return dg.AssetSpec(
            **self._translated(asset.name),
            deps=[self._names.key(name) for name in (*asset.sources, *asset.deps)],
            description=asset.kind.description.format(subject),
            kinds={asset.kind.label},
            metadata=self._link(asset.shader or CONFIG),
            code_version=asset.code_version,
            partitions_def=self.partitions,
            skippable=True,
        )

    def _op(self, op: str, assets: Sequence[Asset]) -> dg.AssetsDefinition:
        # Not `multi_asset`: it names inputs and outputs after their keys, where a.frag and a_frag clash.
        def port(name: str) -> str:
            return f"{identifier(name.rpartition('/')[2])}_{short_hash(name)[:8]}"

        own = {asset.name for asset in assets}
        needed = dict.fromkeys(n for asset in assets for n in (*asset.sources, *asset.deps) if n not in own)
        check_specs = {
            f"{port(check.asset)}_cost" if check.name == GPU_COST else check.dagster_name: dg.AssetCheckSpec(
                check.dagster_name,
                asset=self._names.key(check.asset),
                description=checks.DESCRIPTIONS[check.name],
                partitions_def=self.partitions,
            )
            for check in self._graph.checks
            if check.asset in own
        }
        inputs = {port(name): self._names.key(name) for name in needed}
        outputs = {port(asset.name): self._names.key(asset.name) for asset in assets}

        @dg.op(
            name=self._names.of(op),
            required_resource_keys={self._run_key},
            ins={name: dg.In(dg.Nothing) for name in inputs},
            out={name: dg.Out(dg.Nothing, is_required=False) for name in (*outputs, *check_specs)},
        )
        def record(context: dg.AssetExecutionContext) -> Iterator[Event]:
            yield from getattr(context.resources, self._run_key).execute(context, op)

        return dg.AssetsDefinition(
            node_def=record,
            keys_by_input_name=inputs,
            keys_by_output_name=outputs,
            check_specs_by_output_name=check_specs,
            specs=[self._spec(asset) for asset in assets],
            resource_defs={self._run_key: self._run},
            can_subset=True,
        )

    def assets(self) -> list[dg.AssetsDefinition]:
        grouped: dict[str, list[Asset]] = {}
        for name, asset in self._graph.assets.items():
            grouped.setdefault(self._ops[name], []).append(asset)
        with warnings.catch_warnings():
            # Partitioned checks and links to files.
            warnings.simplefilter("ignore", dg.PreviewWarning)
            warnings.simplefilter("ignore", dg.BetaWarning)
            specs = [*map(self._source, self._graph.sources.values()), *self._removed()]
            sources = [dg.AssetsDefinition(specs=[spec]) for spec in specs]
            return [*sources, *(self._op(op, assets) for op, assets in grouped.items())]
