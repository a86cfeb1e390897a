"""A clock that stands while a process does what it does only once, so that no shader is charged for it."""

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
    """In seconds."""
    return time.perf_counter() - _stood


@contextmanager
def _untimed() -> Iterator[None]:
    global _stood
    start = clock()
    try:
        yield
    finally:
        _stood += clock() - start


def once(function: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`, for loading or warming a tool. The clock stands while the function runs."""
    return cast(Callable[P, T], cache(_untimed()(function)))


class _UntimedImports:
    @_untimed()
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        # These serve one module each, so none is wrapped twice.
        if spec and isinstance(loader := spec.loader, SourceFileLoader | ExtensionFileLoader):
            for method in ("create_module", "exec_module"):
                setattr(loader, method, _untimed()(getattr(loader, method)))
        return spec


def leave_out_imports() -> None:
    """From now on the clock stands during each first import. Jobs import what they need when they need it."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _UntimedImports())
