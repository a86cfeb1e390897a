"""The one record of what a build looked at. The receipt, `--watch`, depfiles and the sensor derive from it.

A look is a question about the machine, such as what a file holds. The record keeps its answer, and the file's
status at the time of reading. While that status stands, the question need not be asked again.
This module imports little, since a build with nothing to do loads nothing else.
"""

import errno
import os
import stat
import sys
import time
import zlib

from shader_assets import limits
from shader_assets.base import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

Look = tuple[str, str]
"""One of the kinds below, and an absolute path or a variable's name."""
Status = tuple[int, int, int, int]
"""Size, the times of the last write and the last change, and inode."""
Seen = tuple[Status | None, object]
"""An answer, and the status that vouches for it, if any does."""
Listing = tuple[tuple[str, str], ...]

FILE, TOOL, OUTPUT = "file", "tool", "output"
"""Their answer is a SHA-256, None if there is no such file, or "" if it cannot be read."""
FOLDER, ENTRY, PLACE, VARIABLE = "folder", "entry", "place", "variable"
LINK, PROGRAM, BOOT = "link", "program", "boot"
WITHOUT_PATH = (VARIABLE, BOOT)

_UNSURE: Seen = (None, False)
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL, errno.ENXIO}
_OPEN = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
# A file can change within one tick of its file system's clock, and keep its times.
_TICK_NS, _COARSE_TICK_NS = 2 * 10**7, 2 * 10**9
_QUICK_TO_HASH = 2**20


def _status(found: os.stat_result) -> Status:
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def status_of(path: str) -> Status | None:
    try:
        return _status(os.stat(path))
    except OSError:
        return None


def if_settled(status: Status | None) -> Status | None:
    """The status, if any later change is sure to alter it. Ask this before reading the file."""
    if status is None:
        return None
    changed = status[1] if sys.platform == "win32" else status[2]  # There, ctime is the time of creation.
    return status if changed < time.time_ns() - (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS) else None


def _read(path: str, most: int) -> tuple[Seen, bytes | None]:
    """Raises OSError, with EFBIG for more than `most` bytes."""
    from hashlib import sha256

    try:
        descriptor = os.open(path, _OPEN)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", errno.EINVAL) in _ABSENT or os.path.isdir(path):
            return (None, None), None
        raise
    try:
        if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
            return (None, None), None
        if found.st_size > most:
            raise OSError(errno.EFBIG, "too large")
        status = if_settled(_status(found))
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            data = file.readall()
    finally:
        os.close(descriptor)
    return (status, sha256(data).hexdigest()), data


def look_at_file(path: str, most: int = sys.maxsize) -> Seen:
    try:
        return _read(path, most)[0]
    except OSError:
        return None, ""


def _look_at_tool(path: str) -> Seen:
    """A large tool is read once for each status that it has. No program can set the time of a change."""
    status = if_settled(status_of(path))
    if status is None or status[0] < _QUICK_TO_HASH:
        return look_at_file(path)
    note = os.path.join(folders.home(), "tool-hashes", str(zlib.crc32(os.fsencode(path))))
    try:
        with open(note, encoding="latin-1") as file:
            noted_for, _, digest = file.read().rpartition(" ")
        if noted_for == ascii((path, status)) and len(digest) == 64:
            return status, digest
    except OSError:
        pass
    seen = look_at_file(path)
    try:
        if not os.path.isdir(os.path.dirname(note)):
            os.mkdir(os.path.dirname(note))  # Not the folder above: someone who has none wants none.
        with open(note, "w", encoding="latin-1") as file:
            file.write(f"{(path, seen[0])!a} {seen[1]}")
    except OSError:
        pass
    return seen


def _look_at_folder(path: str) -> Seen:
    status = if_settled(status_of(path))
    try:
        with os.scandir(path) as entries:
            found = [
                (each.name, LINK if each.is_symlink() else FOLDER if each.is_dir() else FILE)
                for each in entries
                if each.name[0] != "."
            ]
    except (FileNotFoundError, NotADirectoryError):
        return None, ()
    except OSError as error:
        return None, error.errno
    return status, tuple(sorted(found))


