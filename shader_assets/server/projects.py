"""What the build server keeps from one build to the next: plans, histories and warm workers."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeVar

from shader_assets.base import folders
from shader_assets.builder import Builder, Progress, StrPath
from shader_assets.engine.identity import code_queries
from shader_assets.engine.warm_pool import WarmPool
from shader_assets.errors import Outdated
from shader_assets.project.load import project_folder
from shader_assets.rebuilder import Projects, Rebuilder
from shader_assets.tracking.recorder import TOOL

K = TypeVar("K")
V = TypeVar("V")
PLANS_KEPT = 8
POOLS_KEPT = 2


def _drop_oldest(kept: dict[K, V], most: int) -> list[V]:
    """Removes the first entries of a dict until it has no more than `most`, and returns their values."""
    return [kept.pop(key) for key in list(kept)[:-most]]


class KeptProjects(Projects):
    """The projects that were built last, each ready for its next build. Workers run in the folder `home`."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._rebuilders: dict[str, Rebuilder] = {}
        """One for each command line. Here and in `_pools`, the one that was used last comes last."""
        self._pools: dict[tuple[Path, int | None], WarmPool] = {}
        """One for each project, since a worker keeps what that project's passes have loaded."""

    @contextlib.contextmanager
    def open(
        self, project: StrPath, select: Sequence[str], progress: Progress, **options: Any
    ) -> Iterator[Rebuilder]:
        """Yields the last build's rebuilder if its plan still holds, or else one with a new plan.

        It first checks all that the last build read. Raises Outdated if a tool has changed, or if the system
        refuses something, since the server may have used up descriptors or memory that a new process has.
        """
        root = project_folder(project)
        key = repr([os.getcwd(), folders.default_cache(), root, select, options])
        pool_key = root, options.get("jobs")
        pool = self._pools.pop(pool_key, None) or WarmPool(pool_key[1], home=self._home)
        builder = Builder(root, progress=progress, pool=pool, **options)
        try:
            if (rebuilder := self._rebuilders.pop(key, None)) and self._still_holds(rebuilder):
                rebuilder.builder = builder
            else:
                (rebuilder := Rebuilder(builder, select)).plan({})
            yield rebuilder
            self._rebuilders[key] = rebuilder
        except (OSError, MemoryError) as error:
            raise Outdated from error
        finally:
            if pool.is_started:
                self._pools[pool_key] = pool
            _drop_oldest(self._rebuilders, PLANS_KEPT)
            for old in _drop_oldest(self._pools, POOLS_KEPT):
                old.close()

    def _still_holds(self, rebuilder: Rebuilder) -> bool:
        """Tells a rebuilder what has changed since its last build, and returns whether it can go on."""
        recorder, own = rebuilder.files.recorder, code_queries()  # `Health` has just checked those.
        changed = recorder.changes(filterfalse(own.__contains__, recorder.observations), thorough=True)
        if any(kind == TOOL for kind, _ in changed):
            raise Outdated
        # A depfile would go on listing unused inputs, and a build after `cache --clear` must redo everything.
        return not rebuilder.has_unused_inputs and rebuilder.is_in_cache() and rebuilder.keeps_plan(changed)

    def end_workers(self) -> None:
        """Ends all workers. The next build that has a job starts new ones."""
        while self._pools:
            self._pools.popitem()[1].close()
