"""Reads a folder of unknown shaders for `init`: its files, and the include folders that they need."""

import io
import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from shader_assets import limits
from shader_assets.adopt.live import Live, live_code
from shader_assets.adopt.nearby import ends, starts
from shader_assets.base import folders
from shader_assets.engine.files import Files
from shader_assets.errors import printable
from shader_assets.project.discovery import language_by_name
from shader_assets.project.entry_points import include_search
from shader_assets.project.walk import OTHER_TOOLS_FILES, Walk
from shader_assets.source.directives import Directive, Source
from shader_assets.source.includes import Possible, Walker
from shader_assets.source.macros import definitions
from shader_assets.source.text import narrowed
from shader_assets.tracking.recorder import Recorder

_OUTSIDE = ("..", "../include", "../..", "../../include", "../../..")
"""Where an engine's headers tend to be, if they are not among its shaders."""
ADVICE_ON_FOLDER = "give `init` its folder with -I"
"""What to do about an include that is nowhere to be found."""


class Tree:
    """The files under a folder, apart from other tools' build trees, and what each of them includes.

    `defines` are the macros given to `init`, which may spell the names of includes. `include` are the
    include folders that it was given.
    """

    def __init__(self, root: Path, defines: Mapping[str, str] = {}, include: Sequence[str] = ()) -> None:
        self._root, self._files = root, Files(root)
        self.read = self._files.read
        self._walker = Walker(self.read)
        self.defines, self.include = defines, tuple(dict.fromkeys(include))
        self._definitions = definitions(defines.items())
        self.foreign: dict[str, list[str]] = {}
        """Build trees and environments, with the files in each."""

        def enter(folder: str) -> bool:
            """Returns whether to walk into a folder, and notes it as foreign if it is another tool's."""
            is_foreign = any(os.path.exists(root / folder / mark) for mark in OTHER_TOOLS_FILES)
            if is_foreign or posixpath.basename(folder[:-1]) == "node_modules":
                self.foreign[folder[:-1]] = Walk(root / folder, Recorder()).files
            return folder[:-1] not in self.foreign

        self.paths = Walk(root, Recorder(), [Path(folders.default_cache())], enter).files
        self._holders = cache(self._find_holders)

    @cached_property
    def _by_end(self) -> dict[str, list[str]]:
        """The paths, under each of their `ends` in lower case."""
        by_end: dict[str, list[str]] = {}
        for path in self.paths:
            for end in ends(path.lower())[1:]:
                by_end.setdefault(end, []).append(path)
        return by_end

    def ending_in(self, end: str) -> list[str]:
        """Returns the paths that end in some whole names, such as `/lib/a.h`, in any letter case."""
        return self._by_end.get(end.lower(), [])

    def text(self, path: str, most: int = limits.SOURCE_BYTES) -> str:
        """Returns the first `most` bytes of any file as text, as an editor would show it.

        It is empty if the file cannot be read.
        """
        try:
            if not (self._root / path).is_file():
                return ""
            with open(self._root / path, "rb") as file:
                data = file.read(most)
        except OSError:
            return ""
        return io.TextIOWrapper(io.BytesIO(narrowed(data)), "utf-8-sig", "replace").read()

    def source(self, path: str) -> Source:
        """Returns a file, parsed. One that a build would refuse is empty, and the trial build says why."""
        return self._walker.source_if_readable(path)

    def _possible(self, path: str, include: Sequence[str]) -> Possible:
        """Returns what a file may include and import, with these include folders."""
        search = include_search(path, language_by_name(path), include)
        return self._walker.may_include(search, ("include", "import", "__include"), self._definitions)

    def reached(self, path: str, include: Sequence[str]) -> dict[str, Source]:
        """Returns the file and then all that it may include or import, parsed, with these include folders."""
        return self._possible(path, include).sources

    def whole_code(self, path: str, include: Sequence[str]) -> str:
        """Returns the code of the file and of all that it may include or import, without comments."""
        return "\n".join(source.code for source in self.reached(path, include).values())

    def live(self, path: str, include: Sequence[str]) -> Live:
        """Returns the code that a compile of the file would see, with these include folders."""
        search = include_search(path, language_by_name(path), include)
        return live_code(self._walker, structs.replace(search, macros=self.defines))

    def missing(self, path: str, include: Sequence[str]) -> list[Directive]:
        """Returns the includes and imports that a shader may come to, and that these folders do not hold."""
        return self._possible(path, include).missing

    def include_folders(self, path: str) -> tuple[str, ...]:
        """Returns the include folders with which a shader finds all of its includes that can be found."""
        include = list(self.include)
        while folder := self._next_folder(path, include):
            include.append(folder)
        return tuple(include)

    def _next_folder(self, path: str, include: Sequence[str]) -> str | None:
        """Returns a further folder with an include that a shader does not find in `include`, if any."""
        names = (name for directive in self.missing(path, include) for name in directive.names)
        places = (self._folder_with(name, path) for name in names)
        return next((folder for folder in places if folder and folder not in include), None)

    def _folder_with(self, name: str, shader: str) -> str | None:
        """Returns the folder nearest to `shader` from which an include's `name` leads to a file, if any."""
        holders = self._holders(name := posixpath.normpath(name))
        inside = (holders[start] for start in reversed(starts(shader)) if start in holders)
        outside = (at for at in _OUTSIDE if self._files.digest(posixpath.join(at, name)) is not None)
        return next(inside, None) or next(outside, None)

    def _find_holders(self, name: str) -> dict[str, str]:
        """Returns the tree's folders from which `name` leads to a file: the topmost for each of `starts`."""
        paths = (path for path in self.ending_in(f"/{name}") if f"/{path}".endswith(f"/{name}"))
        places = (path.removesuffix(name).rstrip("/") or "." for path in paths)
        holders: dict[str, str] = {}
        for at in sorted(places, key=lambda at: (at.count("/"), at)):
            # shaders.toml has no way to spell the others.
            if printable(at) == at and "\\" not in at and at == at.rstrip():
                for start in starts(at):
                    holders.setdefault(start, at)
        return holders
