"""Divides a project's assets among ops, of a size that Dagster handles well, and defines those ops."""

import warnings
from collections.abc import Iterator, Sequence

import dagster as dg

from shader_assets.base.grouping import grouped
from shader_assets.defs.assets.graph import GPU_COST, Asset, Graph, short_hash
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.assets.names import identifier
from shader_assets.defs.pages import specs
from shader_assets.defs.runs import checks
from shader_assets.defs.runs.resource import Event, for_run

# The cost of an op grows with the cube of its outputs.
_ASSETS_AN_OP = 48


def assign_ops(graph: Graph) -> dict[str, str]:
    """Returns the name of the op for each asset. A set's own assets get one each, and shaders share them.

    An op takes about 48 assets. Shaders that need each other are in the same one, so that the ops form no
    cycle.
    """
    of_shaders = [asset for asset in graph.assets.values() if asset.shader]
    ops = {a.name: identifier(a.name.replace("/", "__")) for a in graph.assets.values() if not a.shader}
    # By set and shader: the assets that must share an op.
    families = grouped(of_shaders, lambda asset: (asset.set, asset.shader))
    for asset in of_shaders:
        for dep in (graph.assets[name] for name in asset.deps):
            mine, other = families[asset.set, asset.shader], families[dep.set, dep.shader]
            if mine is not other:
                mine += other
                families |= {(member.set, member.shader): mine for member in other}
    counts: dict[str, int] = {}
    for (set_name, _), family in sorted(families.items()):
        if family[0].name not in ops:
            count = counts.get(set_name, 0)
            ops |= {member.name: f"{set_name}__shaders_{count // _ASSETS_AN_OP + 1}" for member in family}
            counts[set_name] = count + len(family)
    return ops


def _define_op(
    loaded: LoadedProject, op: str, assets: Sequence[Asset], run: dg.ResourceDefinition
) -> dg.AssetsDefinition:
    """Returns the Dagster definition of `assets` and their checks, with one op named `op` that reports them.

    `run` is the resource that all ops share. A run may select any subset of the assets.
    """

    # Not `multi_asset`: it names inputs and outputs after their keys, where a.frag and a_frag clash.
    def io_name(name: str) -> str:
        """Returns the name of the op's input or output for an asset: an identifier that is unique to it."""
        return f"{identifier(name.rpartition('/')[2])}_{short_hash(name)[:8]}"

    run_key, own = loaded.names.prefixed("shader_assets_run"), {asset.name for asset in assets}
    needed = dict.fromkeys(n for asset in assets for n in (*asset.sources, *asset.deps) if n not in own)
    check_specs = {
        f"{io_name(check.asset)}_cost" if check.name == GPU_COST else check.dagster_name: dg.AssetCheckSpec(
            check.dagster_name,
            asset=loaded.names.key(check.asset),
            description=checks.DESCRIPTIONS[check.name],
            partitions_def=loaded.partitions,
        )
        for check in loaded.graph.checks
        if check.asset in own
    }
    inputs = {io_name(name): loaded.names.key(name) for name in needed}
    outputs = {io_name(asset.name): loaded.names.key(asset.name) for asset in assets}

    @dg.op(
        name=loaded.names.prefixed(op),
        required_resource_keys={run_key},
        ins={name: dg.In(dg.Nothing) for name in inputs},
        out={name: dg.Out(dg.Nothing, is_required=False) for name in (*outputs, *check_specs)},
    )
    def record(context: dg.AssetExecutionContext) -> Iterator[Event]:
        # Yields this op's materializations and check results.
        yield from getattr(context.resources, run_key).execute(context, op)

    return dg.AssetsDefinition(
        node_def=record,
        keys_by_input_name=inputs,
        keys_by_output_name=outputs,
        check_specs_by_output_name=check_specs,
        specs=[specs.of_built_asset(loaded, asset) for asset in assets],
        resource_defs={run_key: run},
        can_subset=True,
    )


def asset_definitions(loaded: LoadedProject) -> list[dg.AssetsDefinition]:
    """Returns the Dagster definitions of all of a project's assets: sources, removed ones and built ones."""
    run = dg.ResourceDefinition(lambda context: for_run(loaded, context), description="One run's build.")
    by_op = grouped(loaded.graph.assets.values(), lambda asset: loaded.ops[asset.name])
    with warnings.catch_warnings():
        # Partitioned checks and links to files.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        sources = [specs.of_source(loaded, source) for source in loaded.graph.sources.values()]
        unbuilt = [dg.AssetsDefinition(specs=[spec]) for spec in (*sources, *specs.of_removed_assets(loaded))]
        return [*unbuilt, *(_define_op(loaded, op, assets, run) for op, assets in by_op.items())]
