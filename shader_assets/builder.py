"""Plans and builds a project. The command line, Dagster and the Python API all come through here."""

import contextlib
import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec import Struct

from shader_assets import limits
from shader_assets.base import folders, paths
from shader_assets.engine import identity
from shader_assets.engine.cache import Cache
from shader_assets.engine.dispatch import Dispatcher
from shader_assets.engine.executor import Executor, run_standalone
from shader_assets.engine.files import Files
from shader_assets.engine.history import History
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.registry import Registry
from shader_assets.engine.step import Outcome, Step, Work, partition_of, step_id
from shader_assets.engine.warm_pool import WarmPool
from shader_assets.errors import ConfigError, Diagnostic, without_repeats
from shader_assets.kinds import COPIES, EDITED, RELOAD_INDEX
from shader_assets.outputs.host import layout_log
from shader_assets.planning import leftovers, plan, selection
from shader_assets.project.globs import Glob
from shader_assets.project.load import cache_settings, load, project_folder
from shader_assets.project.model import CONFIG, Project
from shader_assets.project.node import Node
from shader_assets.project.reader import ProjectReader
from shader_assets.steps.compile import COMPILING, CompileShader

StrPath = str | os.PathLike[str]
T = TypeVar("T")


class Plan(Struct, frozen=True):
    """A project as it was read at one moment, with the steps that build it."""

    project: Project
    steps: list[Step]
    """The steps of all targets, each after those that it needs."""
    files: Files
    """The project's files. Their recorder has all that planning read, and gets all that building reads."""
    reader: ProjectReader | None = None
    """What read the project. It can tell whether a changed file calls for a new plan."""
    select: Sequence[str] = ()
    """If it was made for a partial build, the globs. Other shaders may have guessed entry points."""


class Session(Struct, frozen=True):
    """An open cache and a locked output folder, with the executor that runs steps on them."""

    executor: Executor
    dispatcher: Dispatcher
    cache: Cache
    outputs: Outputs
    history: History


class BuildResult(Struct, frozen=True):
    """What a build did. Sources are relative to the project, and outputs to the output folder."""

    compiled: list[str] = []
    """Sources that went through a compiler, once for each module."""
    written: list[str] = []
    removed: list[str] = []
    failed: list[str] = []
    """The sources and the names of a set's own steps that failed, and outputs that could not be removed."""
    diagnostics: list[Diagnostic] = []
    outcomes: list[Outcome] = []

    @property
    def ok(self) -> bool:
        """Whether nothing failed."""
        return not self.failed


class Progress:
    """What shows the user how a build is going. This one shows nothing, and a front end overrides it."""

    def waiting(self, out: Path) -> None:
        """Says that this build has to wait for another to unlock the output folder `out`."""

    def collect(self, session: Session, running: Iterable[Outcome], total: int) -> list[Outcome]:
        """Consumes a build's outcomes as they come, and returns them. `total` is how many to expect."""
        return list(running)


