"""Ties a project's plan to the engine. The command line, Dagster and the Python API all come through here."""

import contextlib
import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec import Struct

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.engine.cache import Cache
from shader_assets.engine.dispatch import Dispatcher, Pool
from shader_assets.engine.executor import Executor, perform
from shader_assets.engine.files import Files
from shader_assets.engine.history import History
from shader_assets.engine.identity import code_digest
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Outcome, Step, Work, partition_of, step_id
from shader_assets.errors import ConfigError, Diagnostic, without_repeats
from shader_assets.kinds import EDITED
from shader_assets.planning import leftovers, plan, selection
from shader_assets.project.globs import Glob
from shader_assets.project.load import cache_settings, load, project_folder
from shader_assets.project.model import Project
from shader_assets.project.reader import ProjectReader
from shader_assets.steps.compile import COMPILING, CompileShader
from shader_assets.toolchain import install
from shader_assets.tracking.recorder import Recorder

StrPath = str | os.PathLike[str]
T = TypeVar("T")


class Plan(Struct, frozen=True):
    """A project as it was at one moment."""

    project: Project
    steps: list[Step]
    files: Files
    """Its recorder has all that planning looked at, and gets all that building does."""
    reader: ProjectReader | None = None


class Session(Struct, frozen=True):
    """An open cache and a locked output folder."""

    executor: Executor
    dispatcher: Dispatcher
    cache: Cache
    outputs: Outputs
    history: History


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


def _salt(recorder: Recorder) -> str:
    return f"{code_digest(recorder)} {install.identity(recorder)}"


