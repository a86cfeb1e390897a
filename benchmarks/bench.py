"""What the scenarios share: their sizes, their shaders and fresh folders."""

import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from benchmarks import generate, peers, workload
from benchmarks.measure import BenchmarkError, Run
from benchmarks.product import Product, compiled
from benchmarks.workload import Workload
from shader_assets.project.model import Shader


class Bench:
    """`count` sizes the generated projects. Quick scenarios run five times for each of the `runs`."""

    def __init__(
        self,
        scratch: Path,
        folder: Path | None,
        *,
        runs: int,
        jobs: int,
        count: int,
        axes: int,
        dxc: str | None = None,
    ) -> None:
        self._scratch, self._folder, self.dxc = scratch, folder, dxc
        self.runs, self.quick_runs, self.jobs, self.count, self.axes = runs, 5 * runs, jobs, count, axes

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def product(self, root: Path, cache: Path | None = None) -> Product:
        return Product(root, self.fresh(), self.jobs, cache)

    def shaders(
        self, wanted: Callable[[Shader], bool], make: Callable[[Path], object], top: str = generate.OPTIMIZE
    ) -> Workload:
        """The given folder's shaders of one kind, or generated ones if it has none."""
        if self._folder and (
            given := workload.prepare(self._folder, self._folder.name, wanted, self.fresh(), top)
        ):
            return given
        make(root := self.fresh())
        return Workload(root, peers.tasks(root), "generated", 0)

    @cached_property
    def glsl(self) -> Workload:
        return self.shaders(
            lambda shader: shader.language == "glsl", partial(generate.generate, count=self.count)
        )

    @cached_property
    def editor(self) -> workload.Editor:
        return workload.editor(self.glsl, self.fresh())

    @cached_property
    def built_by_ninja(self) -> Path:
        peers.ninja(self.glsl.root, self.glsl.tasks, out := self.fresh(), self.jobs)
        return out

    def warmed(self) -> Product:
        """With the GLSL built twice, since the times of new files do not yet vouch for them."""
        product = self.product(self.glsl.root)
        product.build()
        product.build()
        return product


def expect(runs: list[Run], modules: int) -> None:
    """A time means nothing if the build did other work than the row says."""
    if wrong := {compiled(run) for run in runs} - {modules}:
        raise BenchmarkError(f"a build compiled {min(wrong)} modules, and not {modules}")
