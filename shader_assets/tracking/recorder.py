"""The recorder, which notes everything that a build reads from the machine, to tell later what has changed.

The build server, `--watch`, depfiles and the sensor all derive from it. A query is one question, such as
what a file holds or what a variable is set to. The recorder keeps its answer, and the file's size, times and
inode at the time of reading. While those stay the same, the file need not be read again.
"""

import errno
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from hashlib import sha256

from shader_assets import limits
from shader_assets.base import folders

if sys.platform == "win32":
    from shader_assets.tracking import windows

Query = tuple[str, str]
"""A query: one of the types below, such as FILE, and an absolute path or a variable's name."""
Status = tuple[int, int, int, int]
"""A file's size, the times of its last write and its last change, and its inode."""
Observation = tuple[Status | None, object]
"""A file's status, and a query's answer. The status is None unless it would show any change of the answer."""
Listing = tuple[tuple[str, str], ...]
"""A folder's sorted names, each with FILE, FOLDER or LINK."""

FILE, TOOL, OUTPUT = "file", "tool", "output"
"""Queries for the bytes of an input, a tool or an output.

Their answer is a SHA-256, None if there is no such file, or "" if it cannot be read.
"""
FOLDER, FILE_TYPE, REAL_PATH, VARIABLE = "folder", "entry", "place", "variable"
"""Queries for a folder's listing, what a path leads to, a path without links, and an environment variable."""
LINK, PROGRAM, BOOT = "link", "program", "boot"
"""LINK and PROGRAM are only answers. BOOT is the query for when the machine was started."""
VARIABLE_HASH, VERSION = "variable hash", "version"
"""Queries for a hash of an environment variable, which may hold a secret, and for what version a wrapper
script says that it runs."""
PACKAGE = "package"
"""The query for where Python would find a package."""
REGISTERED_DRIVERS = "registered drivers"
"""The query for the Vulkan drivers that Windows' registry lists."""
WITHOUT_PATH = (VARIABLE, VARIABLE_HASH, BOOT, VERSION, PACKAGE, REGISTERED_DRIVERS)
"""The queries whose answers no file's times can vouch for."""
SESSION_VARIABLES = ("PWD", "OLDPWD", "SHLVL", "_", "TMPDIR", "TEMP", "TMP", "GLIBC_TUNABLES")
"""Environment variables that differ from process to process, on which no result may depend."""

_UNSURE: Observation = (None, False)
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL, errno.ENXIO}
_OPEN = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
# A file can change within one tick of its file system's clock, and keep its times.
_TICK_NS, _COARSE_TICK_NS = 2 * 10**7, 2 * 10**9
_QUICK_TO_HASH = 2**20
_VERSION_SECONDS = 5
"""How long a recorder waits before it asks a wrapper for its version again."""


def _status(found: os.stat_result, file: str | int | None) -> Status:
    """Returns the size, the times of the last write and change, and the inode from a `stat` result.

    On Windows that has the time of creation in place of the last change, so `file`, a path or a file
    descriptor, is asked for the latter.
    """
    if sys.platform == "win32" and file is not None:
        return found.st_size, found.st_mtime_ns, windows.last_change(file), found.st_ino
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def status_of(path: str) -> Status | None:
    """Returns the size, times and inode of the file at a path, or None if there is none to be had."""
    try:
        return _status(os.stat(path), path)
    except OSError:
        return None


def _status_in_use(tool: str) -> Status | None:
    """Returns the status by which to tell that a tool has been replaced while a build used it.

    On Windows that lacks the time of the last change, which a virus scanner may move when the tool starts.
    """
    try:
        return _status(os.stat(tool), None)
    except OSError:
        return None


def _is_too_long(path: str) -> bool:
    """Returns whether a path that was not found is there all the same, past Windows' limit of length."""
    if sys.platform == "win32":
        return windows.is_out_of_reach(path)
    return False