def _prepare_worker() -> str:
    install.prefix()
    return _salt(Recorder())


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
        defines: Mapping[str, object] | None = None,
        copies: bool = True,
        gpus: bool = True,
    ) -> None:
        self._defines, self._copies, self._gpus = defines, copies, gpus
        self.root = project_folder(project)
        self._out = None if out is None else Path(os.path.abspath(out))
        self._cache = None if cache is None else Path(os.path.abspath(cache))
        self._targets = [target.strip().lower() for target in targets]
        self._jobs, self._scheduler = jobs or _cores(), scheduler
        self._pool: Pool | None = None
        self._loaded_tools: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def plan(self, files: Files | None = None, *, dry: bool = False, config: bytes | None = None) -> Plan:
        """Reads the project afresh, or as `files` has it. Raises ConfigError.

        `dry` leaves the cache as it is. `config` stands in for the text of shaders.toml.
        """
        reader = ProjectReader(files := files or Files(self.root), config)
        loader = partial(
            load,
            out=self._out,
            cache=self._cache,
            targets=self._targets,
            defines=self._defines,
            copies=self._copies,
        )
        project = reader.settle(loader, partial(self._perform_for_plan, files, dry))
        return Plan(project, plan.steps(project, files.recorder), files, reader)

    def _perform_for_plan(self, files: Files, dry: bool, make: Callable[[Work], Coroutine[Any, Any, T]]) -> T:
        """Leaves no new worker behind, since a builder that only plans is never closed."""
        (folder, size), salt = cache_settings(self.root), _salt(files.recorder)
        with (
            Builder(self.root, jobs=self._jobs, scheduler=self._scheduler) as spare,
            contextlib.closing(Cache(self._cache or folder, size, read_only=dry)) as cache,
        ):
            owner = self if self._pool and files.recorder.tools() == self._loaded_tools else spare
            pool = partial(owner._start_pool, limits.COMPILE_SECONDS, limits.MEMORY_BYTES, None)
            return perform(make, "", cache, Dispatcher(files, cache, pool, salt, False))[0]

    def select(self, planned: Plan, globs: Sequence[str] = (), *, check: bool = False) -> list[Step]:
        """The steps for this builder's targets. Globs keep those that need only what matches.

        Budgets are cut down to what is built. Pipelines share one file, so a set has all linked or none.
        A `check` of the outputs measures nothing on GPUs.
        """
        steps = [step for step in planned.steps if not self._targets or step.partition in self._targets]
        if check or not self._gpus:
            steps = [step for step in steps if not step.kind.needs_driver]
        if not globs:
            return steps
        relative = (os.path.relpath(glob, self.root) if os.path.isabs(glob) else glob for glob in globs)
        matchers = [Glob(os.path.normpath(glob).replace("\\", "/")) for glob in relative]
        if not (chosen := selection.select(planned.project, planned.files.recorder, steps, matchers)):
            raise ConfigError(f"no shader or set matches {', '.join(globs)}")
        return chosen

    def _start_pool(self, timeout: float, memory: int, scratch: Path | None) -> Pool:
        if self._pool is None and self._scheduler:
            from shader_assets.engine.cluster import ClusterPool

            self._pool = ClusterPool(self._scheduler, timeout, _prepare_worker, _salt(Recorder()))
        elif self._pool is None:
            from shader_assets.engine.pool import LocalPool

            install.prefix()  # Here, where its progress bar can be seen.
            self._pool = LocalPool(self._jobs, timeout, scratch)
        self._pool.timeout, self._pool.memory = timeout, memory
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
        earlier: Session | None = None,
    ) -> Iterator[Session]:
        """`dry` writes nothing, or with `keep_jobs` only the results of jobs, for the build that follows.

        `verify` runs jobs even if they are cached, and compares the results. With an `earlier` session
        of the same plan, its history and its ledger are not read again.
        """
        project, files = planned.project, planned.files
        salt = earlier.history.salt if earlier else _salt(files.recorder)
        if (tools := files.recorder.tools()) != self._loaded_tools:
            self.__exit__()  # Warm workers would go on with the libraries that they have loaded.
            self._loaded_tools = tools
        outputs = (
            earlier.outputs
            if earlier
            else Outputs(
                project.out,
                files.recorder,
                leftovers.is_ours,
                dry=dry,
                sources=project.prebuilt_files(files.recorder),
            )
        )
        with (
            outputs.open(leftovers.origin(project), partial(self._tidy, planned, outputs, dry), on_wait),
            contextlib.closing(
                Cache(project.cache, project.cache_size, read_only=dry and not keep_jobs)
            ) as cache,
        ):
            if earlier:
                history = earlier.history
            else:
                history = History(cache, f"{project.root} {project.out}", salt, files, outputs)
                unknown = history.records.keys() - {step.id for step in planned.steps}
                history.forget([each for each in unknown if self._covers(each, False)])
            pool = partial(self._start_pool, project.timeout, project.memory, None if dry else project.cache)
            dispatcher = Dispatcher(files, cache, pool, salt, verify)
            executor = Executor(cache, history, outputs, dispatcher, project.unplanned, dry=dry)
            yield Session(executor, dispatcher, cache, outputs, history)

    def _tidy(self, planned: Plan, outputs: Outputs, dry: bool) -> None:
        """Removes the files of steps that have gone.

        That comes first, so that a renamed shader keeps its files where letter case does not count.
        """
        project, ledger = planned.project, outputs.ledger
        leftovers.recognise(outputs, project)
        if not dry:
            leftovers.refuse_another_projects(ledger, project, planned.steps)
        listed = set(project.targets) - set(project.unplanned)
        outputs.adopt(lambda owner: partition_of(owner) in listed)
        gone = ledger.by_owner.keys() - {step.id for step in planned.steps}
        orphans = (ledger.files[path] for owner in gone for path in ledger.by_owner[owner])
        outputs.remove(file.path for file in orphans if self._covers(file.owner, file.unplanned))

    def _covers(self, owner: str, unplanned: bool) -> bool:
        """Whether this build answers for what a step made, and so removes it once the step has gone."""
        return partition_of(owner) in self._targets if self._targets else not unplanned

    def build(self, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        return self.run(self.plan(dry=check), select, check=check)

    def run(self, planned: Plan, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        """Builds the project as it was when it was planned."""
        steps = self.select(planned, select, check=check)
        with self.session(planned, dry=check) as session:
            outcomes = list(session.executor.run(steps))
        return summarize(planned, session, outcomes)

    def warm(self, planned: Plan, steps: Sequence[Step]) -> None:
        """Has a worker load each compiler that the steps use, so that the first edit is quick too."""
        simplest: dict[tuple[str, str], str] = {}
        for step in steps:
            if isinstance(step.recipe, CompileShader) and not any(
                v.axes for v in step.recipe.modules.variants
            ):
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
            pool = partial(self._start_pool, limits.COMPILE_SECONDS, limits.MEMORY_BYTES, folder)
            files = Files(self.root)
            return perform(make, subject, cache, Dispatcher(files, cache, pool, _salt(files.recorder), False))


def left_out(planned: Plan, run: Set[str]) -> Iterator[Diagnostic]:
    """A note for each kind of check that the steps with these ids are not enough for."""
    sets: dict[tuple[str, str], dict[str, None]] = {}
    for step, reason in plan.checks_left_out(planned.steps, run):
        sets.setdefault((step.kind.checks, reason), {})[step.set] = None
    for (name, reason), names in sets.items():
        yield Diagnostic(f"the {name} of {', '.join(names)} were not checked, since {reason}", level="note")


def summarize(planned: Plan, session: Session, outcomes: Iterable[Outcome]) -> BuildResult:
    order = {step.id: index for index, step in enumerate(planned.steps)}
    outcomes = sorted(outcomes, key=lambda outcome: order[outcome.step.id])
    return result_of(planned, session, outcomes, list(left_out(planned, {each.step.id for each in outcomes})))


def result_of(
    planned: Plan, session: Session, outcomes: list[Outcome], notes: Sequence[Diagnostic]
) -> BuildResult:
    session.cache.flush()  # Any fault in writing it is among the diagnostics.
    compiled = [each.step.subject for each in outcomes for job in each.ran if job == COMPILING]
    failed = {each.step.name for each in outcomes if each.status == "failed"}
    diagnostics = [
        *planned.project.warnings,
        *(d for each in outcomes for d in each.diagnostics),
        *notes,
        *session.cache.warnings,
    ]
    return BuildResult(
        sorted(compiled),
        sorted(session.outputs.written),
        sorted(session.outputs.removed),
        sorted(failed),
        without_repeats(diagnostics),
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
    defines: Mapping[str, object] | None = None,
    gpus: bool = True,
) -> BuildResult:
    """Like `shader-assets build`. A failing shader is in the result; a wrong setting raises ConfigError."""
    with Builder(
        project,
        targets=targets,
        out=out,
        cache=cache,
        jobs=jobs,
        scheduler=scheduler,
        defines=defines,
        gpus=gpus,
    ) as builder:
        return builder.build(select, check=check)
