"""A folder of unknown shaders: its files, and the include folders that they need."""

import codecs
import io
import os
import posixpath
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.engine.files import Files
from shader_assets.errors import ShaderError, printable
from shader_assets.project.walk import MARKS_OF_OTHER_TOOLS, Walk
from shader_assets.source import text as sources
from shader_assets.tracking.recorder import Recorder

_OUTSIDE = ("..", "../include", "../..", "../../include", "../../..")
"""Where an engine's headers tend to be, if they are not among its shaders."""


class Tree:
    def __init__(self, root: Path) -> None:
        self._root, self.read = root, Files(root).read
        self._scan = cache(partial(sources.references, imports=True))
        self.code = cache(self._code)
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

    def _readable(self, path: str) -> bytes | None:
        """A file that a build would refuse counts as empty here. The trial build gives the reason."""
        try:
            data = self.read(path)
            return data and sources.clean(data, path)
        except ShaderError:
            return b""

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

    def _code(self, path: str) -> str:
        return sources.live_code(self._readable(path) or b"").decode("latin-1")

    def reached(self, path: str, include: Sequence[str]) -> list[str]:
        """The file, and all that it may include."""
        return list(sources.reachable(path, include, self._readable, self._scan))

    def whole_code(self, path: str, include: Sequence[str]) -> str:
        return "\n".join(map(self.code, self.reached(path, include)))

    def include_folders(self, path: str) -> tuple[str, ...]:
        """The folders in which `path` finds all the includes that can be found."""
        include: list[str] = []
        while folder := self._next_folder(path, include):
            include.append(folder)
        return tuple(include)

    def _next_folder(self, path: str, include: Sequence[str]) -> str | None:
        for current, chain in sources.reachable(path, include, self._readable, self._scan).items():
            includers = [current, *(includer for includer, _ in chain)]
            for reference in self._scan(self._readable(current) or b""):
                tried = sources.candidates(reference.name, includers if reference.local else (), include)
                missing = all(self._readable(candidate) is None for candidate in tried)
                if missing and (folder := self._holder(reference.name, path)) and folder not in include:
                    return folder
        return None

    def _holder(self, name: str, shader: str) -> str | None:
        """The folder nearest to `shader` from which `name` leads to a file."""
        name = posixpath.normpath(name.replace("\\", "/"))
        holders = [
            path.removesuffix(name).rstrip("/") or "."
            for path in self._by_name.get(posixpath.basename(name), ())
            if f"/{path}".endswith(f"/{name}")
        ]
        holders.sort(key=lambda at: (-len(posixpath.commonpath([at, shader])), at.count("/"), at))
        holders += [at for at in _OUTSIDE if self._readable(posixpath.join(at, name)) is not None]
        # shaders.toml has no way to spell the others.
        return next(
            (at for at in holders if printable(at) == at and "\\" not in at and at == at.rstrip()), None
        )