def _if_settled(status: Status | None) -> Status | None:
    """Returns a file's status if it is old enough that any later change will alter it, or else None.

    Call this before reading the file.
    """
    if status is None or not (changed := status[2]):
        return None
    return status if changed < time.time_ns() - (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS) else None


def _read(path: str, most: int) -> tuple[Observation, bytes | None]:
    """Reads a file, and returns its status with its SHA-256, and then its bytes.

    All are None if the path is no regular file. Raises OSError, with EFBIG for more than `most` bytes.
    """
    try:
        descriptor = os.open(path, _OPEN)
    except (OSError, ValueError) as error:
        if isinstance(error, FileNotFoundError) and _is_too_long(path):
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG)) from None
        if getattr(error, "errno", errno.EINVAL) in _ABSENT or os.path.isdir(path):
            return (None, None), None
        raise
    try:
        if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
            return (None, None), None
        if found.st_size > most:
            raise OSError(errno.EFBIG, "too large")
        status = _if_settled(_status(found, descriptor))
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            data = file.readall()
    finally:
        os.close(descriptor)
    return (status, sha256(data).hexdigest()), data


def observe_file(path: str, most: int = sys.maxsize) -> Observation:
    """Returns a file's status and its SHA-256.

    The hash is None if there is no such file, and "" if it is unreadable or has more than `most` bytes.
    """
    try:
        return _read(path, most)[0]
    except OSError:
        return None, ""


def _observe_tool(path: str) -> Observation:
    """Returns the status (size, times and inode) and the SHA-256 of a program or a library.

    The hash is None if there is no such file, and "" if it is unreadable. A large one's hash is kept in the
    user's cache folder, and used while its status stays the same. That is safe because no program can set the
    time of a file's last change.
    """
    status = _if_settled(status_of(path))
    if status is None or status[0] < _QUICK_TO_HASH:
        return observe_file(path)
    note = os.path.join(folders.home(), "tool-hashes", str(zlib.crc32(os.fsencode(path))))
    try:
        with open(note, encoding="latin-1") as file:
            noted_for, _, digest = file.read().rpartition(" ")
        if noted_for == ascii((path, status)) and len(digest) == 64:
            return status, digest
    except OSError:
        pass
    seen = observe_file(path)
    try:
        if not os.path.isdir(os.path.dirname(note)):
            os.mkdir(os.path.dirname(note))  # Not the folder above: someone who has none wants none.
        with open(note, "w", encoding="latin-1") as file:
            file.write(f"{(path, seen[0])!a} {seen[1]}")
    except OSError:
        pass
    return seen


def _observe_folder(path: str) -> Observation:
    """Returns a folder's status and its listing, without hidden names.

    A missing folder has an empty listing, and an unreadable one has the error's number in its place.
    """
    status = _if_settled(status_of(path))
    try:
        with os.scandir(path) as entries:
            found = [
                (entry.name, LINK if entry.is_symlink() else FOLDER if entry.is_dir() else FILE)
                for entry in entries
                if entry.name[0] != "."
            ]
    except (FileNotFoundError, NotADirectoryError):
        return None, errno.ENAMETOOLONG if _is_too_long(path) else ()
    except OSError as error:
        return None, error.errno
    return status, tuple(sorted(found))


def _observe_file_type(path: str) -> Observation:
    """Returns no status, and what a path leads to: PROGRAM, FILE, FOLDER, or "" for none of them."""
    if os.path.isfile(path):
        return None, PROGRAM if os.access(path, os.X_OK) else FILE
    return None, FOLDER if os.path.isdir(path) else ""


def _observe_boot(_: str) -> Observation:
    """Returns no status, and the time at which the machine was started."""
    import psutil  # type: ignore[import-untyped]

    return None, str(psutil.boot_time())


def _observe_registered_drivers(_: str) -> Observation:
    """Returns no status, and the Vulkan drivers that Windows' registry lists. Other systems have none."""
    if sys.platform == "win32":
        return None, windows.vulkan_drivers()
    return None, ()


