"""Answers a repeated `build` from the last one's record, before anything slow to import is loaded.

A successful build leaves a receipt in the cache: its arguments, all that it looked at or published, and what
a build with nothing to do prints. If any answer has changed since, there is a real build.
"""

import marshal
import os
import sys
import zlib

from shader_assets.base import folders
from shader_assets.tracking.recorder import FILE, Recorder

_SLOTS = 64


def _place() -> tuple[str, str, str]:
    """What identifies this command, the cache that it names, and its receipt's file there."""
    command = ascii([sys.executable, folders.PACKAGE, os.getcwd(), sys.argv[1:]])
    words = [word for argument in sys.argv for word in argument.split("=", 1)]
    cache = dict(zip(words, words[1:])).get("--cache")  # noqa: B905, RUF007
    cache = os.path.abspath(cache or folders.default_cache())
    return command, cache, os.path.join(cache, f"{folders.RECEIPTS}{zlib.crc32(command.encode()) % _SLOTS}")


def _check(command: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(command.encode())).to_bytes(4)


def replay() -> list[str] | None:
    """Prints the build's result and gives None, if nothing has changed since it left its receipt.

    Otherwise gives what is known of the work ahead: nothing, or the first file that has changed and
    the receipt's `hints`.
    """
    try:
        command, cache, file = _place()
        if not os.path.isfile(file):
            return []
        with open(file, "rb") as stream:
            check, data = stream.read(4), stream.read()
    except OSError:
        return []
    if check != _check(command, data):
        return []
    issued_for, seen, hints, messages, result = marshal.loads(data)
    recorder = Recorder(dict(seen))
    if issued_for != command:
        return []
    if changed := next(filter(recorder.look_again, seen), None):
        return [changed[1], *hints] if hints and changed[0] == FILE and recorder.seen[changed][1] else []
    if recorder.seen != seen:  # The next look can go by the new times.
        leave(cache, recorder, hints, messages, result)
    sys.stderr.write(messages)
    print(result)
    return None


def leave(cache: str, recorder: Recorder, hints: list[str], messages: str, result: str) -> None:
    command, named_cache, file = _place()
    if cache != named_cache:  # shaders.toml names the cache, and `replay` cannot read that.
        return
    data = marshal.dumps((command, recorder.seen, hints, messages, result))
    try:
        if os.path.lexists(file):
            os.remove(file)
        with open(file, "xb") as stream:
            stream.write(_check(command, data) + data)
    except OSError:
        return
