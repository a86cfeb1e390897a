"""The history of an output folder: what each step last made, and the one rule for what must be redone."""

import posixpath
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct

from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, Files
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Record, Refuse, Step
from shader_assets.tracking.probes import describe


class _Saved(Struct, frozen=True, array_like=True):
    """The stored form of a history. The records are decoded only if the same code and tools wrote them."""

    tools_hash: str
    records: msgspec.Raw


def encode(records: Mapping[str, Record], tools_hash: str) -> bytes:
    """Returns steps' records as bytes to store, marked with the hash of the code and tools that made them."""
    return msgspec.msgpack.encode(_Saved(tools_hash, msgspec.Raw(msgspec.msgpack.encode(records))))


def decode(data: bytes, tools_hash: str) -> dict[str, Record] | None:
    """Returns the records, by step id, that `encode` stored.

    Returns None if other code or tools wrote them, or if they are damaged.
    """
    try:
        saved = msgspec.msgpack.decode(data, type=_Saved)
        if saved.tools_hash != tools_hash:
            return None
        return msgspec.msgpack.decode(saved.records, type=dict[str, Record])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class History:
    """What each step last made for one output folder, and whether it is still up to date.

    It lives in the cache under `name`, beside the data that its records name, and may be lost like the rest.

    `tools_hash` identifies shader-assets' own code and the compilers. Records made under another are stale.
    """

    def __init__(self, cache: Cache, name: str, tools_hash: str, files: Files, outputs: Outputs) -> None:
        self.tools_hash, self._files, self._outputs = tools_hash, files, outputs
        self._key = f"history {name!a}"
        entry = cache.get(self._key)
        records = decode(entry or b"", tools_hash)
        is_foreign = entry and records is None
        never = "it has not been built here, or the cache was cleared"
        self._unknown = "shader-assets or its tools changed" if is_foreign else never
        self.records, self._changed = records or {}, False

    def reasons(self, step: Step, record: Record | None, inputs: Mapping[str, Digest]) -> Iterator[str]:
        """Yields each reason why a step must be redone, in words for the user, or none if it is up to date.

        `record` is what the step last made. `inputs` has the present digest of each value that it needs.
        """
        if isinstance(step.recipe, Refuse):
            yield step.recipe.problem.text
            return
        if record is None:
            yield self._unknown
            return
        if record.provisional:
            yield "part of it failed last time"
        if (settings := step.settings) != record.settings:
            yield f"settings changed: {', '.join(_changed_fields(record.settings, settings))}"
        for path, seen in record.reads.items():
            if (now := self._files.digest(path)) != seen and not self._is_alias(path, record):
                yield f"{describe(path)} {_describe_change(seen, now)}"
        if inputs != record.inputs:
            for asset in sorted(dict(inputs.items() ^ record.inputs.items())):
                yield f"{asset} {_describe_change(record.inputs.get(asset), inputs.get(asset))}"
        for path, key in record.files.items():
            if path in step.refused:
                yield step.refused[path]
            elif not self._outputs.is_current(path, key):
                yield f"the output {path} is missing or was changed"

    def _is_alias(self, path: str, record: Record) -> bool:
        """Returns whether a path that a step read, such as `a/../b.h`, is another spelling of one like `b.h`.

        Both must have been read and have had equal bytes, then and now. Only one is then given as a reason.
        """
        plain, digest = posixpath.normpath(path), self._files.digest
        was_same = record.reads.get(plain, "") == record.reads[path]
        return plain != path and was_same and digest(plain) == digest(path)

    def add(self, step: Step, record: Record) -> None:
        """Sets the record of what a step has just made, in memory until `save`."""
        self.records[step.id] = record
        self._changed = True

    def forget(self, ids: Collection[str]) -> None:
        """Drops the records of the steps with these ids."""
        for step_id in ids:
            del self.records[step_id]
            self._changed = True

    def save(self, cache: Cache) -> None:
        """Writes the records to the cache, if any have changed."""
        if self._changed:
            cache.put(self._key, encode(self.records, self.tools_hash))
            self._changed = False


def _describe_change(old: Digest | None, new: Digest | None) -> str:
    """Returns "appeared", "was removed" or "changed", for two digests of which None means absent."""
    return "appeared" if old is None else "was removed" if new is None else "changed"


def _changed_fields(old: bytes, new: bytes) -> list[str]:
    """Returns the names of the innermost fields that differ between two encoded `Step.settings`."""

    def changed(before: dict[str, object], after: dict[str, object]) -> Iterator[str]:
        """Yields the keys whose values differ between two dicts, descending into nested dicts."""
        for name in {**after, **before}:
            was, now = before.get(name, {}), after.get(name, {})
            if isinstance(was, dict) and isinstance(now, dict):
                yield from changed(was, now)
            elif was != now:
                yield name

    return list(changed(msgspec.msgpack.decode(old), msgspec.msgpack.decode(new)))
