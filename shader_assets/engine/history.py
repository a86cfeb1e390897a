"""What the last build into an output folder made, and the one rule for what must be redone."""

import posixpath
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct

from shader_assets.engine.cache import Cache
from shader_assets.engine.files import Digest, Files
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Record, Refuse, Step


class _Saved(Struct, frozen=True, array_like=True):
    salt: str
    records: msgspec.Raw


# Records that have changed are saved by themselves while they are no more than this share of all.
_FEW = 1 / 8


def encode(records: Mapping[str, Record], salt: str) -> bytes:
    return msgspec.msgpack.encode(_Saved(salt, msgspec.Raw(msgspec.msgpack.encode(records))))


def decode(data: bytes, salt: str) -> dict[str, Record] | None:
    """None if other code or tools wrote it, or if it is damaged."""
    try:
        saved = msgspec.msgpack.decode(data, type=_Saved)
        return msgspec.msgpack.decode(saved.records, type=dict[str, Record]) if saved.salt == salt else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class History:
    """It lives in the cache, beside the data that its records name, and may be lost like the rest of it."""

    def __init__(self, cache: Cache, name: str, salt: str, files: Files, outputs: Outputs) -> None:
        self.salt, self._files, self._outputs = salt, files, outputs
        self._key, self._key_of_recent = f"history {name!a}", f"recent history {name!a}"
        entry = cache.get(self._key)
        records = decode(entry or b"", salt)
        is_foreign = entry and records is None
        self._unknown = "shader-assets or its tools changed" if is_foreign else "it has not been built here"
        self._recent = decode(cache.get(self._key_of_recent) or b"", salt) or {}
        self.records = (records or {}) | self._recent
        self._changed, self._must_rewrite = False, records is None

    def reasons(self, step: Step, record: Record | None, inputs: Mapping[str, Digest]) -> Iterator[str]:
        """Why a step that last made `record` must be redone, if the steps that it needs give `inputs`."""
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
                yield f"{path} {_how(seen, now)}"
        if inputs != record.inputs:
            for asset in sorted(dict(inputs.items() ^ record.inputs.items())):
                yield f"{asset} {_how(record.inputs.get(asset), inputs.get(asset))}"
        for path, key in record.files.items():
            if path in step.refused:
                yield step.refused[path]
            elif not self._outputs.is_current(path, key):
                yield f"the output {path} is missing or was changed"

    def _is_alias(self, path: str, record: Record) -> bool:
        """Whether it is like `a/../b.h`, and `b.h` tells the same story."""
        plain, digest = posixpath.normpath(path), self._files.digest
        return plain != path and (record.reads.get(plain, ""), digest(plain)) == (
            record.reads[path],
            digest(path),
        )

    def add(self, step: Step, record: Record) -> None:
        self.records[step.id] = self._recent[step.id] = record
        self._changed = True

    def forget(self, ids: Collection[str]) -> None:
        for step_id in ids:
            del self.records[step_id]
            self._changed = self._must_rewrite = True

    def save(self, cache: Cache) -> None:
        """Each record is true by itself, so the loss of either entry only costs work."""
        if not self._changed:
            return
        if self._must_rewrite or len(self._recent) > _FEW * len(self.records):
            cache.put(self._key, encode(self.records, self.salt))
            self._recent = {}
        cache.put(self._key_of_recent, encode(self._recent, self.salt))
        self._changed = self._must_rewrite = False


def _how(old: Digest | None, new: Digest | None) -> str:
    return "appeared" if old is None else "was removed" if new is None else "changed"


def _changed_fields(old: bytes, new: bytes) -> list[str]:
    def changed(before: dict[str, object], after: dict[str, object]) -> Iterator[str]:
        for name in {**after, **before}:
            was, now = before.get(name, {}), after.get(name, {})
            if isinstance(was, dict) and isinstance(now, dict):
                yield from changed(was, now)
            elif was != now:
                yield name

    return list(changed(msgspec.msgpack.decode(old), msgspec.msgpack.decode(new)))
