"""A step is one asset in one partition. Its recipe runs jobs, and says which files to publish."""

import types
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import compress
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, digest
from shader_assets.engine.job import Job, Result
from shader_assets.errors import Diagnostic, ShaderError, WarningRules, first_few
from shader_assets.kind import Kind, Scope

T = TypeVar("T")


class Output(Struct, frozen=True):
    path: str
    """From the output folder. Only a module's copy may be outside it."""
    key: str
    """Stands for the content. While it stays the same, `render` is not called."""
    render: Callable[[], bytes]


class Product(Struct, frozen=True):
    value: object = None
    """What later steps get. While its MessagePack form stays the same, they do not rerun."""
    outputs: Sequence[Output] = ()
    version: str | None = None
    """The asset's data version, if it is not to follow the bytes of `outputs`."""
    times: Sequence[float] = ()
    """Seconds of work for each part of `value`."""
    provisional: bool = False
    """It was made in spite of a failed job, so the next build tries again."""
    failed: bool = False
    """The step fails with the errors that it has reported, once `outputs` are published."""


class Recipe(Struct, frozen=True):
    """Its fields, the values of the steps that it needs, and its jobs' results must decide the product."""

    async def make(self, work: "Work") -> Product:
        raise NotImplementedError


class Refuse(Recipe, frozen=True):
    """For a step that is known to fail when it is planned."""

    problem: Diagnostic

    async def make(self, work: "Work") -> Product:
        raise ShaderError([self.problem])


def step_id(partition: str, asset: str) -> str:
    """The ledger and the history know a step by this."""
    return f"{partition}/{asset}"


def partition_of(stored_id: str) -> str:
    """For a step that may no longer be planned."""
    return stored_id.partition("/")[0]


class Step(Struct, frozen=True, gc=False):
    kind: Kind
    set: str
    partition: str
    """The target."""
    subject: str
    """The file that messages without a place of their own are about: its shader, or a set's settings."""
    asset: str
    """A path such as `forward/lit.frag.spv`, the same in every partition."""
    id: str
    """Its `step_id`."""
    recipe: Recipe
    needs: tuple[str, ...] = ()
    """The assets, in the same partition, whose values it takes."""
    need_ids: tuple[str, ...] = ()
    """The ids of those steps."""
    files: tuple[str, ...] = ()
    """Every `Output.path` that it may publish."""
    optional_files: bool = False
    """Whether `#if` may leave some of them out."""
    refused: dict[str, str] = {}
    """Those that have another owner, each with the error that publishing it is."""

    is_partial: bool = False
    """Whether it makes only some of its shader's modules. The files of the others then stay."""
    warning_rules: WarningRules | None = None

    @property
    def settings(self) -> bytes:
        """All of it that decides its outcome."""
        rules = {"rules": self.warning_rules} if self.warning_rules else {}
        return msgspec.msgpack.encode({"recipe": self.recipe, **rules})

    @property
    def scope(self) -> Scope:
        return self.kind.scope

    @property
    def name(self) -> str:
        """What a message calls it."""
        return self.subject if self.scope == "shader" else self.asset

    def at_fault(self, message: Diagnostic) -> str:
        """The shader that one of its messages is about. A set's own steps, such as budgets, name it there."""
        return self.subject if self.scope == "shader" else message.path or self.subject


class Record(Struct, frozen=True, array_like=True, gc=False):
    """What a step last made, and from what."""

    settings: bytes
    inputs: dict[str, Digest]
    reads: dict[str, Digest | None]
    files: dict[str, str]
    """The `Output.key` of each published file."""
    value: bytes
    digest: Digest
    version: str
    times: tuple[float, ...]
    diagnostics: tuple[Diagnostic, ...]
    provisional: bool = False

    def decode(self, kind: type[T]) -> T:
        return msgspec.msgpack.decode(self.value, type=kind)


