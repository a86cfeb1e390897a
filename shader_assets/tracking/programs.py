"""Tells one version of a program from another, also behind a wrapper script, for cache keys."""

import hashlib
import os
import sys

from shader_assets.errors import ToolchainError
from shader_assets.tracking.recorder import PROGRAM, Recorder

LIBRARY_FILE = {"win32": "{}.dll", "darwin": "lib{}.dylib"}.get(sys.platform, "lib{}.so")
"""The file name of a shared library on this system, with `{}` for its own name."""
LIBRARY_PATH = {"win32": "PATH", "darwin": "DYLD_LIBRARY_PATH"}.get(sys.platform, "LD_LIBRARY_PATH")
"""The environment variable that lists the folders in which this system looks for shared libraries."""
ENDINGS = ("", ".exe", ".bat", ".cmd") if sys.platform == "win32" else ("",)
"""What this system may add to a command's name, to find its program."""
_OWN_LIBRARIES = {
    "dxc": ("dxcompiler", "dxil"),
    "slangc": ("slang-compiler", "slang", "slang-glslang"),
    "glslang": ("glslang", "SPIRV-Tools", "SPIRV-Tools-opt"),
    "spirv-": ("SPIRV-Tools", "SPIRV-Tools-opt"),
}
"""The shared libraries that do a tool's work, by the start of its program's name."""


def search_path(variable: str, recorder: Recorder) -> list[str]:
    """Returns the folders that an environment variable such as PATH lists, as absolute paths."""
    return [os.path.abspath(folder) for folder in recorder.variable(variable).split(os.pathsep) if folder]


def library_folders(program: str) -> list[str]:
    """Returns the folders in which the program at this real path may have its own libraries, best first.

    For `/usr/bin/dxc` they are `/usr/lib`, what other distributions of Linux have for that, and `/usr/bin`.
    """
    beside = os.path.dirname(program)
    names = ("lib", "lib64", f"lib/{os.uname().machine}-linux-gnu") if sys.platform == "linux" else ("lib",)
    return [*(os.path.join(os.path.dirname(beside), name) for name in names), beside]


def program_hash(path: str, recorder: Recorder, *, strict: bool = True) -> str:
    """Returns a hash that changes whenever the program at `path` may give other results.

    It covers the program and its shared libraries. For a wrapper script it also covers the programs, files
    and variables that the script names. A wrapper that may run more than it names, as through `docker` or
    `ssh`, is asked for its version too. With `strict`, one that shows nothing either way is a ToolchainError.
    """
    chain = _Chain(recorder)
    if not chain.add(path, []) and (chain.has_script or _libraries_of(path)):
        chain.hashes.append(version := recorder.version(path))
        if strict and not (version or chain.has_tool):
            from shader_assets.tracking.scripts import DECLARATION

            raise ToolchainError(
                f"cannot tell when the tool behind {path} changes, since it names none that exists and "
                f"does not answer --version; pass that on, or add a comment `# {DECLARATION} /path/to/tool`"
            )
    return hashlib.sha256("".join(chain.hashes).encode()).hexdigest()


def command_hash(name: str, recorder: Recorder) -> str:
    """Returns the hash of the program that a name finds on PATH, or "" if it finds none."""
    paths = (os.path.join(at, name + ending) for at in search_path("PATH", recorder) for ending in ENDINGS)
    found = next((path for path in paths if recorder.file_type(path) == PROGRAM), None)
    return program_hash(found, recorder, strict=False) if found else ""


def _libraries_of(program: str) -> list[str]:
    """Returns the names of a tool's shared libraries, by its program's name. Other programs have none."""
    name = os.path.basename(program).lower()
    return [stem for start, stems in _OWN_LIBRARIES.items() if name.startswith(start) for stem in stems]


class _Chain:
    """Gathers the hashes of a program and of all that it is seen to use."""

    def __init__(self, recorder: Recorder) -> None:
        self.hashes: list[str] = []
        self.has_script = False
        self.has_tool = False
        """Whether a compiler's or an optimiser's own program is among them."""
        self._recorder, self._is_plain = recorder, dict[str, bool]()

    def add(self, path: str, folders: list[str]) -> bool:
        """Adds a file and what it uses. Returns whether it is a tool, or is sure to run only those added.

        `folders` are those that the scripts before it have put on the library path.
        """
        if path not in self._is_plain:
            self._is_plain[path] = False  # A script may find itself on PATH.
            self.hashes.append(self._recorder.tool(path))
            add = self._add_script if is_script(path) else self._add_libraries
            self._is_plain[path] = add(path, folders)
        return self._is_plain[path]

    def _add_libraries(self, path: str, folders: list[str]) -> bool:
        """Adds the shared libraries of a tool's program, and returns whether it is such a program.

        Each place is noted, so a library that appears later changes the hash.
        """
        recorder = self._recorder
        if not (stems := _libraries_of(real := recorder.real_path(path))):
            return False
        places = [*folders, *search_path(LIBRARY_PATH, recorder), *library_folders(real)]
        name = "{}.dll" if real.lower().endswith(".exe") else LIBRARY_FILE  # It may run under Wine.
        self.hashes += [recorder.tool(os.path.join(at, name.format(stem))) for stem in stems for at in places]
        self.has_tool = True
        return True

    def _add_script(self, path: str, folders: list[str]) -> bool:
        """Adds all that a script names, and returns whether it is sure to run no other tool."""
        from shader_assets.tracking.scripts import Script, text_of

        self.has_script = True
        script = Script(path, text := text_of(path) or "", self._recorder)
        declared = script.declared(text)
        self.hashes += map(self._recorder.variable_hash, script.variables)
        for file in (*script.files, *declared):
            self.add(file, folders + script.folders(LIBRARY_PATH))
        return bool(declared or (script.delegates and all(map(self._is_plain.get, script.delegates))))


def is_script(path: str) -> bool:
    """Returns whether a file is a script, and not machine code or data."""
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!" or path.lower().endswith((".bat", ".cmd", ".sh", ".py", ".ps1"))
    except OSError:
        return False
