"""Lists the files under a project's folder, apart from the outputs and the cache."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from shader_assets.engine.outputs import LOCK
from shader_assets.errors import ConfigError
from shader_assets.spirv.target import TARGETS
from shader_assets.tracking.recorder import FOLDER, LINK, Listing, Recorder

OTHER_TOOLS_FILES = ("CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg", "meson-info", "conda-meta")
"""A folder that holds one of these is another tool's build tree or a Python environment."""
# CMake writes its cache only at the end of the first configure, in which it has the project planned.
_BUILD_TREE_FILES = (*OTHER_TOOLS_FILES, "CMakeFiles")
_DEEPEST = 500


def refuse_if_too_deep(folder: str, depth: int) -> None:
    """Raises ConfigError if `depth`, the number of folders on the way to `folder`, is over the limit."""
    if depth > _DEEPEST:
        raise ConfigError(f"folders nest more than {_DEEPEST} deep in {folder[:80]}...; move or exclude them")


def _starts_with_any(prefixes: Iterable[str]) -> Callable[[str], bool]:
    """Returns a test of whether a path starts with one of `prefixes`. It is quick however many they are."""
    known = set(prefixes)
    lengths = set(map(len, known))
    return lambda path: any(path[:length] in known for length in lengths)


class Walk:
    """The files under a folder. Making one does the search, and `files` then has their sorted relative paths.

    Links are followed, but not in circles. Files in the `skipped` folders go to `hidden`, and the targets'
    subfolders of any build's output folder are not entered. `enter` gets each other folder's path, with a
    last `/`, and says whether to search it. Raises ConfigError for a folder that cannot be listed.

    `published` are the real paths of the folders that hold this project's own modules. No link is followed
    into one, and none is entered. `outside` are further folders to search, by their paths from `root` with a
    last `/`. The search does not come back into `root` from those.
    """

    def __init__(
        self,
        root: Path,
        recorder: Recorder,
        skipped: Collection[Path] = (),
        enter: Callable[[str], bool] = lambda _: True,
        published: Collection[str] = (),
        outside: Collection[str] = (),
    ) -> None:
        self.files: list[str] = []
        self.hidden: dict[str, list[str]] = {}
        """The files in each of the `skipped` folders, by the folder's path."""
        self.published_to: list[str] = []
        """The folders that some build has published to, each with a last `/`."""
        self._recorder, self._enter = recorder, enter
        self._names: dict[str, list[str]] = {}
        top = os.path.join(recorder.real_path(str(root)), "")
        folders = (os.path.join(folder, "") for folder in published)
        self._is_published = _starts_with_any(folder for folder in folders if not top.startswith(folder))
        self._skipped = {recorder.real_path(str(path)) for path in skipped}
        self._root = recorder.real_path(str(root))
        self._waiting: list[tuple[str, tuple[str, ...], list[str]]] = [("", (self._root,), self.files)]
        for folder in outside:
            if not self._is_published(os.path.join(real := recorder.real_path(str(root / folder)), "")):
                self._waiting.append((folder, (real,), self.files))
        while self._waiting:
            self._visit(*self._waiting.pop())
        self.files = sorted(set(self.files) if outside else self.files)  # One may lie within another.

    def paths_to(self, real: str) -> Iterator[str]:
        """Yields each path by which a later search could find a file at this real path, once there is one."""
        folder, rest = os.path.split(real)
        while not (rest.startswith(".") or self._is_published(real)):
            yield from (name + rest for name in self._names.get(folder, ()))
            if folder in self._skipped or folder == os.path.dirname(folder):
                return
            folder, rest = os.path.dirname(folder), f"{os.path.basename(folder)}/{rest}"

    def _visit(self, folder: str, above: tuple[str, ...], files: list[str]) -> None:
        """Adds one folder's files to `files`, and queues its subfolders.

        `folder` is the path from the root, with a last `/`. `above` has the real paths of the folders on the
        way, and last of this one. `files` is `self.files`, or inside a skipped folder its list in `hidden`.
        """
        refuse_if_too_deep(folder, len(above))
        try:
            listing = self._recorder.listing(here := above[-1])
        except OSError as error:
            if files is not self.files:
                return
            raise ConfigError(f"cannot list the folder: {error.strerror}", folder or ".") from error
        is_skipped = bool(folder) and here in self._skipped
        if is_output := bool(folder) and self._has_outputs(here, listing):
            self.published_to.append(folder)
        if (is_output or is_skipped or files is not self.files) and any(
            name in _BUILD_TREE_FILES for name, _ in listing
        ):
            return
        if is_skipped:
            files = self.hidden.setdefault(folder[:-1], [])
        elif files is self.files:
            self._names.setdefault(here, []).append(folder)
        for name, kind in listing:
            if kind not in (FOLDER, LINK):
                files.append(folder + name)
                continue
            real = os.path.join(here, name)
            if kind == LINK:
                if files is not self.files:
                    continue
                if self._recorder.file_type(real) != FOLDER:
                    if not self._is_published(self._recorder.real_path(real)):
                        files.append(folder + name)
                    continue
                real = self._recorder.real_path(real)
                if any(Path(place).is_relative_to(real) for place in above):
                    continue
            is_ours = (is_output and name in TARGETS) or (is_skipped and name.startswith("workers-"))
            if not is_skipped and files is self.files:
                is_ours |= self._is_published(os.path.join(real, ""))
            if not is_ours and real != self._root and self._enter(below := f"{folder}{name}/"):
                self._waiting.append((below, (*above, real), files))

    def _has_outputs(self, folder: str, listing: Listing) -> bool:
        """Returns whether a folder is a build's output folder: it has a target's subfolder and the lock."""
        return any(name in TARGETS for name, _ in listing) and bool(
            self._recorder.file_type(os.path.join(folder, LOCK))
        )


def without_outputs(folder: str, paths: Sequence[str], sets: Collection[str]) -> list[str]:
    """Returns those of `paths`, the files in the skipped `folder`, that no build has published.

    A fresh clone has committed outputs there, and some of those look like sources. An output is below the
    folder of one of `sets` for a target, or has a manifest or slot map beside it.
    """
    is_in_set = _starts_with_any(f"{folder}/{target}/{name}/" for target in TARGETS for name in sets)
    described = {
        path.removesuffix(".json").removesuffix(".slots") for path in paths if path.endswith(".json")
    }
    return [path for path in paths if not (is_in_set(path) or path.removesuffix(".spv") in described)]
