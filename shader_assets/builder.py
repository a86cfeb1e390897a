"""Ties a project's plan to the engine. The command line, Dagster and the Python API all come through here."""

import contextlib
import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec import Struct

from shader_assets import folders, leftovers, limits, plan
from shader_assets.engine.cache import Cache
from shader_assets.engine.dispatch import Dispatcher, Pool
from shader_assets.engine.executor import Executor, perform
from shader_assets.engine.files import Files
from shader_assets.engine.history import History
from shader_assets.engine.identity import code_digest
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Outcome, Step, Work, partition_of, step_id
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.kinds import CHECKS, EDITED
from shader_assets.project.globs import Glob
from shader_assets.project.load import load, project_folder
from shader_assets.project.model import Project
from shader_assets.steps.compile import COMPILING, CompileShader
from shader_assets.toolchain import install

StrPath = str | os.PathLike[str]
T = TypeVar("T")


class Plan(Struct, frozen=True):
    """A project as it was at one moment."""

    project: Project
    steps: list[Step]
    files: Files


class Session(Struct, frozen=True):
    """An open cache and a locked output folder."""

    executor: Executor
    dispatcher: Dispatcher
    cache: Cache
    outputs: Outputs


class BuildResult(Struct, frozen=True):
    """What a build did. Sources are relative to the project, and outputs to the output folder."""

    compiled: list[str]
    """Sources that went through a compiler, once for each module."""
    written: list[str]
    removed: list[str]
    failed: list[str]
    """Sources that failed, and the names of a set's own steps that did."""
    diagnostics: list[Diagnostic]
    outcomes: list[Outcome]

    @property
    def ok(self) -> bool:
        return not self.failed


def _salt() -> str:
    return f"{code_digest()} {install.identity()}"