class Builder:
    """Builds one project any number of times. Its workers stay warm until its `with` block ends.

    `targets` narrows the build to those targets. `out` and `cache` replace the configured folders, `jobs` is
    the number of workers, and `scheduler` is a Dask cluster's address. `defines` are macros for all shaders.
    `copies=False` leaves copies and headers as they are, and `gpus=False` leaves out the steps that need
    a GPU driver. Without a `progress`, it prints nothing. A `pool` of workers takes the place of `jobs` and
    `scheduler`, so that several builders can share one. `profile` names the profile to build, which
    `for_dagster` is by default that of the `[dagster]` table.
    """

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
        profile: str | None = None,
        for_dagster: bool = False,
        progress: Progress | None = None,
        pool: WarmPool | None = None,
    ) -> None:
        self.progress = progress or Progress()
        self._defines, self._copies, self._gpus = defines, copies, gpus
        self._profile, self._for_dagster = profile, for_dagster
        self.switches_profile = not for_dagster
        """Whether a build replaces the files of other profiles. One that starts by itself must not: it would
        undo the switch that a user has just made."""
        self.root = project_folder(project)
        self._out = None if out is None else Path(os.path.abspath(out))
        self._cache = None if cache is None else Path(os.path.abspath(cache))
        self._targets = [target.strip().lower() for target in targets]
        self._pool = pool or WarmPool(jobs, scheduler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the workers. A later build starts new ones."""
        self._pool.close()

    def plan(
        self,
        files: Files | None = None,
        *,
        dry: bool = False,
        config: bytes | Node | None = None,
        select: Sequence[str] = (),
    ) -> Plan:
        """Reads the project, afresh or as `files` has it, and returns it with its steps. Raises ConfigError.

        Finding entry points may run jobs, and with `dry` their results are not cached. `config` is used in
        place of shaders.toml. With the globs `select`, the plan is good only for building what
        they match, and the jobs for other shaders are spared.
        """
        reader = ProjectReader(files := files or Files(self.root), config)
        loader = partial(
            load,
            out=self._out,
            cache=self._cache,
            targets=self._targets,
            defines=self._defines,
            copies=self._copies,
            profile=self._profile,
            for_dagster=self._for_dagster,
        )
        needed = partial(selection.needed_exactly, self._globs(select)) if select else None
        project = reader.load_until_stable(loader, partial(self._run_for_plan, files, dry), needed)
        return Plan(project, plan.steps(project, files.recorder), files, reader, select)

    def _globs(self, patterns: Sequence[str]) -> list[Glob]:
        """Returns the globs for the arguments of `--select`, which may be absolute. Raises ConfigError."""
        relative = (paths.relative(glob, self.root) if os.path.isabs(glob) else glob for glob in patterns)
        return [Glob(os.path.normpath(glob).replace("\\", "/")) for glob in relative]

    def _run_for_plan(self, files: Files, dry: bool, make: Callable[[Work], Coroutine[Any, Any, T]]) -> T:
        """Runs a coroutine of jobs that planning needs, and returns its value.

        Such jobs try a DXC, or preprocess sources to find their entry points. It leaves no new worker behind,
        since a builder that only plans is never closed. `make` is given a `Work`, and returns the coroutine.
        With `dry`, the cache is only read.
        """
        (folder, size), tools_hash = cache_settings(self.root), identity.tools_hash(files.recorder)
        with (
            contextlib.closing(WarmPool(self._pool.jobs, self._pool.scheduler)) as temporary,
            contextlib.closing(Cache(self._cache or folder, size, read_only=dry)) as cache,
        ):
            workers = self._pool if self._pool.fits(tools := files.recorder.tools()) else temporary
            workers.begin(tools)
            pool = partial(workers.get, limits.COMPILE_SECONDS, limits.MEMORY_BYTES, None)
            return run_standalone(make, "", cache, Dispatcher(files, cache, pool, tools_hash, False))[0]

    def select(self, planned: Plan, globs: Sequence[str] = (), *, check: bool = False) -> list[Step]:
        """Returns the steps to run for this builder's targets, narrowed to what any `globs` match.

        Budgets are cut down to what is built. Pipelines share one file, so a set has all linked or none. A
        `check` of the outputs measures nothing on GPUs. Raises ConfigError if the globs match nothing.
        """
        steps = [step for step in planned.steps if not self._targets or step.partition in self._targets]
        if check or not self._gpus:
            steps = [step for step in steps if not step.kind.needs_driver]
        if not globs:
            return steps
        if not (
            chosen := selection.select(planned.project, planned.files.recorder, steps, self._globs(globs))
        ):
            advice = f"paths start at {self.root}"
            if any(shader.settings.is_narrowed for own in planned.project.sets for shader in own.shaders):
                advice += ", and what `only_variants` leaves out cannot be selected"
            raise ConfigError(f"no shader or set matches {', '.join(globs)}; {advice}")
        return chosen

    @contextlib.contextmanager
    def session(
        self,
        planned: Plan,
        *,
        dry: bool = False,
        keep_jobs: bool = False,
        verify: bool = False,
        on_wait: Callable[[], None] | None = None,
        earlier: Session | None = None,
    ) -> Iterator[Session]:
        """Locks the output folder, opens the cache, and yields a session to run steps in.

        Leftover files are removed first. `dry` writes nothing, or with `keep_jobs` only the results of jobs,
        for the build that follows. `verify` runs jobs even if they are cached, and compares the results.
        `on_wait` is called repeatedly while another build holds the folder; without it, `progress` is told
        once. With an `earlier` session of the same plan, its history and its ledger are not read again.
        """
        project, files = planned.project, planned.files
        tools_hash = earlier.history.tools_hash if earlier else identity.tools_hash(files.recorder)
        self._pool.begin(files.recorder.tools())
        if earlier:
            outputs = earlier.outputs
        else:
            sources, unlisted = project.prebuilt_files(files.recorder), project.unlisted_targets
            registry = Registry(leftovers.publisher(project, self._defines or {}))
            outputs = Outputs(
                project.out,
                files.recorder,
                leftovers.is_ours,
                sources,
                unlisted,
                planned.steps,
                registry,
                dry,
            )
        on_read = partial(self._remove_leftovers, planned, outputs)
        on_wait = on_wait or functools.cache(partial(self.progress.waiting, project.out))
        read_only = dry and not keep_jobs
        with (
            outputs.open(leftovers.origin(project), on_read, on_wait, self.switches_profile),
            contextlib.closing(Cache(project.cache, project.cache_size, read_only=read_only)) as cache,
        ):
            if earlier:
                self._remove_other_profiles(project, outputs)
                history = earlier.history
            else:
                history = History(cache, f"{project.root} {project.out}", tools_hash, files, outputs)
                unknown = history.records.keys() - {step.id for step in planned.steps}
                history.forget([stored_id for stored_id in unknown if self._may_remove(stored_id, False)])
            scratch, programs = None if dry else project.cache, tuple(project.programs.values())
            pool = partial(self._pool.get, project.timeout, project.memory, scratch, programs)
            dispatcher = Dispatcher(files, cache, pool, tools_hash, verify)
            yield Session(Executor(cache, history, outputs, dispatcher), dispatcher, cache, outputs, history)
            if not dry:
                layout_log.update(project.out, outputs.ledger)

    def _remove_leftovers(self, planned: Plan, outputs: Outputs) -> None:
        """Removes the published files of steps that the plan does not have any more.

        That comes before building, so that a renamed shader keeps its files where letter case does not count.
        It first recovers what the ledger has lost. It raises ConfigError if the folder is another project's
        or the shaders are only out of reach, and a dry run notes that error.
        """
        project, ledger = planned.project, outputs.ledger
        is_complete = ledger.is_whole and bool(ledger.files)
        if not is_complete:
            leftovers.recover_ledger(outputs, project)
        try:
            leftovers.refuse_other_project(ledger, project, planned.steps)
            if not self.switches_profile:
                leftovers.refuse_other_profile(ledger, project)
            if not is_complete:
                outputs.recover_copies()
            listed = set(project.targets) - set(project.unlisted_targets)
            outputs.mark_listed(lambda owner: partition_of(owner) in listed)
            gone = ledger.by_owner.keys() - {step.id for step in planned.steps}
            files = (ledger.files[path] for owner in gone for path in ledger.by_owner[owner])
            orphans = [file for file in files if self._may_remove(file.owner, file.unlisted)]
            leftovers.refuse_unreachable_sources(project, {file.owner for file in orphans})
        except ConfigError as error:
            if not outputs.dry:
                raise
            outputs.notes += error.diagnostics
        else:
            self._remove_other_profiles(project, outputs)
            outputs.remove(file.path for file in orphans if file.path in ledger.files)

    def _remove_other_profiles(self, project: Project, outputs: Outputs) -> None:
        """Removes the copies that only another profile makes, if this build may switch the copies over."""
        for kind in COPIES if project.has_profiles and self.switches_profile else ():
            outputs.remove_other_profiles(kind)

    def _may_remove(self, owner: str, unlisted: bool) -> bool:
        """Returns whether this build should remove what a step made, once that step has gone from the plan.

        `owner` is the step's id. A build of named targets cleans only those. Any other build cleans all but
        the files of `unlisted` targets, which were once asked for by name. A build without copies leaves
        them all alone.
        """
        if not self._copies and any(owner.endswith(kind.asset_name.format("")) for kind in COPIES):
            return False
        return partition_of(owner) in self._targets if self._targets else not unlisted

    def build(self, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        """Reads the project afresh, builds it or what `select` matches, and returns the result.

        With `check` nothing is written, and the result tells what would be.
        """
        return self.run(self.plan(dry=check, select=select), select, check=check)

    def run(self, planned: Plan, select: Sequence[str] = (), *, check: bool = False) -> BuildResult:
        """Builds the project as it was when it was planned, and returns the result.

        `select` has globs for the shaders, modules or sets to build. With `check` nothing is written, and the
        result tells what would be.
        """
        with self.building(planned, self.select(planned, select, check=check), dry=check) as (_, result):
            return result

    @contextlib.contextmanager
    def building(
        self, planned: Plan, steps: Sequence[Step], *, dry: bool = False, keep_jobs: bool = False
    ) -> Iterator[tuple[Session, BuildResult]]:
        """Runs some of a plan's steps, and yields the result with its session, whose cache is still open.

        The result has the outcomes in the order of `steps`. `dry` writes nothing, or with `keep_jobs` only
        the results of jobs, for the build that follows.
        """
        with self.session(planned, dry=dry, keep_jobs=keep_jobs) as session:
            outcomes = self.progress.collect(session, session.executor.run(steps), len(steps))
            by_id = {outcome.step.id: outcome for outcome in outcomes}
            notes = list(left_out(planned, by_id.keys()))
            yield session, result_of(planned, session, [by_id[step.id] for step in steps], notes)

    def warm(self, planned: Plan, steps: Sequence[Step]) -> None:
        """Has a worker load each compiler that the steps use, so that the first edit is quick too.

        For each language and target, it compiles and edits one shader without variants, and writes nothing.
        """
        simplest: dict[tuple[str, str], str] = {}
        for step in steps:
            recipe = step.recipe
            if isinstance(recipe, CompileShader) and not any(
                variant.axes for variant in recipe.modules.variants
            ):
                edited = step_id(step.partition, EDITED.asset(step.set, step.shader_name, step.partition))
                simplest.setdefault((recipe.unit.language, step.partition), edited)
        with self.session(planned, dry=True, verify=True) as session:
            for edited in simplest.values():
                list(session.executor.run(plan.with_needs(steps, [edited]), force="warming up"))

    def run_standalone(
        self, make: Callable[[Work], Coroutine[Any, Any, T]], subject: str
    ) -> tuple[T, list[Diagnostic]]:
        """Runs a coroutine of jobs outside any project's plan, and returns its value and its warnings.

        It uses this builder's workers and cache, reads from its folder, and publishes nothing. Messages with
        no file of their own get `subject`. Raises ShaderError on failure.
        """
        folder = self._cache or Path(folders.default_cache())
        with contextlib.closing(Cache(folder)) as cache:
            pool = partial(self._pool.get, limits.COMPILE_SECONDS, limits.MEMORY_BYTES, folder)
            files = Files(self.root)
            dispatcher = Dispatcher(files, cache, pool, identity.tools_hash(files.recorder), False)
            return run_standalone(make, subject, cache, dispatcher)


def left_out(planned: Plan, run: Set[str]) -> Iterator[Diagnostic]:
    """Yields notes that name the sets that a partial build leaves unchecked, or that it does not reload.

    `run` has the ids of the steps that the build runs.
    """
    sets: dict[tuple[str, str], dict[str, None]] = {}
    for step, reason in plan.checks_left_out(planned.steps, run):
        sets.setdefault((step.kind.checks, reason), {})[step.set] = None
    for (name, reason), names in sets.items():
        yield Diagnostic(f"the {name} of {', '.join(names)} were not checked, since {reason}", level="note")
    indexes = (step for step in planned.steps if step.kind is RELOAD_INDEX and step.id not in run)
    if stale := ", ".join({step.set: None for step in indexes if not run.isdisjoint(step.need_ids)}):
        text = f"a running program reloads nothing of {stale}, since some of its shaders are not selected"
        yield Diagnostic(text, level="note")


def result_of(
    planned: Plan, session: Session, outcomes: list[Outcome], notes: Sequence[Diagnostic]
) -> BuildResult:
    """Returns a build's result from outcomes that are in order already, with `notes` among its messages."""
    session.cache.flush()  # Any fault in writing it is among the diagnostics.
    compiled = [outcome.step.subject for outcome in outcomes for job in outcome.ran if job == COMPILING]
    failed = {outcome.step.name for outcome in outcomes if outcome.status == "failed"}
    outputs = session.outputs
    on_folder = [*outputs.unremoved.values(), *outputs.notes]
    failed.update(outputs.unremoved, (CONFIG for note in outputs.notes if note.level == "error"))
    diagnostics = [
        *planned.project.warnings,
        *(message for outcome in outcomes for message in outcome.diagnostics),
        *notes,
        *on_folder,
        *session.cache.warnings,
    ]
    return BuildResult(
        sorted(compiled),
        sorted(outputs.written),
        sorted(outputs.removed),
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
    copies: bool = True,
    gpus: bool = True,
    profile: str | None = None,
) -> BuildResult:
    """Builds a project once, like `shader-assets build`, and returns what was done.

    `targets` narrows the build to those targets. `out` and `cache` replace the configured folders, `jobs` is
    the number of workers, and `scheduler` is a Dask cluster's address. `defines` are macros for all shaders.
    `select` has globs for the shaders, modules or sets to build. With `check` nothing is written, and the
    result tells what would be. `copies=False` leaves copies and headers as they are, and `gpus=False`
    leaves out the steps that need a GPU driver. `profile` names a `[profiles.NAME]` table to build with.

    A failing shader is in the result. A wrong setting raises ConfigError.
    """
    with Builder(
        project,
        targets=targets,
        out=out,
        cache=cache,
        jobs=jobs,
        scheduler=scheduler,
        defines=defines,
        copies=copies,
        gpus=gpus,
        profile=profile,
    ) as builder:
        return builder.build(select, check=check)
