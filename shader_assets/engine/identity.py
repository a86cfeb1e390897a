"""A hash of the product's own code, so that no cache key needs a hand-bumped version."""

import os
from functools import cache

from shader_assets.base import folders
from shader_assets.engine.files import digest
from shader_assets.tracking.recorder import Look, Recorder


@cache
def _code() -> tuple[str, Recorder]:
    """Read once, since a process goes on running the code that it started with."""
    recorder, digests = Recorder(), []
    for folder, below, files in os.walk(folders.PACKAGE):
        below[:] = sorted(name for name in below if name != "__pycache__")
        found = (recorder.read(os.path.join(folder, name)) for name in sorted(files))
        digests += [each[1] for each in found if each]
    return digest(" ".join(digests).encode()), recorder


def code_digest(recorder: Recorder) -> str:
    found, looks = _code()
    recorder.seen.update(looks.seen)
    return found


def is_code(look: Look) -> bool:
    return look in _code()[1].seen
