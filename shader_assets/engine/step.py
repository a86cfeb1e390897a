"""Steps, their recipes, and what running one gives.

A step makes one asset for one target. Its recipe runs jobs on workers, and says which files to publish.
"""

import types
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from shader_assets.base.subsets import Subsets, Traits
from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, digest
from shader_assets.engine.job import Job, Result
from shader_assets.engine.kind import Kind, Scope
from shader_assets.errors import Diagnostic, ShaderError, WarningRules, first_few

T = TypeVar("T")
CHANGING = "changing"
"""In `Record.reads`, the digest of a file in which two of the step's jobs found different bytes."""


class Output(Struct, frozen=True):
    """A file that a recipe wants published."""

    path: str
    """Relative to the output folder. Only a kind that is `among_user_files` may lead out of it."""
    key: str
    """A hash of what the content is made from. While it stays the same, `render` is not called."""
    render: Callable[[], bytes]
    """Returns the file's bytes."""


class RecipeResult(Struct, frozen=True):
    """What a recipe returns: a value for later steps, and files to publish."""

    value: object = None
    """What later steps get. While its MessagePack form stays the same, they do not rerun."""
    outputs: Sequence[Output] = ()
    version: str | None = None
    """The asset's data version, if it is not to follow the bytes of `outputs`."""
    times: Sequence[float] = ()
    """Seconds of work for each part of `value`."""
    provisional: bool = False
    """Whether it was made in spite of a failed job, so that the next build must try again."""
    failed: bool = False
    """Whether the step fails, with the errors that it has reported, once `outputs` are published."""


class Recipe(Struct, frozen=True):
    """A step's settings, with the coroutine that does the step's work.

    The result may depend only on the fields, on the values of the steps that it needs, and on its jobs'
    results. Dagster stores a hash of the fields as an asset's code version, so renaming one makes assets
    stale.
    """

    async def make(self, work: "Work") -> RecipeResult:
        """Does the step's work and returns its value and files. Raises ShaderError to fail the step.

        It runs in the main process, so native tools and slow work belong in jobs.
        """
        raise NotImplementedError


class Refuse(Recipe, frozen=True):
    """The recipe of a step that is already known to fail when it is planned."""

    problem: Diagnostic

    async def make(self, work: "Work") -> RecipeResult:
        """Fails the step by raising ShaderError with `problem`."""
        raise ShaderError([self.problem])


def step_id(partition: str, asset: str) -> str:
    """Returns a step's id, such as `vulkan1.3/forward/lit.frag.spv`, from its target and its asset's name.

    The ledger and the history store these ids.
    """
    return f"{partition}/{asset}"


def partition_of(stored_id: str) -> str:
    """Returns the target in a step's id, which may be that of a step that is not planned any more."""
    return stored_id.partition("/")[0]


class Step(Struct, frozen=True, gc=False):
    """The work that makes one asset for one target, such as compiling one shader for Vulkan 1.3."""

    kind: Kind
    set: str
    """The name of the set that it belongs to."""
    partition: str
    """The name of its target. Each target is a partition in Dagster."""
    subject: str
    """The file that messages without a place of their own are about: its shader, or a set's settings."""
    asset: str
    """A path such as `forward/lit.frag.spv`, which several targets may share."""
    id: str
    """Its `step_id`."""
    recipe: Recipe
    needs: tuple[str, ...] = ()
    """The assets, of the same target, whose values it takes."""
    need_ids: tuple[str, ...] = ()
    """The ids of those steps."""
    files: tuple[str, ...] = ()
    """Every `Output.path` that it may publish."""
    optional_files: bool = False
    """Whether `#if` may leave some of `files` out."""
    refused: dict[str, str] = {}
    """The paths among `files` that another output has too, each with the error to give if it is published."""

    is_partial: bool = False
    """Whether it makes only some of its shader's modules. The files of the other modules then stay."""
    warning_rules: WarningRules | None = None

    @property
    def settings(self) -> bytes:
        """The recipe and the warning rules in MessagePack. The step is redone when these bytes change."""
        rules = {"rules": self.warning_rules} if self.warning_rules else {}
        return msgspec.msgpack.encode({"recipe": self.recipe, **rules})

    @property
    def scope(self) -> Scope:
        """Whether the step is about one shader or a whole set."""
        return self.kind.scope

    @property
    def shader_name(self) -> str:
        """What this step's asset calls its shader: `subject`, unless that is outside the project."""
        return self.asset.partition("/")[2].removesuffix(self.kind.asset_name_for(self.partition).format(""))

    @property
    def name(self) -> str:
        """What messages call the step: its shader's path, or for a set's step the asset's name."""
        return self.subject if self.scope == "shader" else self.asset

    def at_fault(self, message: Diagnostic) -> str:
        """Returns the path of the shader to blame for one of this step's messages.

        That is the step's own shader. A set's step, such as its budgets, names the shader in the message, as
        its file or as the outermost one that includes that.
        """
        outermost = message.included_from[-1][0] if message.included_from else message.path
        return self.subject if self.scope == "shader" else outermost or self.subject


