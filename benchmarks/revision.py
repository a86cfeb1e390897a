"""Compares the working tree with a commit, in bytes and in time: `python -m benchmarks.revision COMMIT`.

It builds the GLSL shaders of FOLDER, or generated ones, optimised, through the command line and through
Dagster. Neither version uses a build server.
"""

import os
import runpy
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from benchmarks import measure
from benchmarks.bench import Bench
from benchmarks.measure import Run
from benchmarks.rows import HEADING, Row

_ROOT = Path(__file__).parent.parent
_MATERIALIZE = """
import sys, dagster
from shader_assets.defs import build_definitions
job = build_definitions(sys.argv[1]).resolve_job_def("build_shaders")
for target in job.partitions_def.get_partition_keys():
    job.execute_in_process(partition_key=target, instance=dagster.DagsterInstance.from_config(sys.argv[2]))
"""


class _Side:
    """A folder with one version of the package, and its own copy of the project."""

    def __init__(self, folder: Path, project: Path) -> None:
        self._folder, self.project = folder, shutil.copytree(project, folder / "project")
        settings = self.project / "shaders.toml"
        settings.write_text(f'cache = "../cache"\n{settings.read_text()}')
        measure.run([sys.executable, "-m", "compileall", "-q", "shader_assets"], folder)

    def _empty(self) -> None:
        for name in ("project/build", "cache", "home"):
            shutil.rmtree(self._folder / name, ignore_errors=True)

    def _python(self, *arguments: str | Path) -> Run:
        return measure.run(["env", f"PYTHONPATH={self._folder}", sys.executable, *arguments], self._folder)

    def build(self) -> Run:
        return self._python("-m", "shader_assets", "build", self.project)

    def cold(self) -> Run:
        self._empty()
        return self.build()

    def materialize(self) -> Run:
        self._empty()
        # Each version writes its own dagster.yaml, with a module that is not in the same place in all.
        [file] = (self._folder / "shader_assets").rglob("dagster_home.py")
        runpy.run_path(str(file))["prepare"](self._folder / "home")
        return self._python("-c", _MATERIALIZE, self.project, self._folder / "home")

    def outputs(self) -> set[tuple[str, bytes]]:
        out = self.project / "build"
        files = (path for path in out.glob("[!.]*/**/*") if path.is_file())
        return {(path.relative_to(out).as_posix(), path.read_bytes()) for path in files}


def rows(bench: Bench, commit: str) -> Iterator[Row]:
    work, new_folder, old_folder = bench.glsl, bench.fresh(), bench.fresh()
    shutil.copytree(_ROOT / "shader_assets", new_folder / "shader_assets")
    measure.run(["git", "archive", "-o", old_folder / "package.tar", commit, "shader_assets"], _ROOT)
    measure.run(["tar", "-xf", "package.tar"], old_folder)
    editor = bench.editor(work)
    sides = new, old = _Side(new_folder, work.root), _Side(old_folder, work.root)

    def row(what: str, runs: int, action: Callable[[_Side], Run]) -> Row:
        ours, theirs = measure.alternate(runs, *(partial(action, side) for side in sides))
        differing = sorted({path for path, _ in new.outputs() ^ old.outputs()})
        title = f"{what} ({work}; {len(new.outputs())} files)"
        return Row(title, measure.median(ours), "s", commit, measure.median(theirs), differing=differing)

    def edit(side: _Side) -> Run:
        if side is new:
            editor.save()
        shutil.copyfile(work.root / editor.task.unit.path, side.project / editor.task.unit.path)
        return side.build()

    yield row("Cold, command line", bench.quick_runs, _Side.cold)
    yield row("Nothing changed", bench.quick_runs, _Side.build)
    yield row("One shader edited", bench.quick_runs, edit)
    yield row("Cold, Dagster, with its start", bench.runs, _Side.materialize)


@click.command(help=__doc__)
@click.argument("commit")
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--runs", default=3, type=click.IntRange(1), help="Through Dagster; five times as many otherwise."
)
def main(commit: str, folder: Path | None, runs: int) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(prefix="shader-benchmarks-") as scratch:
        bench = Bench(
            Path(scratch),
            folder and folder.resolve(),
            runs=runs,
            jobs=measure.cores(),
            count=350,
            axes=1,
            optimize=True,
        )
        click.echo(HEADING)
        for each in rows(bench, commit):
            click.echo(each)


if __name__ == "__main__":
    main()
