"""A memo of bytes that is bounded by their size, for results that may outlive a build."""

from collections.abc import Callable, Hashable

_ENTRY_BYTES = 256
"""About what an entry takes beside its value."""


class Memo:
    """Keeps the most recently used values, up to about `limit` bytes of them.

    `functools.lru_cache` counts entries, which bounds nothing if one may be of any size. This has two
    generations, and drops the older when the newer has reached half of the limit.
    """

    def __init__(self, limit: int) -> None:
        self._half, self._size = limit // 2, 0
        self._newer: dict[Hashable, bytes] = {}
        self._older: dict[Hashable, bytes] = {}

    def get(self, key: Hashable) -> bytes | None:
        """Returns the value that is kept under a key, or None."""
        if (value := self._newer.get(key)) is None and (value := self._older.pop(key, None)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: bytes) -> None:
        """Keeps a value, unless it alone is too large."""
        if (size := len(value) + _ENTRY_BYTES) > self._half:
            return
        if self._size + size > self._half:
            self._older, self._newer, self._size = self._newer, {}, 0
        self._newer[key] = value
        self._size += size

    def get_or_make(self, key: Hashable, make: Callable[[], bytes]) -> bytes:
        """Returns the value that is kept under a key, or else calls `make` and keeps what that returns."""
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value
