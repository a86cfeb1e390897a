"""The scenarios of a project that has been built before."""

import contextlib
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import measure, peers, server
from benchmarks.bench import Bench, expect
from benchmarks.measure import BenchmarkError, Run, alternate, median
from benchmarks.product import Product, compiled
from benchmarks.rows import Row, Target
from benchmarks.workload import Workload

_NO_COMPILE = Target("figure", "at most", 0)


def noop(bench: Bench) -> Iterator[Row]:
    """Builds with nothing changed, with a server and without."""
    work, python = bench.glsl, partial(measure.run, [sys.executable, "-c", "pass"])
    with server.private() as resident:
        products = bench.product(work.root).served_by(resident), bench.product(work.root)
        served, alone, peer = alternate(
            bench.quick_runs, *(product.warmed().build for product in products), python
        )
    expect(served + alone, 0)
    row = partial(Row, peer="`python -c pass`", peer_figure=median(peer))
    yield row(f"Nothing changed ({work})", median(served), target=Target("cost", "at most", 10))
    yield row("The same, no server", median(alone))


def _edited(bench: Bench, work: Workload) -> list[peers.Task]:
    """Returns the modules of the shader that a project's editor changes."""
    return [task for task in work.tasks if task.unit.path == bench.editor(work).task.unit.path]


def _expect_edit(runs: list[Run], edited: list[peers.Task]) -> None:
    """Raises BenchmarkError unless each build compiled some of the edited modules, and no more."""
    if not all(0 < compiled(run) <= len(edited) for run in runs):
        raise BenchmarkError(f"an edit of {edited[0].unit.path} compiled other modules, or none")


def _after(save: Callable[[], None], build: Callable[[], Run]) -> Callable[[], Run]:
    """Returns a contender that saves an edit, and then times a build."""

    def contender() -> Run:
        save()
        return build()

    return contender


def _beside_ninja(
    bench: Bench, work: Workload, *contenders: Callable[[], Run]
) -> tuple[list[list[Run]], float]:
    """Returns the contenders' runs, and ninja's median time for the edit of `work` that each round makes."""
    ninja, edited = bench.ninja(work), _edited(bench, work)
    ninja.update()
    *ours, peer = alternate(bench.quick_runs, *contenders, ninja.update)
    if any(run.output.count("] compile\n") != len(edited) for run in peer):
        raise BenchmarkError(f"ninja did not compile just {edited[0].unit.path}")
    return ours, median(peer)


def _edit_row(
    bench: Bench,
    work: Workload,
    peer: float,
    title: str,
    product: Product,
    runs: list[Run],
    limit: float | None = None,
) -> Row:
    """Returns the row for builds after the edits of `work`. They may take `limit` times ninja's time."""
    _expect_edit(runs, _edited(bench, work))
    differing = peers.differing(work.tasks, product.out, bench.ninja(work).out)
    return Row(title, median(runs), "s", f"ninja among {len(work.tasks):,}", peer, _at_most(limit), differing)


def _at_most(limit: float | None) -> Target | None:
    return Target("cost", "at most", limit) if limit else None


def edit(bench: Bench) -> Iterator[Row]:
    """Builds after one GLSL edit: with a server, through CMake with that server, and without one."""
    work, save = bench.glsl, bench.editor(bench.glsl).save
    with server.private() as resident:
        served = bench.product(work.root).served_by(resident).warmed()
        cmake = bench.product(work.root).through_cmake(resident).warmed()
        alone = bench.product(work.root).warmed()
        runs, peer = _beside_ninja(bench, work, _after(save, served.build), cmake.build, alone.build)
    row = partial(_edit_row, bench, work, peer)
    yield row(f"One shader edited ({work})", served, runs[0], 0.4)
    yield row("The same, through CMake", cmake, runs[1])
    yield row("The same, no server", alone, runs[2])


def slang_edit(bench: Bench) -> Iterator[Row]:
    """Builds after one Slang edit, with a server. The peer is ninja after a GLSL edit, as in `edit`."""

    def save_both() -> None:
        for editor in editors:
            editor.save()

    work, out = bench.slang, bench.fresh()
    editors, edited = (bench.editor(bench.glsl), bench.editor(work)), _edited(bench, work)
    with server.private() as resident:
        served = bench.product(work.root).served_by(resident).warmed()
        (ours,), peer = _beside_ninja(bench, bench.glsl, _after(save_both, served.build))
    _expect_edit(ours, edited)
    peers.ninja(work.root, edited, out, bench.jobs)
    title, differing = f"One Slang shader edited ({work})", peers.differing(edited, served.out, out)
    yield Row(title, median(ours), "s", "ninja, one GLSL shader", peer, _at_most(0.75), differing)


def watch(bench: Bench) -> Iterator[Row]:
    work, editor = bench.glsl, bench.editor(bench.glsl)
    product = bench.product(work.root).warmed()
    with product.watching(editor.task.output) as timed:
        (ours,), peer = _beside_ninja(bench, work, partial(timed, editor.save))
    yield _edit_row(
        bench, work, peer, f"Save to published module, with `--watch` ({work})", product, ours, 0.25
    )


def growth(bench: Bench) -> Iterator[Row]:
    """The same edit of the same generated shader, in projects of three sizes."""
    counts = [bench.count, 10 * bench.count, bench.count * 400 // 7]
    works = list(map(bench.generated_glsl, counts))
    roots, editor = [work.root for work in works], bench.editor(works[0])
    products, save = list(map(bench.product, roots)), partial(editor.save, *roots)
    with contextlib.ExitStack() as stack:
        # One server would not keep the workers of three projects.
        first, *rest = (
            product.served_by(stack.enter_context(server.private())).warmed() for product in products
        )
        served, peer = _beside_ninja(
            bench, works[0], _after(save, first.build), *(other.build for other in rest)
        )
    for count, product, runs, limit in zip(counts, products, served, (0.4, 1, None), strict=True):
        yield _edit_row(bench, works[0], peer, f"One shader edited ({count:,} shaders)", product, runs, limit)

    first, *rest = products
    alone = alternate(bench.runs, _after(save, first.build), *(other.build for other in rest))
    with contextlib.ExitStack() as stack:
        timers = [stack.enter_context(product.watching(editor.task.output)) for product in products]
        saves = [
            partial(timed, partial(editor.save, root)) for timed, root in zip(timers, roots, strict=True)
        ]
        watched = alternate(bench.quick_runs, *saves)
    for runs in (*alone, *watched):
        expect(runs, 1)
    ended = [statistics.median(run.ended_seconds for run in runs) for runs in watched]
    for title, figures, limits in (
        ("One shader edited, no server", list(map(median, alone)), (None, None)),
        ("Save to published module, with `--watch`", list(map(median, watched)), (1.5, 3)),
        ("Save to the end of that build, with the set's C++", ended, (None, None)),
    ):
        for count, figure, limit in zip(counts[1:], figures[1:], limits, strict=True):
            yield Row(
                f"{title} ({count:,} shaders)",
                figure,
                "s",
                f"{counts[0]:,} shaders",
                figures[0],
                _at_most(limit),
            )


def branch(bench: Bench) -> Iterator[Row]:
    """A checkout rewrites the files that differ, and this does the same to a tenth of the shaders."""
    work, editor, ninja = bench.glsl, bench.editor(bench.glsl), bench.ninja(bench.glsl)
    product, out = bench.product(work.root).warmed(), ninja.out
    ninja.update()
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
