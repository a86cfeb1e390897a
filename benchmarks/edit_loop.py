"""The scenarios of a project that has been built before."""

import contextlib
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import generate, measure, peers, workload
from benchmarks.bench import Bench, expect
from benchmarks.measure import BenchmarkError, Run, alternate, median
from benchmarks.product import Product, compiled
from benchmarks.rows import Row, Target
from benchmarks.workload import Workload

_NO_COMPILE = Target("figure", "at most", 0)


def noop(bench: Bench) -> Iterator[Row]:
    python = partial(measure.run, [sys.executable, "-c", "pass"])
    ours, peer = alternate(bench.quick_runs, bench.warmed().build, python)
    expect(ours, 0)
    target = Target("cost", "at most", 10)
    yield Row(f"Nothing changed ({bench.glsl})", median(ours), "s", "`python -c pass`", median(peer), target)


def _beside_ninja(
    bench: Bench, work: str, product: Product, save_and_build: Callable[[], Run], target: Target
) -> Row:
    """Ninja follows each save too, and compiles, optimises and validates that shader."""
    root, tasks, out = bench.glsl.root, bench.glsl.tasks, bench.built_by_ninja
    ninja = partial(measure.run, [*peers.ninja_command(root, tasks, out), f"-j{bench.jobs}"])
    ninja()
    ours, peer = alternate(bench.quick_runs, save_and_build, ninja)
    edited = [each for each in tasks if each.unit.path == bench.editor.task.unit.path]
    if not all(0 < compiled(run) <= len(edited) for run in ours):
        raise BenchmarkError(f"an edit of {edited[0].unit.path} compiled other modules, or none")
    if any(run.output.count("] compile\n") != len(edited) for run in peer):
        raise BenchmarkError(f"ninja did not compile just {edited[0].unit.path}")
    differing = peers.differing(tasks, product.out, out)
    return Row(f"{work} ({bench.glsl})", median(ours), "s", "ninja", median(peer), target, differing)


def _save_and_build(editor: workload.Editor, product: Product) -> Run:
    editor.save()
    return product.build()


def edit(bench: Bench) -> Iterator[Row]:
    build = partial(_save_and_build, bench.editor, product := bench.warmed())
    yield _beside_ninja(bench, "One shader edited", product, build, Target("cost", "at most", 1.3))


def watch(bench: Bench) -> Iterator[Row]:
    editor, product = bench.editor, bench.warmed()
    with product.watching(editor.task.output) as timed:
        work, target = "Save to published module, with `--watch`", Target("cost", "at most", 0.25)
        row = _beside_ninja(bench, work, product, partial(timed, editor.save), target)
    yield row


def growth(bench: Bench) -> Iterator[Row]:
    """The same edit of the same generated shader, in projects of three sizes."""
    counts, roots = [bench.count, 10 * bench.count, bench.count * 400 // 7], [bench.fresh() for _ in range(3)]
    for root, count in zip(roots, counts, strict=True):
        generate.generate(root, count)
    first = workload.editor(Workload(roots[0], peers.tasks(roots[0]), "generated", 0), bench.fresh())
    pairs = [(first.in_copy(root), bench.product(root)) for root in roots]
    for _, product in 2 * pairs:
        product.build()
    commands = alternate(bench.runs, *(partial(_save_and_build, *pair) for pair in pairs))
    with contextlib.ExitStack() as stack:
        timers = [stack.enter_context(product.watching(first.task.output)) for _, product in pairs]
        saves = [partial(timed, editor.save) for timed, (editor, _) in zip(timers, pairs, strict=True)]
        watched = alternate(bench.quick_runs, *saves)
    for runs in (*commands, *watched):
        expect(runs, 1)
    ended = [statistics.median(run.ended_seconds for run in runs) for runs in watched]
    for work, figures, limits in (
        ("Save to published module, with `--watch`", list(map(median, watched)), (1.5, 3)),
        ("Save to the end of that build, with the set's C++", ended, (None, None)),
        ("One shader edited, without `--watch`", list(map(median, commands)), (None, None)),
    ):
        for count, figure, limit in zip(counts[1:], figures[1:], limits, strict=True):
            target = Target("cost", "at most", limit) if limit else None
            yield Row(
                f"{work} ({count:,} shaders)", figure, "s", f"{counts[0]:,} shaders", figures[0], target
            )


def branch(bench: Bench) -> Iterator[Row]:
    """A checkout rewrites the files that differ, and this does the same to a tenth of the shaders."""
    work, editor, product, out = bench.glsl, bench.editor, bench.warmed(), bench.fresh()
    peers.ninja(work.root, work.tasks, out, bench.jobs)
    paths = {work.root / task.unit.path for task in [editor.task, *work.tasks[::10]]}
    first = {path: path.read_bytes() for path in paths}
    for path, text in first.items():
        path.write_bytes(text + b"\nconst int on_another_branch = 1;\n")
    editor.save()
    if not compiled(product.build()):
        raise BenchmarkError("the other branch compiled nothing")
    for path, text in first.items():
        path.write_bytes(text)
    second = shutil.copytree(work.root, bench.fresh() / "checkout")
    for name, root, builder, ninja_out in (
        ("Back to an earlier branch", work.root, product, out),
        ("A second checkout on the same cache", second, bench.product(second, product.cache), bench.fresh()),
    ):
        run, peer = builder.build(), peers.ninja_compiles(root, work.tasks, ninja_out)
        differing = peers.differing(work.tasks, builder.out, out)
        yield Row(f"{name} ({work})", compiled(run), "compiled", "ninja", peer, _NO_COMPILE, differing)
