"""A clock for timing jobs, which pauses during a worker's start-up so that no shader is charged for that."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_stood = 0.0


def clock() -> float:
    """Returns a time in seconds that leaves out start-up work. Only differences mean anything."""
    return time.perf_counter() - _stood


@contextmanager
def _untimed() -> Iterator[None]:
    """Pauses `clock` while the block, or the decorated function, runs."""
    global _stood
    start = clock()
    try:
        yield
    finally:
        _stood += clock() - start


def once(function: Callable[P, T]) -> Callable[P, T]:
    """Returns `function` with its results cached, and with `clock` paused while it runs.

    Use it as a decorator on whatever loads or warms up a tool.
    """
    return cast(Callable[P, T], cache(_untimed()(function)))


class _UntimedImports:
    """An import finder that pauses `clock` while a Python module is found and loaded."""

    @_untimed()
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Finds a Python module as usual, and wraps its loader so that loading pauses `clock`."""
        spec = PathFinder.find_spec(name, path, target)
        # These serve one module each, so none is wrapped twice.
        if spec and isinstance(loader := spec.loader, SourceFileLoader | ExtensionFileLoader):
            for method in ("create_module", "exec_module"):
                setattr(loader, method, _untimed()(getattr(loader, method)))
        return spec


def leave_out_imports() -> None:
    """Makes `clock` pause during every later import. Jobs import what they need when they need it."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _UntimedImports())
