"""The history of an output folder: what each step last made, and the one rule for what must be redone."""

import posixpath
import zlib
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct

from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, Files
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Record, Refuse, Step
from shader_assets.tracking.probes import describe

_PAGES = 64
"""A history is stored in this many cache entries, so that a build of one edit need not write it all."""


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
        self.records: dict[str, Record] = {}
        self._pages: list[dict[str, Record]] = []
        self._unsaved: set[int] = set()
        """The numbers of the pages that the cache does not have as they are now."""
        for number in range(_PAGES):
            entry = cache.get(f"{self._key} {number}")
            if (page := decode(entry, tools_hash) if entry else {}) is None:
                self._unsaved.add(number)
            self._pages.append(page or {})
            self.records.update(page or {})
        never = "it has not been built here, or the cache was cleared"
        self._unknown = "shader-assets or its tools changed" if self._unsaved else never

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
        self.records[step.id] = self._page_to_change(step.id)[step.id] = record

    def forget(self, ids: Collection[str]) -> None:
        """Drops the records of the steps with these ids."""
        for step_id in ids:
            del self.records[step_id], self._page_to_change(step_id)[step_id]

    def _page_to_change(self, step_id: str) -> dict[str, Record]:
        """Returns the page for a step's record, and has the next `save` write it."""
        self._unsaved.add(number := zlib.crc32(step_id.encode()) % _PAGES)
        return self._pages[number]

    def is_in(self, cache: Cache) -> bool:
        """Returns whether a cache has this history, judging by its first page that has records."""
        numbers = [number for number, page in enumerate(self._pages) if page]
        return bool(numbers and cache.get(f"{self._key} {numbers[0]}"))

    def save(self, cache: Cache) -> None:
        """Writes the changed pages. Each record is true by itself, so a lost page only costs work."""
        while self._unsaved:
            number = self._unsaved.pop()
            cache.put(f"{self._key} {number}", encode(self._pages[number], self.tools_hash))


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
