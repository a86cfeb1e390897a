"""A tiny project for accidents to happen to, with the links, spare folders and program around it.

Every source holds one number that reaches the outputs. Numbers are of one width and never repeat, so an edit
keeps its file's size, and an edit that a build misses shows.
"""

import atexit
import itertools
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from shader_assets.toolchain import install
from tests.support import faults
from tests.support.projects import COMMAND, OBEYING_MODES, Workspace
from tests.support.resident import COUNTED_COMMAND

HEADERS = ("plain", "linked", "sdk", "vendor")
COPY_FOLDERS = ("game", "../outside/game")
SETTINGS = {
    "targets": ["['vulkan1.3']", "['vulkan1.1', 'vulkan1.3']"],
    "variants": ["{}", "{ FOG = [0, 1] }"],
    "strip": ["false", "true"],
    "emit": ["['cpp']", "['cpp', 'cpp-layout', 'rust']", "[]"],
    "copy_to": [f"'{folder}/{{target}}/{{dir}}/{{name}}.{{variant}}.spv'" for folder in COPY_FOLDERS]
    + ["false"],
}
PROGRAM = "own-spirv-opt"
_NUMBER = re.compile(r"(?<=[ :])\d{6}\b")
_MOST_SHADERS = 8
_PATH = os.environ["PATH"]
_BYTECODE = tempfile.TemporaryDirectory(prefix="bytecode-")
atexit.register(_BYTECODE.cleanup)


def point(link, target):
    """Makes or retargets a relative link, as `ln -sfn` does."""
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(".draft")
    draft.symlink_to(os.path.relpath(target, link.parent))
    draft.replace(link)


class Chain:
    """A link to one of two links, each to one of three targets. The targets are there from the start."""

    def __init__(self, head, folder, targets):
        self._head, self._targets = head, targets
        self._middles = [folder / name / "link" for name in ("stable", "beta")]
        for middle, target in zip(self._middles, targets, strict=False):
            point(middle, target)
        point(head, self._middles[0])

    def retarget(self, chance):
        """Changes one link, and with it where the chain ends. Gives that link."""
        if chance.randrange(2):
            self._middles.reverse()
            point(self._head, self._middles[0])
            return self._head
        taken = {middle.resolve() for middle in self._middles}
        point(self._middles[0], next(each for each in self._targets if each not in taken))
        return self._middles[0]