def _observe_version(path: str) -> Observation:
    """Returns no status, and what a program prints when it is asked for its version, or "" if it refuses."""
    import subprocess
    import tempfile

    for flag in ("--version", "-v"):  # slangc knows only the second.
        # Not pipes: a server that the wrapper starts, such as Wine's, would keep them open.
        with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as log:
            try:
                done = subprocess.run(
                    [path, flag],
                    cwd=tempfile.gettempdir(),
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=log,
                    timeout=limits.SILENT_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired):
                break
            printed.seek(0), log.seek(0)
            # A launcher's own chatter comes first.
            if not done.returncode and (said := printed.read() or log.read().strip().rpartition(b"\n")[2]):
                return None, said.decode(errors="replace")
    return None, ""


def _observe_variable_hash(name: str) -> Observation:
    """Returns no status, and the SHA-256 of an environment variable's value, or "" if it is not set."""
    return None, sha256(os.fsencode(os.environ[name])).hexdigest() if name in os.environ else ""


def _observe_package(name: str) -> Observation:
    """Returns no status, and the folders or the file from which `import name` would load a package."""
    # Python remembers what each folder held, and that one was missing, however long the process lives.
    for folder in sys.path:
        if not folder.startswith((os.path.join(sys.prefix, ""), os.path.join(sys.base_prefix, ""))):
            sys.path_importer_cache.pop(folder, None)
    for finder in sys.meta_path:  # `importlib.util.find_spec` would answer from what has been imported.
        if spec := finder.find_spec(name, None):
            places = spec.submodule_search_locations or [spec.origin or ""] * spec.has_location
            return None, tuple(os.path.abspath(place) for place in places if place)
    return None, ()


_OBSERVERS: dict[str, Callable[[str], Observation]] = {
    FILE: lambda path: observe_file(path, limits.MODULE_BYTES),
    OUTPUT: observe_file,
    TOOL: _observe_tool,
    FOLDER: _observe_folder,
    FILE_TYPE: _observe_file_type,
    REAL_PATH: lambda path: (None, os.path.realpath(path)),
    VARIABLE: lambda name: (None, os.environ.get(name, "")),
    VARIABLE_HASH: _observe_variable_hash,
    VERSION: _observe_version,
    PACKAGE: _observe_package,
    BOOT: _observe_boot,
    REGISTERED_DRIVERS: _observe_registered_drivers,
}


