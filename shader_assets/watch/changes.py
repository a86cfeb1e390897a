"""Waits until something in a build's record has changed.

The system's events only say where to look first. Between them, the whole record is checked bit by bit.
So a change that no event tells of, as on a network drive or through a hard link, is found a little later.
"""

import math
import os
import time
from collections.abc import Generator, Iterable
from itertools import islice

import watchfiles

from shader_assets.tracking.links import Routes
from shader_assets.tracking.recorder import FILE, FOLDER, OUTPUT, WITHOUT_PATH, Look, Recorder

_TICK_MS = 50
_LOOKS_A_TICK = 500
_ROUND_SECONDS = 1

_Events = Generator[set[tuple[watchfiles.Change, str]], None, None]


class Changes:
    """`quiet_ms` is long enough for an editor to finish one save."""

    def __init__(self, recorder: Recorder, quiet_ms: int = 3) -> None:
        self._recorder, self._quiet_ms = recorder, quiet_ms
        self._events: _Events | None = None
        self._round: list[Look] = []
        self._next_round = 0.0
        self._forget_routes()

    def _forget_routes(self) -> None:
        self.close()
        self._routes, self._routed = Routes(), 0
        self._folders: set[str] = set()
        self._looks_at: dict[str, list[Look]] = {}
        """By real path."""
        self._on_the_way: set[str] = set()
        """Links, and what is missing. A change there may send any look elsewhere."""

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    def wait(self, seconds: float = math.inf) -> dict[Look, object]:
        """The looks that have changed, each with its earlier answer, or nothing after `seconds`."""
        end, recorder = time.monotonic() + seconds, self._recorder
        while True:
            changed = self._watch_new_looks()
            if changed or time.monotonic() >= end:
                return changed
            paths = self._next_events()
            if any(map(self._is_a_way, paths)):
                self._forget_routes()
                continue
            if changed := recorder.changes(self._looks_near(paths)):
                return changed
            if changed := recorder.changes(self._next_of_round()):
                if any(kind != OUTPUT for kind, _ in changed):
                    self._forget_routes()
                return recorder.changes() | changed

    def _is_a_way(self, path: str) -> bool:
        return path in self._on_the_way or path in self._folders or os.path.islink(path)

    def _looks_near(self, paths: Iterable[str]) -> set[Look]:
        found = {look for path in paths for look in self._looks_at.get(path, ())}
        parents = (look for path in paths for look in self._looks_at.get(os.path.dirname(path), ()))
        return found | {look for look in parents if look[0] == FOLDER}

    def _next_of_round(self) -> list[Look]:
        if not self._round and time.monotonic() > self._next_round:
            self._round, self._next_round = list(self._recorder.seen), time.monotonic() + _ROUND_SECONDS
        taken = self._round[-_LOOKS_A_TICK:]
        del self._round[-_LOOKS_A_TICK:]
        return taken

    def _watch_new_looks(self) -> dict[Look, object]:
        """Gives what changed before its watch was set. A record only grows, and keeps its order."""
        seen, watched = self._recorder.seen, len(self._folders)
        new = list(islice(reversed(seen), len(seen) - self._routed))
        self._routed = len(seen)
        # Our own writes would wake it for nothing.
        for look in (each for each in new if each[0] not in (OUTPUT, *WITHOUT_PATH)):
            self._add(look)
        if self._events and len(self._folders) == watched:
            return self._recorder.changes(new)
        self.close()
        self._events = self._listen()
        self._next_events()  # The first item says that the watch is set.
        return self._recorder.changes()

    def _add(self, look: Look) -> None:
        route = self._routes.to(look[1])
        self._looks_at.setdefault(route.end, []).append(look)
        self._on_the_way.update(route.links)
        if not route.arrives and (
            look[0] != FILE or os.path.basename(route.end) != os.path.basename(look[1])
        ):
            self._on_the_way.add(route.end)
        self._folders.update(map(os.path.dirname, route.links))
        self._folders.add(route.end if look[0] == FOLDER and route.arrives else os.path.dirname(route.end))

    def _listen(self) -> _Events:
        try:
            yield from watchfiles.watch(
                *filter(os.path.isdir, self._folders),
                watch_filter=None,
                recursive=False,
                step=self._quiet_ms,
                debounce=10 * self._quiet_ms + _TICK_MS,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
        except (
            OSError,
            RuntimeError,
            UnicodeError,
        ):  # A folder has just gone, or the system has no watches left.
            while True:
                yield set()
                time.sleep(_TICK_MS / 1000)

    def _next_events(self) -> set[str]:
        assert self._events
        return {path for _, path in next(self._events)}
