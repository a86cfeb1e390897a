"""The benchmarks. Each scenario runs the product and its peers in turn, and yields rows of the table."""

import json
import statistics
from collections.abc import Iterator
from functools import partial

from msgspec import structs

from benchmarks import generate, peers, server
from benchmarks.bench import Bench, expect
from benchmarks.edit_loop import branch, edit, growth, noop, slang_edit, watch
from benchmarks.gpu_figures import gpu
from benchmarks.measure import BenchmarkError, Run, alternate, median
from benchmarks.product import compiled
from benchmarks.rows import Row, Target
from benchmarks.workload import Workload
from shader_assets.layout.reflect import reflect
from shader_assets.project.model import Shader
from shader_assets.spirv.module import Module

_MEMORY = Target("figure", "under", 500)
_MEGABYTE = 10**6


def _peak(runs: list[Run]) -> float:
    return max(run.peak_bytes for run in runs) / _MEGABYTE


def _beside_ninja(bench: Bench, title: str, work: Workload, peer: str, speed_up: float) -> Row:
    """Returns the row for a project's cold build without a server, against ninja's one cold build."""
    product, ninja = bench.product(work.root), bench.ninja(work)
    ninja.update()
    (ours,) = alternate(bench.runs, product.cold)
    target, differing = (
        Target("speed-up", "at least", speed_up),
        peers.differing(work.tasks, product.out, ninja.out),
    )
    return Row(f"{title} ({work})", median(ours), "s", peer, ninja.cold.seconds, target, differing)


def cold(bench: Bench) -> Iterator[Row]:
    """Builds all GLSL from an empty cache and output folder: with no server, a new one, and a warm one."""

    def starting() -> Run:
        resident.stop()
        return served.cold()

    def again() -> Run:
        before, run = resident.cpu_seconds(), served.cold()
        spent.append([now - then for now, then in zip(resident.cpu_seconds(), before, strict=True)])
        return run

    work, floor_out, spent = bench.glsl, bench.fresh(), list[list[float]]()
    product = bench.product(work.root)
    with server.private() as resident:
        served = bench.product(work.root).served_by(resident)
        alone, floor, first, warm, glslc = alternate(
            bench.runs,
            product.cold,
            partial(peers.floor, work.root, work.tasks, floor_out, bench.jobs),
            starting,
            again,
            partial(peers.glslc, work.root, work.tasks, bench.fresh()),
        )
    expect(first + warm, compiled(alone[0]))
    (ninja := bench.ninja(work)).update()
    differing = partial(peers.differing, work.tasks)
    batched = "batched glslc" + ", which refuses some shaders" * bool(glslc[0].status)

    row = partial(Row, f"Cold, GLSL, no server ({work})", median(alone), "s")
    yield row(
        "ninja", ninja.cold.seconds, Target("speed-up", "at least", 14), differing(product.out, ninja.out)
    )
    yield row("the floor", median(floor), Target("cost", "at most", 1.4), differing(product.out, floor_out))
    yield row(batched, median(glslc))
    yield Row("The first build, which starts the server", median(first), "s", "no server", median(alone))
    title, target = (
        "Everything again, with the server up",
        Target("speed-up", "at least", 1.4 if bench.optimize else 1),
    )
    yield Row(title, median(warm), "s", batched, median(glslc), target, differing(served.out, floor_out))
    main, workers = (1000 * statistics.median(part) / len(work.tasks) for part in zip(*spent, strict=True))
    target = None if bench.optimize else Target("figure", "at most", 0.8)
    yield Row("Main process's CPU for each module in that", main, "ms", target=target)
    yield Row("Workers' CPU for each module in that", workers, "ms")


def debug(bench: Bench) -> Iterator[Row]:
    yield _beside_ninja(bench, "Cold, GLSL with `debug`", bench.glsl_with("debug = true\n"), "ninja", 8)


def slang(bench: Bench) -> Iterator[Row]:
    yield _beside_ninja(bench, "Cold, Slang", bench.slang, f"ninja with {peers.slang_peer()}", 9)