class Record(Struct, frozen=True, array_like=True, gc=False):
    """What a step last made, and from what. The history keeps one for each step that has succeeded."""

    settings: bytes
    """Its `Step.settings`."""
    inputs: dict[str, Digest]
    """The `digest` of the value of each step that it needed, by asset."""
    reads: dict[str, Digest | None]
    """The SHA-256 of each file that its jobs looked for, or None if there was no such file."""
    files: dict[str, str]
    """The `Output.key` of each published file, by path."""
    value: bytes
    """The recipe's value, in MessagePack."""
    digest: Digest
    """The SHA-256 of `value`."""
    version: str
    """The asset's data version in Dagster."""
    times: tuple[float, ...]
    diagnostics: tuple[Diagnostic, ...]
    provisional: bool = False


class Outcome(Struct, frozen=True, gc=False):
    """What happened to one step in one build."""

    step: Step
    status: Literal["built", "cached", "failed", "blocked"]
    """`cached` ran no job and changed no file. `blocked` needs a step that failed."""
    reason: str
    """Why it was redone. Empty if it was up to date."""
    record: Record | None = None
    """What it made. None if it failed or was blocked."""
    previous: Record | None = None
    """What it had made before this build, if the history knows."""
    diagnostics: tuple[Diagnostic, ...] = ()
    reads: dict[str, Digest | None] = {}
    ran: tuple[str, ...] = ()
    """The `Job.activity` of each job that a worker completed for it."""
    written: tuple[str, ...] = ()
    irreproducible: bool = False
    """In a run with `verify`: whether a job's bytes differed from the cached ones."""
    had_accident: bool = False
    """For a failed step: whether a job crashed, passed a limit or lacked a tool, as it might not again."""


class Answer(Struct, frozen=True, gc=False):
    """The dispatcher's answer to one job: the result, still encoded, and how it came about."""

    result: Result
    ran: bool = False
    """Whether a worker ran the job for this caller, and not the cache or an equal job."""
    differs: bool = False
    """In a run with `verify`: whether the cache held another value for the same inputs."""


class FinishedJob(Struct, Generic[T], frozen=True):
    """A finished job as a recipe sees it: its decoded value, its messages and the time that it took."""

    value: T | None
    """None if the job failed."""
    diagnostics: tuple[Diagnostic, ...]
    seconds: float
    crashed: bool = False
    ran: bool = False
    """Whether a worker did it for this step, and not the cache or an equal job."""


@types.coroutine
def _ask(jobs: Sequence[Job[Any]]) -> Generator[Sequence[Job[Any]], list[Answer], list[Answer]]:
    """Suspends the recipe, hands the jobs to the executor, and returns the answer to each."""
    return (yield jobs)


