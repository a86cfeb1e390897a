"""Answers a repeated `build` from the last one's receipt, before anything slow to import is loaded.

A successful build leaves a receipt in the cache: its arguments, all that it read or published, and what a
build with nothing to do prints. If any of those files has changed since, there is a real build.
"""

import marshal
import os
import sys
import zlib

from shader_assets.base import folders
from shader_assets.tracking.recorder import FILE, Recorder

_SLOTS = 64


def _locate() -> tuple[str, str, str]:
    """Returns text that identifies this command line, its cache folder, and the path of its receipt there."""
    command = ascii([sys.executable, folders.PACKAGE, os.getcwd(), sys.argv[1:]])
    words = [word for argument in sys.argv for word in argument.split("=", 1)]
    cache = dict(zip(words, words[1:])).get("--cache")  # noqa: B905, RUF007
    cache = os.path.abspath(cache or folders.default_cache())
    return command, cache, os.path.join(cache, f"{folders.RECEIPTS}{zlib.crc32(command.encode()) % _SLOTS}")


def _checksum(command: str, data: bytes) -> bytes:
    """Returns the four bytes that start a receipt: a CRC of the command line and the receipt's data."""
    return zlib.crc32(data, zlib.crc32(command.encode())).to_bytes(4)


def replay() -> list[str] | None:
    """Prints the stored result of this same `build` and returns None, if nothing that it read has changed.

    Otherwise a real build is needed, and it returns a list for the first worker's head start: the first file
    that has changed followed by the receipt's `hints`, or an empty list.
    """
    try:
        command, cache, file = _locate()
        if not os.path.isfile(file):
            return []
        with open(file, "rb") as stream:
            check, data = stream.read(4), stream.read()
    except OSError:
        return []
    if check != _checksum(command, data):
        return []
    issued_for, seen, hints, messages, result = marshal.loads(data)
    recorder = Recorder(dict(seen))
    if issued_for != command:
        return []
    if changed := next(filter(recorder.refresh, seen), None):
        return (
            [changed[1], *hints] if hints and changed[0] == FILE and recorder.observations[changed][1] else []
        )
    if recorder.observations != seen:  # The next check can go by the new times.
        leave(cache, recorder, hints, messages, result)
    sys.stderr.write(messages)
    print(result)
    return None


def leave(cache: str, recorder: Recorder, hints: list[str], messages: str, result: str) -> None:
    """Writes this command line's receipt in the cache folder, and ignores a failure to do so.

    `recorder` has all that the build read. `messages` and `result` are what `replay` is to print on standard
    error and standard output, and `hints` what it is to return after a changed file.
    """
    command, named_cache, file = _locate()
    if cache != named_cache:  # shaders.toml names the cache, and `replay` cannot read that.
        return
    data = marshal.dumps((command, recorder.observations, hints, messages, result))
    try:
        if os.path.lexists(file):
            os.remove(file)
        with open(file, "xb") as stream:
            stream.write(_checksum(command, data) + data)
    except OSError:
        return
