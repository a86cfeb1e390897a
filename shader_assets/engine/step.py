"""A step is one asset in one partition. Its recipe runs jobs, and says which files to publish."""

import types
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, digest
from shader_assets.engine.job import Job, Result
from shader_assets.errors import Diagnostic, ShaderError

T = TypeVar("T")


class Output(Struct, frozen=True):
    path: str
    """Within the output folder."""
    stamp: str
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


class Recipe(Struct, frozen=True):
    """Its fields, the values of the steps that it needs, and its jobs' results must decide the product."""

    async def make(self, work: "Work") -> Product:
        raise NotImplementedError


class Step(Struct, frozen=True, gc=False):
    asset: str
    """A path such as `forward/lit.frag.spv`, the same in every partition."""
    partition: str
    stage: str
    subject: str
    """The project file that messages without a place of their own are about."""
    recipe: Recipe
    needs: tuple[str, ...] = ()
    """The assets, in the same partition, whose values it takes."""

    @property
    def id(self) -> str:
        return f"{self.partition}/{self.asset}"

    @property
    def need_ids(self) -> list[str]:
        """The ids of the steps that it needs, in the order of `needs`."""
        return [f"{self.partition}/{asset}" for asset in self.needs]


class Record(Struct, frozen=True, array_like=True, gc=False):
    """What a step last made, and from what."""

    recipe: bytes
    inputs: dict[str, Digest]
    reads: dict[str, Digest | None]
    files: dict[str, str]
    """The stamp of each published file."""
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
    """The class of each job that a worker completed for it."""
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


@types.coroutine
def _ask(jobs: Sequence[Job[Any]]) -> Generator[Sequence[Job[Any]], list[Answer], list[Answer]]:
    return (yield jobs)


class Work:
    """A recipe's only way to the world."""

    def __init__(self, step: Step, needs: Sequence[tuple[str, Record]], cache: Cache, salt: str) -> None:
        self.step, self._needs, self._salt = step, needs, salt
        self.inputs = [record for _, record in needs]
        """The record of each of the step's `needs`, in that order."""
        self.load, self.store = cache.load, cache.store
        self.diagnostics: list[Diagnostic] = []
        self.reads: dict[str, Digest | None] = {}
        self.ran: list[str] = []
        self.irreproducible = False

    def of_stage(self, *stages: str) -> list[Record]:
        """The `inputs` that come from steps of these stages."""
        return [record for stage, record in self._needs if stage in stages]

    def stamp(self, inputs: object) -> str:
        """For an output that this code renders from `inputs`."""
        return digest(msgspec.msgpack.encode([self._salt, inputs]))

    def blob_output(self, path: str, blob: Digest) -> Output:
        return Output(path, blob, lambda: self.load(blob))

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
                self.ran.append(type(job).__name__)
            value = None if result.value is None else msgspec.msgpack.decode(result.value, type=job.returns)
            done.append(Done(value, result.diagnostics, result.seconds, result.crashed))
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
                more = f" and {len(names) - 3} more" if len(names) > 3 else ""
                diagnostic = structs.replace(
                    diagnostic, text=f"{diagnostic.text} [{', '.join(names[:3])}{more}]"
                )
            self.diagnostics.append(diagnostic)
        values = [each.value for each in done if each.value is not None]
        if len(values) < len(done):
            raise ShaderError(())
        return values

    async def run(self, jobs: Sequence[Job[T]], labels: Sequence[str] = ()) -> list[T]:
        return self.report(await self.attempt(jobs), labels)