class Work:
    """What a running recipe works through: its inputs, the cache's stored data, and the workers.

    `store` puts bytes in the cache and returns their digest, and `load` gets them back. It also gathers the
    step's messages and the files that its jobs have read.

    `kinds` has the kind of each input. `tools_hash` identifies shader-assets' own code and the compilers.
    `finished` has the outcomes of the build's steps so far, by id.
    """

    def __init__(
        self,
        step: Step,
        kinds: Sequence[Kind],
        inputs: list[Record],
        cache: Cache,
        tools_hash: str,
        finished: Mapping[str, Outcome] = {},
    ) -> None:
        self.step, self._kinds, self._tools_hash, self._finished = step, kinds, tools_hash, finished
        self.inputs = inputs
        """The record of each of the step's `needs`, in that order."""
        self.load, self.store = cache.load, cache.store
        self.diagnostics: list[Diagnostic] = []
        self.reads: dict[str, Digest | None] = {}
        self.ran: list[str] = []
        self.irreproducible = self.had_accident = False

    def inputs_of(self, *kinds: Kind) -> list[Record]:
        """Returns the records of the needed steps that are of these kinds, in the order of `needs`."""
        return list(compress(self.inputs, map(set(kinds).__contains__, self._kinds)))

    def earlier(self, asset: str) -> Record | None:
        """Returns the record of a step that this one needs by way of others, if it is in this build.

        A change to it does not redo this step, so it may serve only to give messages their lines.
        """
        outcome = self._finished.get(step_id(self.step.partition, asset))
        return outcome.record if outcome else None

    def key(self, inputs: object) -> str:
        """Returns an `Output.key` for a file that is rendered from `inputs`.

        It is a hash of `inputs` and of the code and tools, since new code may render them differently.
        """
        return digest(msgspec.msgpack.encode([self._tools_hash, inputs]))

    def paths(self, module: str | None) -> list[str]:
        """Returns the paths of this step's files for one module, or with None for the whole set."""
        return self.step.kind.paths(self.step.partition, self.step.set, module)

    def outputs(self, module: str | None, *blobs: Digest) -> list[Output]:
        """Returns outputs that publish cached data as the files of one module, or with None of the set.

        `blobs` has one digest for each of the kind's suffixes.
        """
        pairs = zip(self.paths(module), blobs, strict=True)
        return [Output(path, blob, partial(self.load, blob)) for path, blob in pairs]

    async def attempt(self, jobs: Sequence[Job[T]]) -> list[FinishedJob[T]]:
        """Runs jobs in parallel, and returns how each ended, in the same order.

        A failed job raises nothing, and no message is shown until the caller passes the results to `report`.
        """
        done: list[FinishedJob[T]] = []
        for job, answer in zip(jobs, await _ask(jobs) if jobs else (), strict=True):
            result = answer.result
            for path, seen in result.reads.items():
                # A file that was saved between two jobs matches no digest, so the step reruns next time.
                self.reads[path] = seen if self.reads.get(path, seen) == seen else CHANGING
            self.irreproducible |= answer.differs
            self.had_accident |= result.is_accident
            if answer.ran and result.value is not None:
                self.ran.append(job.activity())
            value = None if result.value is None else msgspec.msgpack.decode(result.value, type=job.returns)
            done.append(FinishedJob(value, result.diagnostics, result.seconds, result.crashed, answer.ran))
        return done

    def add_messages(self, by_job: Sequence[Iterable[Diagnostic]], labels: Sequence[Traits] = ()) -> None:
        """Adds the messages of several jobs or modules to the step's, each different message once.

        `labels` has the traits of each job, such as its variant's axes. A message that only some jobs gave
        ends with what those share, as in `[FOG-1]`.
        """
        if not any(by_job):
            return
        givers: dict[Diagnostic, list[int]] = {}
        for index, messages in enumerate(by_job):
            for diagnostic in dict.fromkeys(messages):
                givers.setdefault(diagnostic, []).append(index)
        jobs = Subsets(labels)
        for diagnostic, indexes in givers.items():
            if labels and (groups := tuple(filter(None, jobs.shared(indexes)))):
                names = first_few([".".join(group) for group in groups])
                diagnostic = structs.replace(diagnostic, text=f"{diagnostic.text} [{names}]", only_for=groups)
            self.diagnostics.append(diagnostic)

    def report(self, done: Sequence[FinishedJob[T]], labels: Sequence[Traits] = ()) -> list[T]:
        """Adds finished jobs' messages to the step's, and returns their values.

        Raises ShaderError if any job failed. `labels` is as for `add_messages`.
        """
        self.add_messages([job.diagnostics for job in done], labels)
        values = [job.value for job in done if job.value is not None]
        if len(values) < len(done):
            raise ShaderError(())
        return values

    async def run(self, jobs: Sequence[Job[T]], labels: Sequence[Traits] = ()) -> list[T]:
        """Runs jobs in parallel, reports their messages and returns their values.

        Raises ShaderError if any job fails. `labels` is as for `add_messages`.
        """
        return self.report(await self.attempt(jobs), labels)
