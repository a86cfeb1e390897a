"""A folder of unknown shaders: its files, and the include folders that they need."""

import codecs
import io
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.engine.files import Files
from shader_assets.errors import printable
from shader_assets.project.discovery import language_by_name
from shader_assets.project.entry_points import include_search
from shader_assets.project.walk import MARKS_OF_OTHER_TOOLS, Walk
from shader_assets.source.directives import Source
from shader_assets.source.includes import Possible, Walker
from shader_assets.tracking.recorder import Recorder

_OUTSIDE = ("..", "../include", "../..", "../../include", "../../..")
"""Where an engine's headers tend to be, if they are not among its shaders."""


class Tree:
    def __init__(self, root: Path) -> None:
        self._root, self._files = root, Files(root)
        self.read = self._files.read
        self._walker = Walker(self.read)
        self.foreign: dict[str, list[str]] = {}
        """Build trees and environments, with the files in each."""

        def enter(folder: str) -> bool:
            marked = any(os.path.exists(root / folder / mark) for mark in MARKS_OF_OTHER_TOOLS)
            if marked or posixpath.basename(folder[:-1]) == "node_modules":
                self.foreign[folder[:-1]] = Walk(root / folder, Recorder()).files
            return folder[:-1] not in self.foreign

        self.paths = Walk(root, Recorder(), [Path(folders.default_cache())], enter).files
        self._by_name: dict[str, list[str]] = {}
        for path in self.paths:
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    def text(self, path: str, most: int = limits.SOURCE_BYTES) -> str:
        """The start of any file, as an editor would show it. Empty if it cannot be read."""
        try:
            if not (self._root / path).is_file():
                return ""
            with open(self._root / path, "rb") as file:
                data = file.read(most)
        except OSError:
            return ""
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return io.TextIOWrapper(io.BytesIO(data), "utf-16" if is_wide else "utf-8-sig", "replace").read()

    def source(self, path: str) -> Source:
        """Returns a file, parsed. One that a build would refuse is empty, and the trial build says why."""
        return self._walker.source_if_readable(path)

    def _possible(self, path: str, include: Sequence[str]) -> Possible:
        """Returns what a file may include and import, with these include folders."""
        search = include_search(path, language_by_name(path), include)
        return self._walker.may_include(search, ("include", "import", "__include"), {})

    def reached(self, path: str, include: Sequence[str]) -> dict[str, Source]:
        """Returns the file and then all that it may include or import, parsed, with these include folders."""
        return self._possible(path, include).sources

    def whole_code(self, path: str, include: Sequence[str]) -> str:
        """Returns the code of the file and of all that it may include or import, without comments."""
        return "\n".join(source.code for source in self.reached(path, include).values())

    def include_folders(self, path: str) -> tuple[str, ...]:
        """The folders in which `path` finds all the includes that can be found."""
        include: list[str] = []
        while folder := self._next_folder(path, include):
            include.append(folder)
        return tuple(include)

    def _next_folder(self, path: str, include: Sequence[str]) -> str | None:
        names = (name for directive in self._possible(path, include).missing for name in directive.names)
        holders = (self._holder(name, path) for name in names)
        return next((folder for folder in holders if folder and folder not in include), None)

    def _holder(self, name: str, shader: str) -> str | None:
        """The folder nearest to `shader` from which `name` leads to a file."""
        name = posixpath.normpath(name)
        holders = [
            path.removesuffix(name).rstrip("/") or "."
            for path in self._by_name.get(posixpath.basename(name), ())
            if f"/{path}".endswith(f"/{name}")
        ]
        holders.sort(key=lambda at: (-len(posixpath.commonpath([at, shader])), at.count("/"), at))
        holders += [at for at in _OUTSIDE if self._files.digest(posixpath.join(at, name)) is not None]
        # shaders.toml has no way to spell the others.
        return next(
            (at for at in holders if printable(at) == at and "\\" not in at and at == at.rstrip()), None
        )