class Recorder:
    """Reads files, folders, tools and environment variables for a build, and remembers every answer.

    `observations` has the observation for each query. Every query but `read` is answered from there after the
    first time, so that a build sees one state of the machine.
    """

    def __init__(self, observations: dict[Query, Observation] | None = None) -> None:
        self.observations = observations or {}
        self._tools: dict[str, Status | None] = {}
        self._version_due: dict[str, float] = {}

    def _ask(self, kind: str, name: str) -> object:
        """Returns the answer to a query, and observes the machine only the first time.

        `kind` is the query's type, such as FILE or VARIABLE, and `name` is its path or the variable's name.
        """
        if (kind, name) not in self.observations:
            self.observations[kind, name] = _OBSERVERS[kind](name)
        return self.observations[kind, name][1]

    def read(self, path: str) -> tuple[bytes, str] | None:
        """Reads a file, and returns its bytes and their SHA-256, or None if there is no such file.

        Raises OSError, with EFBIG if it is larger than the limit for a module.
        """
        try:
            self.observations[FILE, path], data = _read(path, limits.MODULE_BYTES)
        except OSError:
            self.observations[FILE, path] = None, ""
            raise
        return None if data is None else (data, str(self.observations[FILE, path][1]))

    def mark_changed(self, path: str) -> None:
        """Makes a file count as changed at the next check, as when a worker found other bytes in it."""
        self.observations[FILE, path] = _UNSURE

    def output(self, path: str, seen: Observation) -> Observation:
        """Notes the status and SHA-256 that a build has found in an output or given it, and returns them."""
        self.observations[OUTPUT, path] = seen
        return seen

    def listing(self, path: str) -> Listing:
        """Returns each name in a folder that is not hidden, with FOLDER, LINK or FILE.

        A missing folder is empty. Raises OSError if it cannot be read.
        """
        if isinstance(found := self._ask(FOLDER, path), int):
            raise OSError(found, os.strerror(found))
        assert isinstance(found, tuple)
        return found

    def file_type(self, path: str) -> str:
        """Returns what a path leads to: a FOLDER, a PROGRAM, another FILE, or "" for none of them."""
        return str(self._ask(FILE_TYPE, path))

    def input_type(self, path: str) -> str:
        """Like `file_type`, for what may be a project's file. A view of another revision has its own."""
        return self.file_type(path)

    def real_path(self, path: str) -> str:
        """Returns the real path: absolute, and with all symbolic links resolved."""
        return str(self._ask(REAL_PATH, path))

    def variable(self, name: str) -> str:
        """Returns an environment variable's value, or "" if it is not set."""
        return str(self._ask(VARIABLE, name))

    def variable_hash(self, name: str) -> str:
        """Returns a hash of an environment variable, or "" if it is not set. The value is stored nowhere."""
        return str(self._ask(VARIABLE_HASH, name))

    def version(self, path: str) -> str:
        """Runs a program, and returns what it prints for `--version` or `-v`, or "" if it takes neither."""
        return str(self._ask(VERSION, path))

    def package(self, name: str) -> tuple[str, ...]:
        """Returns the folders or the file of the Python package with this name, or none if it is missing."""
        found = self._ask(PACKAGE, name)
        assert isinstance(found, tuple)
        return found

    def boot(self) -> str:
        """Returns the time at which the machine was started, as text."""
        return str(self._ask(BOOT, ""))

    def registered_drivers(self) -> tuple[tuple[str, str], ...]:
        """Returns the JSON manifest's path and the version of each Vulkan driver in Windows' registry."""
        found = self._ask(REGISTERED_DRIVERS, "")
        assert isinstance(found, tuple)
        return found

    def tool(self, path: str) -> str:
        """Returns the SHA-256 of a program or a library, or "" if there is none to read."""
        self._tools.setdefault(path, _status_in_use(path))
        return str(self._ask(TOOL, path) or "")

    def tools(self) -> dict[str, str]:
        """Returns the SHA-256 of each tool that `tool` has been asked about, by path."""
        return {path: self.tool(path) for path in self._tools}

    def replaced_tool(self) -> str | None:
        """Returns the path of a tool whose size, times or inode have changed since it was hashed, or None.

        What such a tool has made since may come from either version.
        """
        return next((path for path, status in self._tools.items() if _status_in_use(path) != status), None)

    def refresh(self, query: Query) -> bool:
        """Brings the answer to one earlier query up to date, and returns whether it has changed.

        A tool in use counts as changed as soon as its status does, even if its bytes are the same. A version
        costs a process, so one recorder asks for it only every few seconds.
        """
        (kind, name), (status, answer) = query, self.observations[query]
        if status is not None and status == status_of(name):
            return False
        if kind == VERSION and time.monotonic() < self._version_due.get(name, 0):
            return False
        if is_touched := kind == TOOL and name in self._tools and self._tools[name] != _status_in_use(name):
            self._tools[name] = _status_in_use(name)
        self.observations[query] = _OBSERVERS[kind](name)
        if kind == VERSION:
            self._version_due[name] = time.monotonic() + _VERSION_SECONDS
        return is_touched or self.observations[query][1] != answer

    def changes(self, among: Iterable[Query] | None = None, *, thorough: bool = False) -> dict[Query, object]:
        """Refreshes all earlier queries, or those `among`.

        Returns each that has changed, with its old answer. With `thorough`, wrappers are asked for their
        versions however lately they were.
        """
        if thorough:
            self._version_due.clear()
        seen = self.observations
        earlier = [
            (query, last[1])
            for query in (seen if among is None else among)
            if (last := seen[query])[0] is None or last[0] != status_of(query[1])
        ]
        return {query: answer for query, answer in earlier if self.refresh(query)}
