"""Writes a depfile: a Makefile rule, as Make, Ninja and CMake read it."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache

ALWAYS = "shader-assets-must-run-again"
"""A file that does not exist. A rule that names it is never up to date."""

# No escape for these is understood by both Make and Ninja, and after a `;` Make would run the rest
# of the name as a command. A last `)` makes a name an archive's member.
_CANNOT_BE_ESCAPED = re.compile(r"""[\0-\x1f\x7f"%&'*;<=>?\\^`|]|\)$""")
# CMake writes the rule anew, and loses the escapes of these.
_LOST_BY_CMAKE = re.compile(r"[#$]|(?<!^[A-Za-z]):")


@lru_cache(2**16)
def can_name(path: str, *, cmake: bool = False) -> bool:
    """Returns whether a depfile can spell this path for Make and Ninja, and with `cmake` for CMake too."""
    path = path.replace(os.sep, "/")
    return not (_CANNOT_BE_ESCAPED.search(path) or (cmake and _LOST_BY_CMAKE.search(path)))


@lru_cache(2**16)
def _escaped(path: str) -> str:
    """Returns a path as a depfile spells it: with forward slashes, and space, `#`, `:` and `$` escaped."""
    return re.sub(r"([ #]|(?<!^[A-Za-z]):)", r"\\\1", path.replace(os.sep, "/")).replace("$", "$$")


def render(targets: Iterable[str], inputs: Iterable[str]) -> bytes:
    """Returns a depfile in which `targets` depend on `inputs`. Every path must pass `can_name`."""
    names = [_escaped(path) for path in inputs]
    rule = " \\\n  ".join([" ".join(map(_escaped, targets)) + ":", *names])
    # An empty rule for each input, so that Make carries on when one has been removed.
    return os.fsencode("\n".join([rule, *(f"{name}:" for name in names)]) + "\n")