def _prepare_worker() -> str:
    install.prefix()
    return _salt()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Builder:
    """Builds one project any number of times. Its workers stay warm until it is closed."""

    def __init__(
        self,
        project: StrPath = ".",
        *,
        targets: Sequence[str] = (),
        out: StrPath | None = None,
        cache: StrPath | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.root = project_folder(project)
        self._out = None if out is None else Path(os.path.abspath(out))
        self._cache = None if cache is None else Path(os.path.abspath(cache))
        self._targets = [target.strip().lower() for target in targets]
        self._jobs, self._scheduler = jobs or _cores(), scheduler
        self._pool: Pool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def plan(self) -> Plan:
        """Reads the project afresh. Raises ConfigError."""
        files = Files(self.root)
        project = load(self.root, files.read, out=self._out, cache=self._cache, targets=self._targets)
        return Plan(project, plan.steps(project), files)

    def select(self, planned: Plan, globs: Sequence[str] = ()) -> list[Step]:
        """The steps for this builder's targets. Globs keep those that need only the matching shaders.

        Budgets are cut down to what is built. Pipelines share one file, so a set has all linked or none.
        """
        steps = [step for step in planned.steps if not self._targets or step.partition in self._targets]
        if not globs:
            return steps
        relative = (os.path.relpath(glob, self.root) if os.path.isabs(glob) else glob for glob in globs)
        matchers = [Glob(os.path.normpath(glob).replace("\\", "/")).matches for glob in relative]
        wanted: set[str] = set()
        for step in steps:
            if step.scope == "set":
                if step.needs and wanted.issuperset(step.need_ids):
                    wanted.add(step.id)
            elif any(match(step.subject) or match(f"{step.set}/{step.subject}") for match in matchers):
                wanted.add(step.id)
        if not wanted:
            raise ConfigError(f"no shader or set matches {', '.join(globs)}")
        return plan.with_budgets(steps, plan.with_needs(steps, wanted))

    def _start_pool(self, timeout: float, scratch: Path | None) -> Pool:
        if self._pool is None and self._scheduler:
            from shader_assets.engine.cluster import ClusterPool

            self._pool = ClusterPool(self._scheduler, timeout, _prepare_worker, _salt())
        elif self._pool is None:
            from shader_assets.engine.pool import LocalPool

            install.prefix()  # Here, where its progress bar can be seen.
            self._pool = LocalPool(self._jobs, timeout, scratch)
        self._pool.timeout = timeout
        return self._pool

    @contextlib.contextmanager
    def session(
        self,
        planned: Plan,
        *,
        dry: bool = False,
        keep_jobs: bool = False,
        verify: bool = False,
        on_wait: Callable[[], None] = lambda: None,
    ) -> Iterator[Session]:
        """`dry` writes nothing, or with `keep_jobs` only the results of jobs, for the build that follows.

        `verify` runs jobs even if they are cached, and compares the results.
        """
        project, salt = planned.project, _salt()
        outputs = Outputs(project.out, dry=dry)
        with (
            outputs.open(on_wait),
            contextlib.closing(
                Cache(project.cache, project.cache_size, read_only=dry and not keep_jobs)
            ) as cache,
        ):
            history = History(cache, f"{project.root} {project.out}", salt, planned.files, outputs, dry=dry)
            scratch = None if dry else project.cache
            dispatcher = Dispatcher(
                planned.files, cache, lambda: self._start_pool(project.timeout, scratch), salt, verify
            )
            for path, owner in () if outputs.has_ledger else leftovers.published_earlier(project.out):
                outputs.claim(path, owner)
            listed = set(project.targets) - set(project.unplanned)
            outputs.adopt(lambda owner: partition_of(owner) in listed)
            # Before anything is written: where letter case does not count, a renamed shader keeps its files.
            ids = {step.id for step in planned.steps}
            outputs.remove(lambda file: file.owner not in ids and self._covers(file.owner, file.unplanned))
            history.forget(
                [each for each in history.records if each not in ids and self._covers(each, False)]
            )
            yield Session(
                Executor(cache, history, outputs, dispatcher, project.unplanned), dispatcher, cache, outputs
            )

    def _covers(self, owner: str, unplanned: bool) -> bool:
        """Whether this build answers for what a step made, and so removes it once the step has gone."""
        return partition_of(owner) in self._targets if self._targets else not unplanned

    def build(self, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        return self.run(self.plan(), select, check=check)

    def run(self, planned: Plan, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        """Builds the project as it was when it was planned."""
        steps = self.select(planned, select)
        with self.session(planned, dry=check) as session:
            outcomes = list(session.executor.run(steps))
        return summarize(planned, session, outcomes)

    def warm(self, planned: Plan, steps: Sequence[Step]) -> None:
        """Has a worker load each compiler that the steps use, so that the first edit is quick too."""
        simplest: dict[tuple[str, str], str] = {}
        for step in steps:
            if isinstance(step.recipe, CompileShader) and not step.recipe.variants.axes:
                edited = step_id(step.partition, EDITED.asset(step.set, step.subject))
                simplest.setdefault((step.recipe.unit.language, step.partition), edited)
        with self.session(planned, dry=True, verify=True) as session:
            for edited in simplest.values():
                list(session.executor.run(plan.with_needs(steps, [edited]), force="warming up"))

    def perform(
        self, make: Callable[[Work], Coroutine[Any, Any, T]], subject: str
    ) -> tuple[T, list[Diagnostic]]:
        """Runs a recipe outside any project's plan, on the same workers and cache. It publishes nothing.

        Its jobs read from this builder's folder. Gives its value and warnings, or raises ShaderError.
        """
        folder = self._cache or Path(folders.default_cache())
        with contextlib.closing(Cache(folder)) as cache:
            pool = partial(self._start_pool, limits.COMPILE_SECONDS, folder)
            return perform(
                make, subject, cache, Dispatcher(Files(self.root), cache, pool, _salt(), verify=False)
            )


def _left_out(planned: Plan, outcomes: Sequence[Outcome]) -> Iterator[Diagnostic]:
    steps = plan.checks_left_out(planned.steps, {each.step.id for each in outcomes})
    for kind, name in CHECKS.items():
        if sets := ", ".join(dict.fromkeys(step.set for step in steps if step.kind is kind)):
            text = f"the {name} of {sets} were not checked, since some of their shaders are not selected"
            yield Diagnostic(text, level="note")


def summarize(planned: Plan, session: Session, outcomes: Iterable[Outcome]) -> BuildResult:
    session.cache.flush()  # Any fault in writing it is among the diagnostics.
    order = {step.id: index for index, step in enumerate(planned.steps)}
    outcomes = sorted(outcomes, key=lambda outcome: order[outcome.step.id])
    compiled = [each.step.subject for each in outcomes for job in each.ran if job == COMPILING]
    failed = {each.step.name for each in outcomes if each.status == "failed"}
    diagnostics = [
        *planned.project.warnings,
        *(d for each in outcomes for d in each.diagnostics),
        *_left_out(planned, outcomes),
        *session.cache.warnings,
    ]
    return BuildResult(
        sorted(compiled),
        sorted(session.outputs.written),
        sorted(session.outputs.removed),
        sorted(failed),
        list(dict.fromkeys(diagnostics)),
        outcomes,
    )


def build(
    project: StrPath = ".",
    *,
    targets: Sequence[str] = (),
    select: Sequence[str] = (),
    out: StrPath | None = None,
    cache: StrPath | None = None,
    jobs: int | None = None,
    check: bool = False,
    scheduler: str | None = None,
) -> BuildResult:
    """Like `shader-assets build`. A failing shader is in the result; a wrong setting raises ConfigError."""
    with Builder(project, targets=targets, out=out, cache=cache, jobs=jobs, scheduler=scheduler) as builder:
        return builder.build(select, check=check)
