"""What the scenarios share: their settings, their sizes, their shaders and fresh folders."""

import functools
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from benchmarks import generate, peers, workload
from benchmarks.measure import BenchmarkError, Run
from benchmarks.product import Product, compiled
from benchmarks.workload import Editor, Workload
from shader_assets.project.model import Shader


class Bench:
    """Makes the scenarios' projects: with default settings, or with the optimiser if `optimize` is set.

    The peers follow a project's settings. `count` sizes the generated projects. Quick scenarios run five
    times for each of the `runs`.
    """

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
        optimize: bool = False,
    ) -> None:
        self._scratch, self._folder, self.dxc, self.optimize = scratch, folder, dxc, optimize
        self.runs, self.quick_runs, self.jobs, self.count, self.axes = runs, 5 * runs, jobs, count, axes
        self._settings = generate.OPTIMIZE * optimize
        self.editor = functools.cache(self._editor)
        self.ninja = functools.cache(self._ninja)

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def product(self, root: Path, cache: Path | None = None) -> Product:
        return Product(root, self.fresh(), self.jobs, cache)

    def generated(self, make: Callable[..., object], top: str = "") -> Workload:
        """Returns a project that `make` fills, given a folder and `settings`. `top` has further settings."""
        make(root := self.fresh(), settings=self._settings + top)
        return Workload(root, peers.tasks(root), "generated", 0)

    def shaders(
        self, wanted: Callable[[Shader], bool], make: Callable[..., object], top: str = ""
    ) -> Workload:
        """Returns the given folder's shaders of one kind, or generated ones if it has none."""
        given = self._folder and workload.prepare(
            self._folder, self._folder.name, wanted, self.fresh(), self._settings + top
        )
        return given or self.generated(make, top)

    def glsl_with(self, top: str) -> Workload:
        """Returns a new project of the GLSL shaders, with further settings."""
        make = partial(generate.generate, count=self.count)
        return self.shaders(lambda shader: shader.language == "glsl", make, top)

    def generated_glsl(self, count: int) -> Workload:
        """Returns `count` generated GLSL shaders. A larger project has all the shaders of a smaller one."""
        if count == self.count and not self._folder:
            return self.glsl
        return self.generated(partial(generate.generate, count=count))

    @cached_property
    def glsl(self) -> Workload:
        return self.glsl_with("")

    @cached_property
    def slang(self) -> Workload:
        make = partial(generate.generate_slang, count=max(self.count // 7, 1))
        return self.shaders(lambda shader: shader.language == "slang", make)

    def _editor(self, work: Workload) -> Editor:
        """Returns the one editor of a project."""
        return workload.editor(work, self.fresh())

    def _ninja(self, work: Workload) -> peers.NinjaBuild:
        """Returns the one ninja build of a project. Scenarios share it, since making it takes long."""
        return peers.NinjaBuild(work.root, work.tasks, self.fresh(), self.jobs)


def expect(runs: list[Run], modules: int) -> None:
    """A time means nothing if the build did other work than the row says."""
    if wrong := {compiled(run) for run in runs} - {modules}:
        raise BenchmarkError(f"a build compiled {min(wrong)} modules, and not {modules}")
