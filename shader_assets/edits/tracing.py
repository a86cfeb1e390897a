"""Notes all that a team's own pass takes from the machine, so that a change to it runs the pass again.

Python reports each `open`, import and new process to an audit hook. What it does not report, such as
`os.stat` and `os.environ`, is wrapped. Whatever the pass is about to look at is first read through the job's
`read`, as a file or a probe.
"""

import contextlib
import genericpath
import importlib.util
import os
import re
import shutil
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.base.paths import relative
from shader_assets.errors import Outdated, ShaderError
from shader_assets.source.text import Read
from shader_assets.tracking import probes
from shader_assets.tracking.probes import COMMAND, probe
from shader_assets.tracking.recorder import (
    FILE_TYPE,
    FOLDER,
    PACKAGE,
    PROGRAM,
    SESSION_VARIABLES,
    VARIABLE,
    Recorder,
)

_EVENTS = {
    "open": "_open",
    "sqlite3.connect": "_open",
    "os.listdir": "_list",
    "os.scandir": "_list",
    "import": "_import",
    "tempfile.mkdtemp": "_create",
    "ctypes.dlopen": "_load",
    "subprocess.Popen": "_start",
    "os.system": "_start",
    "os.putenv": "_assign",
    "os.unsetenv": "_assign",
    "socket.connect": "_connect",
}
"""The method of `Tracer` for each of Python's audit events."""
_WRITES = os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND
_ASK_FOR_TYPE = {"exists", "isfile", "isdir", "is_file", "is_dir", "resolve"}
_REAL_STAT, _REAL_LSTAT, _REAL_ACCESS = os.stat, os.lstat, os.access
_REAL_WHICH, _REAL_VARIABLE = shutil.which, type(os.environ).__getitem__
_WORD = r"[^\s\"'=<>|&;]+"
_OUTPUT = rf"(?:>|\s(?:-o|--output)[\s=])[\s\"']*({_WORD})"
"""Finds the files that a command line writes."""
_CLIMB = 8
"""How many folders above the project a pass may look into where the project is not on disk."""

_active: list["Tracer"] = []
_kept: dict[str, bytes | None] = {}
"""The packages that passes have loaded into this process, and all that those have read, with the contents.

A package stays loaded and may remember what it read, so every later pass depends on these too.
"""
_packages: dict[str, tuple[str, ...]] = {}
"""The folders or the file of each of those packages."""
_assigned: dict[str, str | None] = {}
"""The environment variables that those packages have set or removed. Every later pass finds them so."""


@cache
def _install_hook() -> None:
    """Has Python report its audit events to the active tracer, for the rest of this process's life."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        """Passes an event on, if a pass is running."""
        if _active and event in _EVENTS:
            _active[-1].handle(_EVENTS[event], *arguments)

    sys.addaudithook(hook)


@contextlib.contextmanager
def tracing(read: Read, root: str | None) -> Iterator["Tracer"]:
    """Runs the body in the project's folder `root`, and reads through `read` whatever the body looks at.

    Without a `root`, as on a remote worker, it runs in an empty folder, into which each file is copied just
    before it is used. Raises Outdated if an earlier pass has loaded a package that has changed since.
    """
    if any(_own_view(key, read) != content for key, content in _kept.items()):
        raise Outdated
    _install_hook()
    importlib.invalidate_caches()
    with contextlib.ExitStack() as stack:
        copy = None if root else os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory()))
        os.makedirs(folder := root or os.path.join(copy or "", *"_" * _CLIMB), exist_ok=True)
        stack.enter_context(contextlib.chdir(folder))
        stack.callback((tracer := Tracer(read, copy)).close)
        _replace(stack, os, "stat", _stat)
        _replace(stack, os, "lstat", _lstat)
        _replace(stack, os, "access", _access)
        _replace(stack, shutil, "which", _which)
        for name in ("exists", "isfile", "isdir"):  # On Windows, from Python 3.12, these call no `os.stat`.
            _replace(stack, os.path, name, getattr(genericpath, name))
        _replace(stack, type(os.environ), "__getitem__", _variable)
        _replace(stack, sys, "dont_write_bytecode", True)
        _active.append(tracer)
        stack.callback(_active.pop)
        yield tracer


def _stat(path: Any, **options: Any) -> Any:
    """Stands in for `os.stat`, on which `exists` and `is_file` rest."""
    if _active and options.get("dir_fd") is None:
        callers = {frame.f_code.co_name for frame in (sys._getframe(1), sys._getframe(2))}
        _active[-1].handle("_look" if callers & _ASK_FOR_TYPE else "_measure", path)
    return _REAL_STAT(path, **options)


def _lstat(path: Any, **options: Any) -> Any:
    """Stands in for `os.lstat`. Only `lexists`, on which `glob` rests, asks it whether a file is there."""
    if _active and sys._getframe(1).f_code.co_name == "lexists":
        _active[-1].handle("_look", path)
    return _REAL_LSTAT(path, **options)


def _which(cmd: Any, mode: int = os.F_OK | os.X_OK, path: Any = None) -> Any:
    """Stands in for `shutil.which`."""
    if _active and path is None:
        _active[-1].handle("_command", os.fsdecode(cmd))
    return _REAL_WHICH(cmd, mode, path)


def _access(path: Any, mode: int, **options: Any) -> bool:
    """Stands in for `os.access`."""
    if _active and options.get("dir_fd") is None:
        _active[-1].handle("_look", path)
    return _REAL_ACCESS(path, mode, **options)


def _variable(environment: Any, name: str) -> Any:
    """Stands in for `os.environ[name]`."""
    if _active:
        _active[-1].handle("_variable", name)
    return _REAL_VARIABLE(environment, name)


def _replace(stack: contextlib.ExitStack, owner: object, name: str, value: object) -> None:
    """Gives an attribute another value until `stack` is closed."""
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _set_variables(values: Mapping[str, str | None]) -> None:
    """Sets environment variables, and removes those whose value is None."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        elif value != os.environ.get(name):
            os.environ[name] = value