def _look_at_entry(path: str) -> Seen:
    if os.path.isfile(path):
        return None, PROGRAM if os.access(path, os.X_OK) else FILE
    return None, FOLDER if os.path.isdir(path) else ""


def _look_at_boot(_: str) -> Seen:
    import psutil  # type: ignore[import-untyped]

    return None, str(psutil.boot_time())


_LOOK_AT: "dict[str, Callable[[str], Seen]]" = {
    FILE: lambda path: look_at_file(path, limits.MODULE_BYTES),
    OUTPUT: look_at_file,
    TOOL: _look_at_tool,
    FOLDER: _look_at_folder,
    ENTRY: _look_at_entry,
    PLACE: lambda path: (None, os.path.realpath(path)),
    VARIABLE: lambda name: (None, os.environ.get(name, "")),
    BOOT: _look_at_boot,
}


class Recorder:
    """Every question but `read` is asked once, so that a build sees one state of the machine."""

    def __init__(self, seen: dict[Look, Seen] | None = None) -> None:
        self.seen = seen or {}
        self._tools: dict[str, Status | None] = {}

    def _ask(self, kind: str, name: str) -> object:
        if (kind, name) not in self.seen:
            self.seen[kind, name] = _LOOK_AT[kind](name)
        return self.seen[kind, name][1]

    def read(self, path: str) -> tuple[bytes, str] | None:
        """A file's bytes and their SHA-256. Raises OSError, with EFBIG past the limit for a module."""
        try:
            self.seen[FILE, path], data = _read(path, limits.MODULE_BYTES)
        except OSError:
            self.seen[FILE, path] = None, ""
            raise
        return None if data is None else (data, str(self.seen[FILE, path][1]))

    def doubt(self, path: str) -> None:
        """For a file that a worker found otherwise than `read` did. It counts as changed."""
        self.seen[FILE, path] = _UNSURE

    def output(self, path: str, seen: Seen) -> Seen:
        """Notes what a build has just found in a file of its own, or put there."""
        self.seen[OUTPUT, path] = seen
        return seen

    def listing(self, path: str) -> Listing:
        """Each name that is not hidden, and whether it is a FOLDER, a LINK or a FILE. Raises OSError."""
        if isinstance(found := self._ask(FOLDER, path), int):
            raise OSError(found, os.strerror(found))
        assert isinstance(found, tuple)
        return found

    def entry(self, path: str) -> str:
        """What the path leads to: a FOLDER, a PROGRAM, another FILE, or with "" none of them."""
        return str(self._ask(ENTRY, path))

    def place(self, path: str) -> str:
        """The path without links."""
        return str(self._ask(PLACE, path))

    def variable(self, name: str) -> str:
        return str(self._ask(VARIABLE, name))

    def boot(self) -> str:
        """Differs after the machine has been started again."""
        return str(self._ask(BOOT, ""))

    def tool(self, path: str) -> str:
        """The SHA-256 of a program or a library, or "" if there is none to read."""
        self._tools.setdefault(path, status_of(path))
        return str(self._ask(TOOL, path) or "")

    def tools(self) -> dict[str, str]:
        return {path: self.tool(path) for path in self._tools}

    def replaced_tool(self) -> str | None:
        """One that has changed in any way since it was looked at. What it has made since may be of either."""
        return next((path for path, status in self._tools.items() if status_of(path) != status), None)

    def look_again(self, look: Look) -> bool:
        """Brings one answer up to date, and says whether it has changed."""
        (kind, name), (status, answer) = look, self.seen[look]
        if status is not None and status == status_of(name):
            return False
        if is_touched := kind == TOOL and name in self._tools and self._tools[name] != status_of(name):
            self._tools[name] = status_of(name)
        self.seen[look] = _LOOK_AT[kind](name)
        return is_touched or self.seen[look][1] != answer

    def changes(self, among: "Iterable[Look] | None" = None) -> dict[Look, object]:
        """Looks again. Gives the looks whose answers have changed, each with its earlier one."""
        earlier = [(look, self.seen[look][1]) for look in (self.seen if among is None else among)]
        return {look: answer for look, answer in earlier if self.look_again(look)}
