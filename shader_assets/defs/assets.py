"""The graph as Dagster's specs, in ops of a size that it handles well."""

import warnings
from collections.abc import Iterator, Mapping, Sequence

import dagster as dg

from shader_assets.defs import checks, text
from shader_assets.defs.graph import REPORT, Asset, Graph, Source, short_hash
from shader_assets.defs.names import Names, identifier
from shader_assets.defs.runs import Event, Runs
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
    def __init__(self, graph: Graph, names: Names) -> None:
        self._graph, self._names = graph, names
        self.partitions = dg.StaticPartitionsDefinition(graph.project.targets)
        self._languages = {s.path: s.language for each in graph.project.sets for s in each.shaders}

    def _link(self, path: str) -> dict[str, object]:
        if self._graph.planned.files.digest(path) is None:
            return {}
        file = dg.LocalFileCodeReference(file_path=str(self._graph.project.root / path), line_number=1)
        return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[file])}

    def source(self, source: Source) -> dg.AssetSpec:
        if self._graph.project.dagster.assets == "set":
            path, description = CONFIG, f"The shaders and includes of the set {source.set}."
        else:
            path = source.files[0]
            description = f"The {'shader' if source.set else 'include'} {text.code(path)}."
        return dg.AssetSpec(
            self._names.key(source.name),
            description=description,
            group_name=self._names.group(source.set or "includes", path),
            kinds={self._languages.get(path, "file")},
            tags={"stage": "source"},
            metadata=self._link(path),
        )

    def _spec(self, asset: Asset) -> dg.AssetSpec:
        subject = text.code(asset.shader) if asset.shader else f"the set {text.code(asset.set)}"
        return dg.AssetSpec(
            self._names.key(asset.name),
            deps=[self._names.key(name) for name in (*asset.sources, *asset.deps)],
            description=asset.kind.description.format(subject),
            group_name=self._names.group(asset.set or REPORT, asset.shader),
            kinds={asset.kind.label},
            tags={"stage": asset.kind.name},
            metadata=self._link(asset.shader or CONFIG),
            code_version=asset.code_version,
            partitions_def=self.partitions,
            skippable=True,
        )

    def _op(self, op: str, assets: Sequence[Asset], runs: Runs) -> dg.AssetsDefinition:
        # Not `multi_asset`: it names inputs and outputs after their keys, where a.frag and a_frag clash.
        def port(name: str) -> str:
            return f"{identifier(name.rpartition('/')[2])}_{short_hash(name)[:8]}"

        own = {asset.name for asset in assets}
        needed = dict.fromkeys(n for asset in assets for n in (*asset.sources, *asset.deps) if n not in own)
        check_specs = {
            check.dagster_name: dg.AssetCheckSpec(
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
            ins={name: dg.In(dg.Nothing) for name in inputs},
            out={name: dg.Out(dg.Nothing, is_required=False) for name in (*outputs, *check_specs)},
        )
        def record(context: dg.AssetExecutionContext) -> Iterator[Event]:
            yield from runs.execute(context, op)

        return dg.AssetsDefinition(
            node_def=record,
            keys_by_input_name=inputs,
            keys_by_output_name=outputs,
            check_specs_by_output_name=check_specs,
            specs=[self._spec(asset) for asset in assets],
            can_subset=True,
        )

    def assets(self, ops: Mapping[str, str], runs: Runs) -> list[dg.AssetsDefinition]:
        grouped: dict[str, list[Asset]] = {}
        for name, asset in self._graph.assets.items():
            grouped.setdefault(ops[name], []).append(asset)
        with warnings.catch_warnings():
            # Partitioned checks and links to files. The range of Dagster versions is narrow, and tested.
            warnings.simplefilter("ignore", dg.PreviewWarning)
            warnings.simplefilter("ignore", dg.BetaWarning)
            sources = [
                dg.AssetsDefinition(specs=[self.source(each)]) for each in self._graph.sources.values()
            ]
            return [*sources, *(self._op(op, assets, runs) for op, assets in grouped.items())]
