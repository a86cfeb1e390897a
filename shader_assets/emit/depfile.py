"""A Makefile rule, as Make, Ninja and CMake read it."""

import os
import re
from collections.abc import Iterable

from shader_assets.errors import ShaderError


def _escaped(path: str) -> str:
    if "\n" in path or "\r" in path:
        raise ShaderError(f"a depfile cannot name {path!r}, which holds a line break")
    return re.sub(r"([ #]|(?<!^[A-Za-z]):)", r"\\\1", path.replace(os.sep, "/")).replace("$", "$$")


def render(targets: Iterable[str], inputs: Iterable[str]) -> bytes:
    names = [_escaped(path) for path in inputs]
    rule = " \\\n  ".join([" ".join(map(_escaped, targets)) + ":", *names])
    # An empty rule for each input, so that Make carries on when one has been removed.
    return os.fsencode("\n".join([rule, *(f"{name}:" for name in names)]) + "\n")