def dxc(bench: Bench) -> Iterator[Row]:
    def cpu(runs: list[Run]) -> float:
        return statistics.median(run.cpu_seconds for run in runs)

    if not bench.dxc:
        raise BenchmarkError("name a DXC with --dxc")
    top = f"tools.dxc = {json.dumps(bench.dxc, ensure_ascii=False)}\n"
    make = partial(generate.generate_hlsl, count=max(bench.count // 2, 1))
    work, out = bench.shaders(lambda shader: shader.language == "hlsl", make, top), bench.fresh()
    product = bench.product(work.root)
    ours, ninja = alternate(
        bench.runs, product.cold, partial(peers.ninja, work.root, work.tasks, out, bench.jobs)
    )
    peer, target = "ninja with that DXC", Target("speed-up", "at least", 1.5)
    # Removing the unused declarations afterwards can leave constants and ids in another order, and the build
    # drops the capabilities that nothing needs.
    differing = peers.differing(work.tasks, product.out, out)
    for path in differing:
        one, other = (reflect(Module.parse((each / path).read_bytes())) for each in (product.out, out))
        with_surplus = structs.replace(one, capabilities=other.capabilities, extensions=other.extensions)
        if with_surplus != other or not set(one.capabilities) <= set(other.capabilities):
            raise BenchmarkError(f"{path} does not have the interface that DXC gives alone")
    title = f"Cold, HLSL by DXC ({work}; {len(work.tasks) - len(differing):,} with the peer's bytes)"
    yield Row(title, median(ours), "s", peer, median(ninja), target)
    yield Row("CPU time of that", cpu(ours), "s", peer, cpu(ninja))


def heavy(bench: Bench) -> Iterator[Row]:
    def has_variants(shader: Shader) -> bool:
        return shader.language == "glsl" and any(variant.name for variant in shader.settings.variants)

    def busy(runs: list[Run]) -> float:
        return statistics.median(run.busy_cores(last=0.2) for run in runs)

    work = bench.shaders(has_variants, partial(generate.generate_heavy, count=max(bench.count // 4, 2)))
    product, out = bench.product(work.root), bench.fresh()
    ours, ninja = alternate(
        bench.runs,
        partial(product.cold, sample=True),
        partial(peers.ninja, work.root, work.tasks, out, bench.jobs, sample=True),
    )
    differing, target = peers.differing(work.tasks, product.out, out), Target("speed-up", "above", 1)
    yield Row(f"Cold, heavy variants ({work})", median(ours), "s", "ninja", median(ninja), target, differing)
    # Without the optimiser the variants cost much the same, so their order has no long tail to avoid.
    target = Target("figure", "at least", 0.9 * bench.jobs) if bench.optimize else None
    yield Row("Busy in the last fifth of that", busy(ours), "cores", "ninja", busy(ninja), target)


def scale(bench: Bench) -> Iterator[Row]:
    small, large, out = (
        bench.generated_glsl(bench.count),
        bench.generated_glsl(10 * bench.count),
        bench.fresh(),
    )
    product, tasks = bench.product(large.root), large.tasks
    ours, fewer = alternate(
        bench.runs, partial(product.cold, sample=True), partial(bench.product(small.root).cold, sample=True)
    )
    expect(ours, 10 * bench.count)
    peers.floor(large.root, tasks, out, bench.jobs)
    work, peer = f"Cold, {len(tasks):,} generated shaders", f"{bench.count:,} shaders"
    differing = peers.differing(tasks, product.out, out)
    yield Row(work, median(ours), "s", peer, median(fewer), Target("cost", "at most", 11), differing)
    yield Row("Main process's peak in that", _peak(ours), "MB", peer, _peak(fewer), _MEMORY)


def variants(bench: Bench) -> Iterator[Row]:
    project = bench.generated(partial(generate.generate_variants, axes=bench.axes))
    root, tasks, product, out = project.root, project.tasks, bench.product(project.root), bench.fresh()
    ours, floor = alternate(
        bench.runs, partial(product.cold, sample=True), partial(peers.floor, root, tasks, out, bench.jobs)
    )
    modules = [(product.out / task.output).read_bytes() for task in tasks]
    whole, distinct = (sum(map(len, each)) / _MEGABYTE for each in (modules, set(modules)))
    work, differing = (
        f"Cold, one shader with {len(tasks):,} variants",
        peers.differing(tasks, product.out, out),
    )
    yield Row(work, median(ours), "s", "the floor", median(floor), None, differing)
    yield Row("Main process's peak in that", _peak(ours), "MB", target=_MEMORY)
    yield Row("Modules compiled in that", compiled(ours[0]), "compiled", "the floor", len(tasks))
    yield Row(
        f"Distinct SPIR-V in that ({whole - distinct:.1f} MB saved)", distinct, "MB", "every variant", whole
    )


SCENARIOS = {
    each.__name__: each
    for each in (
        cold,
        debug,
        slang,
        dxc,
        heavy,
        noop,
        edit,
        slang_edit,
        watch,
        growth,
        branch,
        scale,
        variants,
        gpu,
    )
}
