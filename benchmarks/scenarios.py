"""The benchmarks. Each scenario runs the product and its peers in turn, and yields rows of the table."""

import json
import statistics
from collections.abc import Iterator
from functools import partial

from msgspec import structs

from benchmarks import generate, peers
from benchmarks.bench import Bench, expect
from benchmarks.edit_loop import branch, edit, growth, noop, watch
from benchmarks.gpu_figures import gpu
from benchmarks.measure import BenchmarkError, Run, alternate, median
from benchmarks.product import compiled
from benchmarks.rows import Row, Target
from shader_assets.layout.reflect import reflect
from shader_assets.project.model import Shader
from shader_assets.spirv.module import Module

_MEMORY = Target("figure", "under", 500)
_MEGABYTE = 10**6


def _peak(runs: list[Run]) -> float:
    return max(run.peak_bytes for run in runs) / _MEGABYTE


def cold(bench: Bench) -> Iterator[Row]:
    work, ninja_out, floor_out = bench.glsl, bench.fresh(), bench.fresh()
    product = bench.product(work.root)
    ours, floor, glslc, ninja = alternate(
        bench.runs,
        product.cold,
        partial(peers.floor, work.root, work.tasks, floor_out, bench.jobs),
        partial(peers.glslc, work.root, work.tasks, bench.fresh()),
        partial(peers.ninja, work.root, work.tasks, ninja_out, bench.jobs),
    )
    row = partial(Row, f"Cold, GLSL ({work})", median(ours), "s")
    differing = partial(peers.differing, work.tasks, product.out)
    yield row("ninja", median(ninja), Target("speed-up", "at least", 14), differing(ninja_out))
    yield row("the floor", median(floor), Target("cost", "at most", 1.3), differing(floor_out))
    yield row("batched glslc" + ", which refuses some shaders" * bool(glslc[0].status), median(glslc))


def debug(bench: Bench) -> Iterator[Row]:
    top = f"{generate.OPTIMIZE}debug = true\n"
    make = partial(generate.generate, count=bench.count, settings=top)
    work, out = bench.shaders(lambda shader: shader.language == "glsl", make, top), bench.fresh()
    product = bench.product(work.root)
    ours, ninja = alternate(
        bench.runs, product.cold, partial(peers.ninja, work.root, work.tasks, out, bench.jobs)
    )
    title, target = f"Cold, GLSL with `debug` ({work})", Target("speed-up", "at least", 8)
    differing = peers.differing(work.tasks, product.out, out)
    yield Row(title, median(ours), "s", "ninja", median(ninja), target, differing)


def slang(bench: Bench) -> Iterator[Row]:
    make = partial(generate.generate_slang, count=max(bench.count // 7, 1))
    work, out = bench.shaders(lambda shader: shader.language == "slang", make), bench.fresh()
    product = bench.product(work.root)
    ours, ninja = alternate(
        bench.runs, product.cold, partial(peers.ninja, work.root, work.tasks, out, bench.jobs)
    )
    peer, target = f"ninja with {peers.slang_peer()}", Target("speed-up", "at least", 9)
    differing = peers.differing(work.tasks, product.out, out)
    yield Row(f"Cold, Slang ({work})", median(ours), "s", peer, median(ninja), target, differing)


def dxc(bench: Bench) -> Iterator[Row]:
    def cpu(runs: list[Run]) -> float:
        return statistics.median(run.cpu_seconds for run in runs)

    if not bench.dxc:
        raise BenchmarkError("name a DXC with --dxc")
    top = f"tools.dxc = {json.dumps(bench.dxc, ensure_ascii=False)}\n"
    make = partial(generate.generate_hlsl, count=max(bench.count // 2, 1), settings=top)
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
    target = Target("figure", "at least", 0.9 * bench.jobs)
    yield Row("Busy in the last fifth of that", busy(ours), "cores", "ninja", busy(ninja), target)


def scale(bench: Bench) -> Iterator[Row]:
    small, large, out = bench.fresh(), bench.fresh(), bench.fresh()
    generate.generate(small, bench.count)
    generate.generate(large, 10 * bench.count)
    product, tasks = bench.product(large), peers.tasks(large)
    ours, fewer = alternate(
        bench.runs, partial(product.cold, sample=True), partial(bench.product(small).cold, sample=True)
    )
    expect(ours, 10 * bench.count)
    peers.floor(large, tasks, out, bench.jobs)
    work, peer = f"Cold, {len(tasks):,} generated shaders", f"{bench.count:,} shaders"
    differing = peers.differing(tasks, product.out, out)
    yield Row(work, median(ours), "s", peer, median(fewer), Target("cost", "at most", 11), differing)
    yield Row("Main process's peak in that", _peak(ours), "MB", peer, _peak(fewer), _MEMORY)


def variants(bench: Bench) -> Iterator[Row]:
    generate.generate_variants(root := bench.fresh(), bench.axes)
    product, tasks, out = bench.product(root), peers.tasks(root), bench.fresh()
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
    for each in (cold, debug, slang, dxc, heavy, noop, edit, watch, growth, branch, scale, variants, gpu)
}
