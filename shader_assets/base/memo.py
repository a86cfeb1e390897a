"""Memos that are bounded by size, for results that may outlive a build.

`Memo` is for large values, and `by_text` for large keys.
"""

from collections.abc import Callable, Hashable, Sized
from functools import cache, wraps
from typing import Any, Generic, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
V = TypeVar("V", bound=Sized)

_ENTRY_BYTES = 256
"""About what an entry takes beside its value."""
TEXT_BYTES = 16 << 20
"""How much text one cache of `by_text` takes in before it is emptied."""
_PARSED_BYTES = 2048
"""What an entry of `by_text` counts beside its text, so that short texts cannot make too many."""


class Memo(Generic[V]):
    """Keeps the most recently used values, up to about `limit` bytes of them.

    `functools.lru_cache` counts entries, which bounds nothing if one may be of any size. This has two
    generations, and drops the older when the newer has reached half of the limit. A value counts as its
    length times `item_bytes`.
    """

    def __init__(self, limit: int, item_bytes: int = 1) -> None:
        self._half, self._item_bytes, self._size = limit // 2, item_bytes, 0
        self._newer: dict[Hashable, V] = {}
        self._older: dict[Hashable, V] = {}

    def get(self, key: Hashable) -> V | None:
        """Returns the value that is kept under a key, or None."""
        if (value := self._newer.get(key)) is None and (value := self._older.pop(key, None)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: V) -> None:
        """Keeps a value, unless it alone is too large."""
        if (size := len(value) * self._item_bytes + _ENTRY_BYTES) > self._half:
            return
        if self._size + size > self._half:
            self._older, self._newer, self._size = self._newer, {}, 0
        self._newer[key] = value
        self._size += size

    def get_or_make(self, key: Hashable, make: Callable[[], V]) -> V:
        """Returns the value that is kept under a key, or else calls `make` and keeps what that returns."""
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value


def by_text(function: F) -> F:
    """Returns `function` with its results cached. Its first argument must be a text, as `bytes` or `str`.

    Each saved edit makes a new text, and `lru_cache` would keep its full number of them, however long.
    """
    size = 0

    @cache
    @wraps(function)
    def cached(text: bytes | str, *others: object) -> Any:
        """Calls the function for a new text, and first empties the cache if it is full."""
        nonlocal size
        if (size := size + len(text) + _PARSED_BYTES) > TEXT_BYTES:
            cached.cache_clear()
            size = 0
        return function(text, *others)

    return cast(F, cached)
