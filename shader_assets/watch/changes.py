"""Waits until a file, a folder or anything else that a build has read changes.

The system's file events only say what to check first. Between them, all the recorder's queries are polled, a
few at a time. So a change that gives no event, as on a network drive or through a hard link, is found a
little later.
"""

import math
import os
import sys
import time
from collections.abc import Generator, Iterable
from itertools import islice
from pathlib import PurePath

import watchfiles

from shader_assets.tracking.links import PathResolver
from shader_assets.tracking.recorder import FILE, FOLDER, OUTPUT, WITHOUT_PATH, Query, Recorder

_TICK_MS = 50
_POLLS_A_TICK = 500
_ROUND_SECONDS = 1
_AS_TREES = sys.platform == "win32"
"""Whether only the outermost folders are watched, each with all that is below it.

Windows keeps a watched folder open, and then lets nobody rename or remove a folder that holds it.
"""

_Events = Generator[set[tuple[watchfiles.Change, str]], None, None]


def _outermost(folders: set[str]) -> list[str]:
    """Returns those of `folders` that are not within another."""
    return [folder for folder in folders if folders.isdisjoint(map(str, PurePath(folder).parents))]


class ChangeWatcher:
    """Waits until something that a build read through `recorder` has changed.

    `quiet_ms` is how long file events must pause before they count: enough for an editor to finish one save.
    """

    def __init__(self, recorder: Recorder, quiet_ms: int = 3) -> None:
        self._recorder, self._quiet_ms = recorder, quiet_ms
        self._events: _Events | None = None
        self._unpolled: list[Query] = []
        self._next_round = 0.0
        self._reset_watches()

    def _reset_watches(self) -> None:
        """Stops watching and forgets where paths lead, so that the next wait resolves every path again."""
        self.close()
        self._resolver, self._watched_count = PathResolver(), 0
        self._folders: set[str] = set()
        self._queries_at: dict[str, list[Query]] = {}
        """The queries about each real path. On Windows, all paths that are kept here are in lower case."""
        self._redirections: set[str] = set()
        """Links and missing paths on the way to what was read. A change there may send any path elsewhere."""

    def close(self) -> None:
        """Stops listening for file events."""
        if self._events:
            self._events.close()
        self._events = None

    def wait(self, seconds: float = math.inf) -> dict[Query, object]:
        """Waits for a change, and returns the recorder's queries that have changed, each with its old answer.

        Returns an empty dict if nothing changes within `seconds`.
        """
        end, recorder = time.monotonic() + seconds, self._recorder
        while True:
            changed = self._watch_new_queries()
            if changed or time.monotonic() >= end:
                return changed
            paths = self._next_events()
            if any(map(self._may_redirect, paths)):
                self._reset_watches()
                continue
            if changed := recorder.changes(self._queries_near(paths)):
                return changed
            if changed := recorder.changes(self._next_to_poll()):
                if any(kind != OUTPUT for kind, _ in changed):
                    self._reset_watches()
                return recorder.changes() | changed

    def _may_redirect(self, path: str) -> bool:
        """Returns whether an event at this path may make other paths lead elsewhere.

        That is so for a link, a watched folder, and something that was missing on the way to a path.
        """
        return path in self._redirections or path in self._folders or os.path.islink(path)

    def _queries_near(self, paths: Iterable[str]) -> set[Query]:
        """Returns the queries that events at these paths may affect: their own, and their folders'."""
        found = {query for path in paths for query in self._queries_at.get(path, ())}
        parents = (query for path in paths for query in self._queries_at.get(os.path.dirname(path), ()))
        return found | {query for query in parents if query[0] == FOLDER}

    def _next_to_poll(self) -> list[Query]:
        """Returns the next batch of queries to check without an event.

        A round through all of them starts at most once a second, and between rounds the batch is empty.
        """
        if not self._unpolled and time.monotonic() > self._next_round:
            self._unpolled = list(self._recorder.observations)
            self._next_round = time.monotonic() + _ROUND_SECONDS
        taken = self._unpolled[-_POLLS_A_TICK:]
        del self._unpolled[-_POLLS_A_TICK:]
        return taken

    def _watch_new_queries(self) -> dict[Query, object]:
        """Starts watching what the recorder has read since the last call.

        Returns the queries that changed before their watch was set, each with its old answer. It relies on
        the recorder only adding queries, and keeping their order.
        """
        seen, watched = self._recorder.observations, len(self._folders)
        new = list(islice(reversed(seen), len(seen) - self._watched_count))
        self._watched_count = len(seen)
        # Our own writes would wake it for nothing.
        for query in (added for added in new if added[0] not in (OUTPUT, *WITHOUT_PATH)):
            self._add(query)
        if self._events and len(self._folders) == watched:
            return self._recorder.changes(new)
        self.close()
        self._events = self._listen()
        self._next_events()  # The first item says that the watch is set.
        return self._recorder.changes()

    def _add(self, query: Query) -> None:
        """Resolves a query's path, and notes the folders to watch for it and the links on its way."""
        resolved = self._resolver.resolve(query[1])
        real, *links = map(os.path.normcase, (resolved.real, *resolved.links))
        self._queries_at.setdefault(real, []).append(query)
        self._redirections.update(links)
        if not resolved.exists and (
            query[0] != FILE or os.path.basename(resolved.real) != os.path.basename(query[1])
        ):
            self._redirections.add(real)
        self._folders.update(map(os.path.dirname, links))
        is_folder = query[0] == FOLDER and resolved.exists
        self._folders.add(real if is_folder else os.path.dirname(real))

    def _listen(self) -> _Events:
        """Yields the file events in the watched folders in batches, and an empty batch at each quiet tick.

        If the system cannot watch them, all batches are empty, and polling finds the changes.
        """
        folders = set(filter(os.path.isdir, self._folders))
        try:
            yield from watchfiles.watch(
                *(_outermost(folders) if _AS_TREES else folders),
                watch_filter=None,
                recursive=_AS_TREES,
                step=self._quiet_ms,
                debounce=10 * self._quiet_ms + _TICK_MS,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
        except (OSError, RuntimeError, UnicodeError):
            # A folder has just gone, or the system has no watches left.
            while True:
                yield set()
                time.sleep(_TICK_MS / 1000)

    def _next_events(self) -> set[str]:
        """Waits for file events or one tick, and returns the paths that had events in watched folders."""
        assert self._events
        paths = {os.path.normcase(path) for _, path in next(self._events)}
        return {path for path in paths if path in self._folders or os.path.dirname(path) in self._folders}