def _is_in_package() -> bool:
    """Returns whether the caller has been reached through the code of a package that a pass has loaded."""
    places, frame = [place for places in _packages.values() for place in places], sys._getframe()
    while places and frame.f_back:
        if _is_within(frame.f_code.co_filename, places):
            return True
        frame = frame.f_back
    return False


def _own_view(key: str, read: Read) -> bytes | None:
    """Returns a package's hash as this machine has it, and anything else as the build has it."""
    return probes.answer(key, "", Recorder()) if key.endswith(probe(PACKAGE, "")) else read(key)


def _is_within(path: str, places: Iterable[str]) -> bool:
    """Returns whether an absolute path is one of `places`, or lies below one."""
    return any(os.path.join(path, "").startswith(os.path.join(place, "")) for place in places)


def _is_pythons(path: str) -> bool:
    """Returns whether a path is the standard library's, shader-assets' own, or no real file."""
    is_standard = _is_within(path, [sysconfig.get_path("stdlib")]) and "-packages" not in path
    is_special = _is_within(path, ["/dev", "/proc", "/sys"]) and not _is_within(path, ["/dev/shm"])
    return is_standard or is_special or _is_within(path, [folders.PACKAGE])


class Tracer:
    """Turns what one run of a pass does into reads. `copy` is any folder that stands in for the disk."""

    def __init__(self, read: Read, copy: str | None) -> None:
        self._read, self._copy, self._root = read, copy, os.getcwd()
        self._search_path, self._modules = list(sys.path), set(sys.modules)
        self._environment = dict(os.environ)
        _set_variables(_assigned)
        self._created: set[str] = set()
        self._absent: set[str] = set()
        """The words on command lines that could name a file in the project, and do not."""
        self._local: set[str] = set()
        """The modules that the pass has imported from folders that it added to `sys.path`."""
        self._busy: set[int] = set()
        """The threads that are in this class's own code, whose events do not count."""
        self._error: list[ShaderError] = []

    def read(self, path: str) -> bytes | None:
        """Returns a project file's bytes, for a pass that asks for them and for the importer of its code."""
        self._busy.add(thread := threading.get_ident())
        try:
            return self._read(path)
        finally:
            self._busy.discard(thread)

    def imports(self, name: str) -> None:
        """Notes an `import` of a package. Python reports none that has been loaded already."""
        self.handle("_import", name)

    def handle(self, method: str, *arguments: Any) -> None:
        """Calls one of this class's methods for something that the pass, and not this class, is doing."""
        if (thread := threading.get_ident()) in self._busy:
            return
        self._busy.add(thread)
        try:
            self._note_modules()
            getattr(self, method)(*arguments)
        except ShaderError as error:
            self._error.append(error)
            raise
        finally:
            self._busy.discard(thread)

    def close(self) -> None:
        """Makes the last reads, and undoes changes to imports and variables.

        Raises any error that the pass has caught.
        """
        _assigned.update({name: os.environ.get(name) for name in _assigned})
        _set_variables(dict.fromkeys(os.environ) | self._environment)
        self._note_modules()
        for name in self._local:
            sys.modules.pop(name, None)
        for entry in set(sys.path).difference(self._search_path):
            sys.path_importer_cache.pop(entry, None)
        sys.path[:] = self._search_path
        # One that is there by now is a program's output.
        absent = [probe(FILE_TYPE, name) for name in self._absent if not os.path.lexists(self._full(name))]
        for key in (*_kept, *sorted(absent)):
            self._depend(key)
        if self._error:
            raise self._error[0]

    def _note_modules(self) -> None:
        """Notes the packages of the modules that have been imported since the last call."""
        if len(sys.modules) == len(self._modules):
            return
        for name in sys.modules.keys() - self._modules:
            top = name.partition(".")[0]
            if (spec := getattr(sys.modules.get(top), "__spec__", None)) and spec.name == top:
                places = [*(spec.submodule_search_locations or ()), spec.origin or ""]
                added = {os.path.abspath(entry) for entry in sys.path if entry not in self._search_path}
                is_local = os.path.dirname(os.path.abspath(places[0])) in added
                self._local.add(name) if is_local else self._package(top)
        self._modules = set(sys.modules)

    def _package(self, name: str) -> None:
        """Makes this pass and all later ones depend on a package, or on its absence."""
        if name not in _packages and name not in sys.stdlib_module_names and name != "shader_assets":
            own_path, sys.path = sys.path, self._search_path
            try:
                _packages[name] = Recorder().package(name)
                _kept[probe(PACKAGE, name)] = _own_view(probe(PACKAGE, name), self._read)
            finally:
                sys.path = own_path

    def _depend(self, key: str) -> bytes | None:
        """Reads a file or a probe for the job, and returns its content.

        Raises ShaderError if the pass would find something else on this machine, where it cannot be copied.
        """
        content, (name, _, kind) = self._read(key), key.partition("\0")
        if key not in _kept and _is_in_package():
            _kept[key] = content
        if self._copy and (kind in (VARIABLE, PACKAGE, COMMAND) or os.path.isabs(name)):
            recorder = Recorder()
            here = probes.answer(key, "", recorder) if kind else (recorder.read(name) or [None])[0]
            if here != content and not (kind and content is None):
                raise ShaderError(
                    f"{probes.describe(key)} differs between this worker and the project that is being built"
                )
        return content

    def _name(self, path: Any) -> str | None:
        """Returns how the build names a path, or None if the result cannot depend on what is there.

        A path within the project is relative, so that checkouts can share a cache.
        """
        if isinstance(path, int):
            return None
        given = os.fsdecode(path or os.curdir)
        full = os.path.abspath(given)
        if _is_pythons(full) or _is_within(full, self._created):
            return None
        if any(_is_within(full, places) for places in _packages.values()):
            return None
        is_near = _is_within(full, [self._copy or self._root]) or not (self._copy or os.path.isabs(given))
        return relative(full, self._root) if is_near else full

    def _full(self, name: str) -> str:
        """Returns the absolute path on this machine for a result of `_name`."""
        return os.path.join(self._root, name)

    def _open(self, path: Any, _mode: object = None, flags: int = 0) -> None:
        """Depends on a file that is opened for reading. One that the pass writes is its own from then on."""
        if isinstance(path, str) and "__pycache__" in path:
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        if flags & _WRITES or (flags & os.O_CREAT and not os.path.exists(path)):
            self._create(path)
        elif (name := self._name(path)) and (data := self._depend(name)) is not None and self._lacks(name):
            with open(self._full(name), "wb") as file:
                file.write(data)

    def _lacks(self, name: str) -> bool:
        """Returns whether a project's file or folder has yet to be copied, and if so makes its folder."""
        if not self._copy or os.path.exists(full := self._full(name)) or os.path.isabs(name):
            return False
        os.makedirs(os.path.dirname(full), exist_ok=True)
        return True

    def _create(self, path: Any) -> None:
        """Notes a file or folder that the pass makes. `tempfile` gives the folder that is to hold one."""
        if isinstance(path, int):
            return
        if not os.path.isdir(full := os.path.abspath(os.fsdecode(path))):
            self._created.add(full)
        if self._copy and not os.path.exists(folder := os.path.dirname(full)):
            self._look(folder)

    def _look(self, path: Any) -> None:
        """Depends on whether there is a file or a folder at a path."""
        if not (name := self._name(path)) or name == os.curdir:
            return
        if (kind := self._depend(probe(FILE_TYPE, name))) and self._lacks(name):
            os.mkdir(self._full(name)) if kind == FOLDER.encode() else self._open(path)

    def _measure(self, path: Any) -> None:
        """Depends on what is at a path and on its bytes, since the pass may go by its size."""
        self._look(path)
        self._open(path)

    def _list(self, path: Any) -> None:
        """Depends on the names in a folder. Python's own search for packages is covered by their probes."""
        is_search = isinstance(path, str) and path in self._search_path
        if is_search and "importlib" in sys._getframe(3).f_code.co_filename:
            return
        if name := self._name(path):
            entries = os.fsdecode(self._depend(probe(FOLDER, name)) or b"").split("/")
            for entry in entries if self._copy else ():
                self._look(os.path.join(self._root, name, entry))

    def _import(self, name: str, *_: object) -> None:
        """Depends on the package of a module that the pass asks for, whether or not it is installed."""
        self._package(name.partition(".")[0])
        for entry in set(sys.path).difference(self._search_path) if self._copy else ():
            self._list(entry)

    def _variable(self, name: str) -> None:
        """Depends on an environment variable, unless the pass has changed it.

        PATH counts through the programs that are found on it.
        """
        is_input = isinstance(name, str) and name not in (*SESSION_VARIABLES, "PATH")
        if is_input and os.environ.get(name) == self._environment.get(name):
            self._depend(probe(VARIABLE, name))

    def _assign(self, name: str | bytes, *_: object) -> None:
        """Notes a variable that a package changes, since it may do so only once, when it is imported."""
        if _is_in_package():
            _assigned[os.fsdecode(name)] = None

    def _command(self, name: str, search_path: str | None = None) -> None:
        """Depends on the program that a command's name finds on PATH, or on `search_path` in its place."""
        usual, now = self._environment.get("PATH"), os.environ.get("PATH")
        if not os.path.dirname(name) and usual == now == (search_path or now):
            self._depend(probe(COMMAND, name))
        else:
            self._load(_REAL_WHICH(name, path=search_path))

    def _load(self, path: Any) -> None:
        """Depends on a program or a shared library."""
        if path and (name := self._name(path)):
            self._depend(probe(PROGRAM, name))
            is_new = self._lacks(name)
            size = os.path.getsize(path) if os.path.isfile(path) else 0
            # The probe goes by the disk, and another revision of the project may have other bytes.
            if not os.path.isabs(name) and size <= limits.MODULE_BYTES:
                self._open(path)
            if is_new and os.path.isfile(path):
                os.chmod(path, 0o755)

    def _start(self, program: Any, arguments: Any = (), folder: Any = None, environment: Any = None) -> None:
        """Depends on a program that the pass starts, and on the files and programs on its command line."""
        given = [arguments] if isinstance(arguments, str | bytes) else arguments
        line = " ".join(words := [os.fsdecode(word) for word in (program, *given) if word])
        start, search_path = os.fsdecode(folder or ""), os.pathsep.join(os.get_exec_path(environment))
        for output in re.findall(_OUTPUT, line):
            self._create(os.path.join(start, output))
        for word in dict.fromkeys([*words, *re.findall(_WORD, line)]):
            if len(word) > 255:
                continue
            path, is_bare = os.path.join(start, word), not os.path.dirname(word)
            is_program = word == words[0] or _REAL_WHICH(word if is_bare else path, path=search_path)
            if is_program:
                self._command(word, search_path) if is_bare else self._load(path)
            if (is_bare or not is_program) and (name := self._name(path)):
                self._argument(path, name)

    def _argument(self, path: str, name: str) -> None:
        """Depends on a file that a command line names. A missing one may be an input or an output."""
        if os.path.isfile(path) or (self._copy and not os.path.isabs(name)):
            self._open(path)
        elif not os.path.isdir(path):
            self._create(path)
            self._absent.update([] if os.path.isabs(name) else [name])

    def _connect(self, *_: object) -> None:
        """Refuses a connection."""
        raise ShaderError(
            "it opens a network connection, and a build cannot tell when the answer changes; "
            "save the data in a file, and have the pass read that"
        )