class Outcome(Struct, frozen=True, gc=False):
    step: Step
    status: Literal["built", "cached", "failed", "blocked"]
    """`cached` ran no job and changed no file. `blocked` needs a step that failed."""
    reason: str
    """Why it was redone. Empty if it was up to date."""
    record: Record | None = None
    previous: Record | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    reads: dict[str, Digest | None] = {}
    ran: tuple[str, ...] = ()
    """The `Job.activity` of each job that a worker completed for it."""
    written: tuple[str, ...] = ()
    irreproducible: bool = False
    """In a verifying run: a job's bytes differed from the cached ones."""


class Answer(Struct, frozen=True, gc=False):
    result: Result
    ran: bool = False
    differs: bool = False


class Done(Struct, Generic[T], frozen=True):
    value: T | None
    """None if the job failed."""
    diagnostics: tuple[Diagnostic, ...]
    seconds: float
    crashed: bool = False
    ran: bool = False
    """Whether a worker did it for this step, and not the cache or an equal job."""


@types.coroutine
def _ask(jobs: Sequence[Job[Any]]) -> Generator[Sequence[Job[Any]], list[Answer], list[Answer]]:
    return (yield jobs)


class Work:
    """A recipe's only way to the world."""

    def __init__(
        self, step: Step, kinds: Sequence[Kind], inputs: list[Record], cache: Cache, salt: str
    ) -> None:
        self.step, self._kinds, self._salt = step, kinds, salt
        self.inputs = inputs
        """The record of each of the step's `needs`, in that order."""
        self.load, self.store = cache.load, cache.store
        self.diagnostics: list[Diagnostic] = []
        self.reads: dict[str, Digest | None] = {}
        self.ran: list[str] = []
        self.irreproducible = False

    def inputs_of(self, *kinds: Kind) -> list[Record]:
        """The `inputs` that come from steps of these kinds."""
        return list(compress(self.inputs, map(set(kinds).__contains__, self._kinds)))

    def key(self, inputs: object) -> str:
        """For an output that this code renders from `inputs`."""
        return digest(msgspec.msgpack.encode([self._salt, inputs]))

    def paths(self, module: str | None) -> list[str]:
        """Where the step's kind puts the files of one module, or with None those of the set."""
        return self.step.kind.paths(self.step.partition, self.step.set, module)

    def outputs(self, module: str | None, *blobs: Digest) -> list[Output]:
        """Stored data as the files at those `paths`."""
        pairs = zip(self.paths(module), blobs, strict=True)
        return [Output(path, blob, partial(self.load, blob)) for path, blob in pairs]

    async def attempt(self, jobs: Sequence[Job[T]]) -> list[Done[T]]:
        """Runs jobs side by side. Their failures and messages are the caller's to `report`."""
        done: list[Done[T]] = []
        for job, answer in zip(jobs, await _ask(jobs) if jobs else (), strict=True):
            result = answer.result
            for path, seen in result.reads.items():
                # A file that was saved between two jobs matches no digest, so the step reruns next time.
                self.reads[path] = seen if self.reads.get(path, seen) == seen else "changing"
            self.irreproducible |= answer.differs
            if answer.ran and result.value is not None:
                self.ran.append(job.activity())
            value = None if result.value is None else msgspec.msgpack.decode(result.value, type=job.returns)
            done.append(Done(value, result.diagnostics, result.seconds, result.crashed, answer.ran))
        return done

    def report(self, done: Sequence[Done[T]], labels: Sequence[str] = ()) -> list[T]:
        """The jobs' values, or ShaderError. A message that only some jobs gave names their `labels`."""
        givers: dict[Diagnostic, list[int]] = {}
        for index, each in enumerate(done):
            for diagnostic in dict.fromkeys(each.diagnostics):
                givers.setdefault(diagnostic, []).append(index)
        for diagnostic, indexes in givers.items():
            names = [labels[index] for index in indexes if labels and labels[index]]
            if names and len(indexes) < len(done):
                diagnostic = structs.replace(diagnostic, text=f"{diagnostic.text} [{first_few(names)}]")
            self.diagnostics.append(diagnostic)
        values = [each.value for each in done if each.value is not None]
        if len(values) < len(done):
            raise ShaderError(())
        return values

    async def run(self, jobs: Sequence[Job[T]], labels: Sequence[str] = ()) -> list[T]:
        return self.report(await self.attempt(jobs), labels)
