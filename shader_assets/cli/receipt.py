"""Answers a repeated `build` from file times alone, before anything slow to import is loaded.

A successful build leaves a receipt in the cache: its arguments, the status of every file that it depended on
or published, and what a build with nothing to do prints. Any doubt means a real build, which judges by bytes.
"""

import marshal
import os
import sys
import time
import zlib

from shader_assets import folders

_STARTED = time.time_ns()
_SLOTS = 64
_SETTINGS = ("SHADER_ASSETS_", "PATH", "VULKAN_SDK", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# A file can change within one tick of its file system's clock, and keep its times.
_TICK_NS, _COARSE_TICK_NS = 10**7, 2 * 10**9

_Status = tuple[int, int, int, int] | None


def _status(path: str) -> _Status:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _is_settled(status: _Status) -> bool:
    if status is None:
        return False
    changed = status[1] if sys.platform == "win32" else status[2]  # There, ctime is the time of creation.
    return changed < _STARTED - (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS)


def _place() -> tuple[str, str, str]:
    """What identifies this command, the cache that it names, and its receipt's file there."""
    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith(_SETTINGS))
    command = ascii([sys.executable, folders.PACKAGE, os.getcwd(), sys.argv[1:], settings])
    words = [word for argument in sys.argv for word in argument.split("=", 1)]
    cache = dict(zip(words, words[1:])).get("--cache")  # noqa: B905, RUF007
    cache = os.path.abspath(cache or folders.default_cache())
    return command, cache, os.path.join(cache, f"{folders.RECEIPTS}{zlib.crc32(command.encode()) % _SLOTS}")


def replay() -> bool:
    """Prints the build's result, if nothing has changed since it left its receipt."""
    try:
        command, _, file = _place()
        with open(file, "rb") as stream:
            check, data = stream.read(4), stream.read()
    except OSError:
        return False
    if check != zlib.crc32(data, zlib.crc32(command.encode())).to_bytes(4):
        return False
    issued_for, statuses, messages, result = marshal.loads(data)
    if issued_for != command or any(_status(path) != status for path, status in statuses.items()):
        return False
    sys.stderr.write(messages)
    print(result)
    return True


def leave(
    cache: str, present: set[str], absent: set[str], outputs: list[str], messages: str, result: str
) -> None:
    """`present` and `absent` are what the build looked for. It must still hold the output folder's lock."""
    command, named_cache, file = _place()
    if cache != named_cache:  # shaders.toml names the cache, and `replay` cannot read that.
        return
    statuses = {path: _status(path) for path in present}
    if not all(map(_is_settled, statuses.values())):
        return
    statuses |= dict.fromkeys(absent) | {path: _status(path) for path in outputs}
    data = marshal.dumps((command, statuses, messages, result))
    try:
        with open(file, "wb") as stream:
            stream.write(zlib.crc32(data, zlib.crc32(command.encode())).to_bytes(4) + data)
    except OSError:
        return
