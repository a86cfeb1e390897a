"""Tells one version of an installed Python package from another, without importing it."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator

from shader_assets.tracking.recorder import FOLDER, Recorder

_known: dict[str, tuple[str, Recorder]] = {}
"""Each package's last hash, with the queries that it rests on. Checking those is quicker than hashing."""


def package_hash(name: str, recorder: Recorder) -> str:
    """Returns a hash of all the files of the package that `import name` would load, or "" if there is none.

    `name` has no dots. The package's data and native libraries count too.
    """
    if name not in _known or _known[name][1].changes():
        own = Recorder()
        for entry in filter(os.path.isabs, sys.path):  # So that a depfile names the folders to install it in.
            own.file_type(os.path.join(entry, name))
        files = [file for place in own.package(name) for file in _files(place, own, set())]
        text = " ".join(f"{os.path.basename(file)!a} {own.tool(file)}" for file in files)
        _known[name] = hashlib.sha256(text.encode()).hexdigest() if files else "", own
    found, own = _known[name]
    recorder.observations.update(own.observations)
    return found


def _files(path: str, recorder: Recorder, seen: set[str]) -> Iterator[str]:
    """Yields `path` if it is no folder, and otherwise all files below it. `seen` ends a loop of links."""
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in seen:
        seen.add(real)
        with contextlib.suppress(OSError):
            for name, kind in recorder.listing(path):
                if (name, kind) != ("__pycache__", FOLDER):
                    yield from _files(os.path.join(path, name), recorder, seen)