class Scene(Workspace):
    """`held` is the shader that includes every header, waits at the gate and then goes through `PROGRAM`."""

    def __init__(self, top, chance):
        super().__init__(top.resolve())
        self.chance, self._numbers = chance, itertools.count(100_000)
        self.outside, self.src = self.top / "outside", self.root / "src"
        self.config, self.held = self.root / "shaders.toml", self.root / "held.comp"
        self.vendor, self.spare = self.root / "vendor", self.outside / "spare/vendor"
        self.gate = self.outside / "gate/open"
        self.path = [self.outside / "bin/first", self.outside / "bin/second"]
        self.users_files = {}
        """The bytes that the user has put in the output folder, by their path there."""
        self.last_good = {}
        """The outputs of the last clean build that succeeded."""
        self.clean = None
        """Its `CleanBuild`, for an accident that has to judge builds of its own."""
        self.servers = None
        """The `Servers` that its commands go to, while it is built through a door that has any."""
        self.notes = []
        """What was done since they were last read, for the story of a failure."""
        for name in ("twins", "gate", "bin/first", "make", "logs"):
            (self.outside / name).mkdir(parents=True)
        self.gate.touch()
        self._create_headers()
        self.create_program(self.path[1])
        self.create(self.root / "faults.py", faults.PASSES)
        self.create(self.held, self.shader(HEADERS))
        self.create(self.config, self._first_settings())
        for name in ("a", "b", "c/a", "c/b", "d/a"):
            self.create(self.src / f"{name}.comp", self.shader())

    def _create_headers(self):
        (self.root / "near").mkdir()
        self.create_header(self.root / "far", "plain")
        for folder in (self.vendor, self.spare):
            self.create_header(folder / "include", "vendor")
            self.create(folder / "theirs.comp", self.shader())
        sdks = [self.outside / f"sdk/v{n}" for n in range(3)]
        for folder in sdks:
            self.create_header(folder, "sdk")
        self.folder_chain = Chain(self.outside / "sdk/current", self.outside / "sdk-links", sdks)
        files = [self.create_header(self.outside / f"files/v{n}", "linked") for n in range(3)]
        self.file_chain = Chain(self.root / "far/linked.h", self.outside / "file-links", files)

    def _first_settings(self):
        return (
            f"defines = {{ EXTRA = {self.number()} }}\n"
            "include = ['near', 'far', 'vendor/include', '../outside/sdk/current']\n"
            + "".join(f"{key} = {values[0]}\n" for key, values in SETTINGS.items())
            + f"[tools]\nspirv_opt = '{PROGRAM}'\n"
            + faults.rule(self.held.name, "pause", gate=self.gate)
            + "optimize = ['--compact-ids']\n"
        )

    @property
    def command(self):
        return (*OBEYING_MODES, *(COUNTED_COMMAND if self.servers else COMMAND))

    def search_path(self):
        return os.pathsep.join([*map(str, self.path), _PATH])

    def environment(self):
        variables = {"PATH": self.search_path(), "SHADER_ASSETS_CACHE": str(self.cache)}
        variables |= self.servers.variables if self.servers else {"SHADER_ASSETS_SERVER": "0"}
        if sys.dont_write_bytecode:  # Compiling the package would take half of each command's time.
            variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": _BYTECODE.name}
        return variables

    def start(self, *arguments, **options):
        return super().start(*arguments, env=self.environment(), **options)

    def outputs(self):
        """The bytes of each output and copy, by its path from the output folder. Links are followed."""
        found = {}
        for top in (self.out, *(self.root / folder for folder in COPY_FOLDERS)):
            for folder, folders, names in os.walk(os.path.normpath(top), followlinks=True):
                folders[:] = [name for name in folders if name[0] != "."]
                for path in (Path(folder, name) for name in names if name[0] != "."):
                    found[os.path.relpath(path, self.out)] = path.read_bytes()
        return found

    def place(self, path):
        """The absolute path of an output or a copy, given its path from the output folder."""
        return Path(os.path.normpath(self.out / path))

    def copies_of(self, files):
        """The copies that the settings ask for, worked out from the modules among a build's files."""
        wanted = re.search(r"(?m)^copy_to = '(.*?)/\{", self.config.read_text())
        modules = {path: data for path, data in files.items() if wanted and path.endswith(".spv")}
        folder = wanted and os.path.relpath(self.root / wanted[1], self.out)
        return {f"{folder}/{path.replace('/shaders/', '/', 1)}": data for path, data in modules.items()}

    def note(self, action, *paths):
        self.notes.append(" ".join([action, *(os.path.relpath(path, self.root) for path in paths)]))

    def number(self):
        return next(self._numbers)

    def shader(self, headers=None):
        headers = headers or self.chance.sample(HEADERS, self.chance.randrange(3))
        values = ["OWN", "EXTRA", "TUNED", *(name.upper() for name in headers)]
        lines = [
            "#version 450",
            *(f'#include "{name}.h"' for name in headers),
            f"const uint OWN = {self.number()};",
            "layout(constant_id = 0) const uint TUNED = 0;",
            "layout(binding = 0) buffer Data { uint values[]; };",
            "void main() {",
            *(f"values[{index}] = {value};" for index, value in enumerate(values)),
            "}\n",
        ]
        return "\n".join(lines)

    def create(self, path, text, mode=0o644):
        """Puts a new file there by rename. It has a `twin` from the start, since linking changes a ctime."""
        self.note("write", path)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text(text)
        draft.chmod(mode)
        self.twin(draft).hardlink_to(draft)
        draft.replace(path)
        return path

    def twin(self, path):
        """A hard link to the file, in a folder that no build reads."""
        return self.outside / "twins" / str(path.stat().st_ino)

    def create_header(self, folder, name):
        return self.create(folder / f"{name}.h", f"const uint {name.upper()} = {self.number()};\n")

    def create_program(self, folder):
        real = shlex.quote(str(install.program("spirv-opt")))
        text = f'#!/bin/sh\nexec {real} --set-spec-const-default-value 0:{self.number()} "$@"\n'
        return self.create(folder / PROGRAM, text, 0o755)

    def overwrite(self, path, text):
        """The file is never empty on the way: a watcher could rightly build that, and remove outputs."""
        self.note("overwrite", path)
        with path.open("r+") as file:
            file.write(text)
            file.truncate()

    def edited(self, path, value=None):
        """The file's text with another number, or with `value` in its place."""
        return _NUMBER.sub(str(value or self.number()), path.read_text(), count=1)

    def edit(self, path):
        self.overwrite(path, self.edited(path))

    def remove(self, path):
        self.note("remove", path)
        path.unlink()

    def rename(self, old, new):
        self.note("rename", old, new)
        new.parent.mkdir(parents=True, exist_ok=True)
        old.rename(new)

    def shaders(self):
        """Those that come and go."""
        return sorted(self.src.rglob("*.comp"))

    def folders(self):
        return sorted({path.parent for path in self.shaders()} - {self.src})

    def any_shader(self):
        return self.chance.choice(self.shaders())

    def any_header(self):
        far, sdk = self.root / "far", self.outside / "sdk/current"
        headers = [far / "plain.h", far / "linked.h", sdk / "sdk.h", self.vendor / "include/vendor.h"]
        return self.chance.choice(headers).resolve()

    def any_source(self):
        return self.chance.choice([self.any_shader(), self.any_header(), self.any_header(), self.config])

    def free_name(self, folder, ending=""):
        """Names are few, so that old ones come back."""
        free = [path for name in "abcdefghij" if not (path := folder / f"{name}{ending}").exists()]
        return self.chance.choice(free or [folder / f"n{self.number()}{ending}"])

    def free_shader(self):
        return self.free_name(self.chance.choice([self.src, *self.folders()]), ".comp")

    def restock(self):
        """Keeps the project tiny, with something for each accident to act on. Says whether it had to."""
        before = self.shaders()
        if len(before) > _MOST_SHADERS:
            for shader in self.chance.sample(before, len(before) // 2):
                self.remove(shader)
        if not self.folders():
            self.create(self.free_name(self.src) / "a.comp", self.shader())
        if len(self.shaders()) < 2:
            for _ in range(3):
                self.create(self.free_shader(), self.shader())
        return self.shaders() != before
