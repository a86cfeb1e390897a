"""A hash of shader-assets' own code, so that no cache key needs a version that is raised by hand."""

import os
from collections.abc import Set
from functools import cache

from shader_assets.base import folders
from shader_assets.engine.files import digest
from shader_assets.toolchain import install
from shader_assets.tracking.recorder import Query, Recorder


@cache
def _code() -> tuple[str, Recorder]:
    """Returns a hash of all the package's files, and the recorder that read them.

    They are read once, since a process goes on running the code that it started with.
    """
    recorder, digests = Recorder(), []
    for folder, below, files in os.walk(folders.PACKAGE):
        below[:] = sorted(name for name in below if name != "__pycache__")
        found = (recorder.read(os.path.join(folder, name)) for name in sorted(files))
        digests += [file[1] for file in found if file]
    return digest(" ".join(digests).encode()), recorder


def code_digest(recorder: Recorder) -> str:
    """Returns a hash of shader-assets' own files, and adds those files to what `recorder` has read."""
    found, code_recorder = _code()
    recorder.observations.update(code_recorder.observations)
    return found


def tools_hash(recorder: Recorder) -> str:
    """Returns the text that identifies shader-assets' own code and its toolchain in every cache key."""
    return f"{code_digest(recorder)} {install.identity(recorder)}"


def code_queries() -> Set[Query]:
    """Returns a recorder's queries about shader-assets' own files."""
    return _code()[1].observations.keys()
