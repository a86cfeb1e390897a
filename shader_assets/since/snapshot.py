"""A view of the file system as it would be with another commit checked out, for building that commit.

Only what is asked for is read from git.
"""

import contextlib
import os
import stat
from pathlib import Path

from msgspec import Struct

from shader_assets import limits
from shader_assets.base import git
from shader_assets.engine.files import Files, digest
from shader_assets.errors import ConfigError
from shader_assets.since.revisions import open_repository
from shader_assets.tracking.recorder import FILE, FOLDER, LINK, Listing, Recorder

_KINDS = {stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK, stat.S_IFREG: FILE}
_SUBMODULE = stat.S_IFDIR | stat.S_IFLNK
"""The file mode that a git tree gives a submodule."""
_MOST_LINKS = 40


class _Entry(Struct, frozen=True):
    """A file, folder or symbolic link in the snapshot, and where its content comes from."""

    kind: str
    repository: git.Repository | None = None
    """The repository that holds it, or None for what is taken from the disk."""
    stored: str = ""
    """Its hash in git. Empty for a folder that the commit lacks, which may yet hold ignored files."""
    is_ignored: bool = False
    lost_submodule: str = ""
    """The path of the submodule that it is in, if the commit of that is not at hand."""


def _kind_on_disk(path: str) -> str | None:
    """Returns FILE, FOLDER or LINK for what is at `path` on the disk, or None for anything else."""
    try:
        return _KINDS.get(stat.S_IFMT(os.lstat(path).st_mode))
    except (OSError, ValueError):
        return None


def _names_on_disk(folder: str) -> list[str]:
    """Returns the names in a folder of the real file system, or none if there is no such folder."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _path_within(top: str, folder: str) -> str | None:
    """Returns the path that starts with `top` for a folder on the disk, or None if it is not within `top`."""
    real = Path(os.path.realpath(folder))
    for start in (real, *real.parents):
        with contextlib.suppress(OSError):
            if start.samefile(top):
                return os.path.join(top, *real.parts[len(start.parts) :])
    return None


class Snapshot(Recorder):
    """A `Recorder` that answers a build's questions about files from a git commit, in place of the disk.

    Its paths are the working tree's, so cache keys, links and absolute includes are as they are there.
    Programs and what is outside the repository are taken from the disk. What git ignores is taken from the
    same place in the working tree whose top is `checkout`, which by default is the repository's own.
    """

    def __init__(self, repository: git.Repository, commit: str, checkout: str | None = None) -> None:
        super().__init__()
        self.ignored_read: set[str] = set()
        """The ignored files that have been read."""
        self.has_ignored_files = checkout is not None
        """Whether the ignored files are known to be as they were at the commit."""
        self.unavailable: dict[str, str] = {}
        """Why git could not give each file or submodule that was asked for in vain, by its path."""
        self.top, self._checkout = repository.top, checkout or repository.top
        self._other_names: dict[str, str | None] = {}
        self._submodules: list[git.Repository] = []
        self._entries: dict[str, _Entry | None] = {repository.top: _Entry(FOLDER, repository, commit)}
        self._trees: dict[str, dict[str, tuple[int, str]]] = {}
        self._ignored: dict[str, set[str]] = {}

    def close(self) -> None:
        """Ends the git processes of the submodules that it has opened."""
        for submodule in self._submodules:
            submodule.close()

    def files(self, root: Path) -> Files:
        """Returns a `Files` through which a build reads the project at `root` from this snapshot."""
        files = Files(root)
        files.recorder, files.on_disk = self, False
        return files

    def is_committed(self, path: str) -> bool:
        """Returns whether the commit has a file or folder at `path`, after following symbolic links."""
        return bool((found := self._follow(path)[1]) and found.stored)

    def has_other(self, path: str) -> bool:
        """Returns whether the commit has a file at `path`, with other bytes than the one on the disk."""
        real, found = self._follow(path)
        if not (found and found.repository and found.kind == FILE):
            return False
        if found.repository.query("hash-object", "--no-filters", "--", path) == found.stored:
            return False
        try:  # They may still be equal after a filter, such as Git LFS.
            current = Path(path).read_bytes()
            return found.repository.checked_out(found.stored, real, current) != current
        except OSError:
            return True

    def read(self, path: str) -> tuple[bytes, str] | None:
        """Returns the bytes and the digest of the file at `path` at the commit, or None if there is no file.

        Raises OSError if git cannot give it, as in a submodule that has not been fetched.
        """
        real, found = self._follow(path)
        if found and found.lost_submodule:
            raise OSError(0, self._note_lost(found))
        if not found or found.kind != FILE:
            return None
        if not found.repository:
            self.ignored_read.update([real] if found.is_ignored else [])
            return super().read(self._on_disk(real))
        current = None
        with contextlib.suppress(OSError):
            if os.path.isfile(real) and os.path.getsize(real) <= limits.MODULE_BYTES:
                current = Path(real).read_bytes()
        try:
            data = found.repository.checked_out(found.stored, real, current)
        except OSError as error:
            self.unavailable[real] = str(error.strerror)
            raise
        return data, digest(data)

    def _note_lost(self, entry: _Entry) -> str:
        """Adds the submodule that an entry is in to `unavailable`, and returns the reason."""
        name = Path(entry.lost_submodule).relative_to(self.top).as_posix()
        reason = f"the revision's commit of the submodule {name} is not at hand; fetch it"
        return self.unavailable.setdefault(entry.lost_submodule, reason)

    def _on_disk(self, path: str) -> str:
        """Returns where the disk has a file or folder that is not committed."""
        is_inside = self._checkout != self.top and Path(path).is_relative_to(self.top)
        return str(self._checkout / Path(path).relative_to(self.top)) if is_inside else path

    def listing(self, path: str) -> Listing:
        """Returns the name and kind of each entry that the commit has in a folder, but for hidden ones."""
        real, found = self._follow(path)
        if not found or found.kind != FOLDER:
            return ()
        if found.lost_submodule:
            self._note_lost(found)
        committed = self._tree(real, found)
        names = sorted({*committed, *_names_on_disk(self._on_disk(real))})
        entries = ((name, self._entry(real, name)) for name in names if name[0] != ".")
        return tuple(
            (name, entry.kind)
            for name, entry in entries
            if entry and (name in committed or not entry.stored)  # Or it is another name's letter case.
        )

    def file_type(self, path: str) -> str:
        """Returns FOLDER if the commit has a folder at `path`. Otherwise the disk says PROGRAM, FILE or "".

        A folder that only the disk has counts as absent. Files are judged by the disk, since programs are
        found this way.
        """
        if (found := self._follow(path)[1]) and found.kind == FOLDER:
            return FOLDER
        return "" if (on_disk := super().file_type(path)) == FOLDER else on_disk

    def input_type(self, path: str) -> str:
        """Like `file_type`, but the commit says whether there is a file, and the disk only which kind."""
        if (found := self._follow(path)[1]) and found.kind == FILE:
            return self.file_type(path) or FILE
        return found.kind if found else ""

    def real_path(self, path: str) -> str:
        """Returns the absolute `path` with the commit's symbolic links resolved."""
        return self._follow(path)[0]

    def _follow(self, path: str) -> tuple[str, _Entry | None]:
        """Resolves the commit's symbolic links in an absolute path, and returns the real path and its entry.

        The entry is None if nothing is there.
        """
        here, ahead, links = "", list(reversed(Path(path).parts)), 0
        while ahead:
            name = ahead.pop()
            if os.path.isabs(name):
                here = name
                self._entries.setdefault(here, _Entry(FOLDER))
            elif name == os.pardir:
                here = os.path.dirname(here)
            elif (found := self._entry(here, name)) and found.kind == LINK and links < _MOST_LINKS:
                links += 1
                ahead += reversed(Path(self._target(os.path.join(here, name), found)).parts)
            elif found and (found.kind == FOLDER or not ahead):
                here = os.path.join(here, name)
            else:
                folder = self._entries[here]
                unknown = folder if folder and folder.lost_submodule else None
                end = os.path.normpath(os.path.join(here, name, *reversed(ahead)))
                return end, unknown and _Entry("", lost_submodule=unknown.lost_submodule)
            if (entry := self._entries[here]) and entry.kind == FOLDER and (other := self._other_name(here)):
                ahead += reversed(Path(other).parts)
        return here, self._entries[here]

    def _other_name(self, folder: str) -> str | None:
        """Returns git's path for a folder that is in the repository although its path starts otherwise.

        It may be in another letter case, or on Windows have a short name, a junction or a `subst` drive.
        """
        if folder not in self._other_names:
            is_plain = os.path.join(folder, "").startswith(os.path.join(self.top, ""))
            self._other_names[folder] = None if is_plain else _path_within(self.top, folder)
        return self._other_names[folder]

    def _target(self, path: str, link: _Entry) -> str:
        """Returns the path that the symbolic link at `path` points to, from git or else from the disk."""
        if link.repository:
            return os.fsdecode(link.repository.read_object(link.stored))
        return os.readlink(self._on_disk(path))

    def _tree(self, path: str, folder: _Entry) -> dict[str, tuple[int, str]]:
        """Returns the file mode and hash of each committed entry of a folder, by name.

        It is empty for a folder that the commit lacks. Raises ConfigError if git cannot list the folder.
        """
        if path not in self._trees:
            try:
                repository, stored = folder.repository, folder.stored
                found = repository.list_tree(stored) if repository and stored else ()
                self._trees[path] = {name: (mode, stored) for name, mode, stored in found}
            except OSError as error:
                raise ConfigError(f"cannot list {path}: {error.strerror}") from None
        return self._trees[path]

    def _entry(self, folder: str, name: str) -> _Entry | None:
        """Returns the snapshot's entry for `name` in `folder`, or None, and remembers the answer.

        `folder` must have no links in its path, and must have been looked up before.
        """
        if (path := os.path.join(folder, name)) not in self._entries:
            self._entries[path] = self._find_entry(folder, name)
        return self._entries[path]

    def _find_entry(self, folder: str, name: str) -> _Entry | None:
        """Works out the entry for `name` in `folder`: from the commit, or from the disk if git ignores it.

        An untracked file gives None. Outside the repository, and in an ignored folder, everything is from the
        disk.
        """
        path, above = os.path.join(folder, name), self._entries[folder]
        assert above
        if not (repository := above.repository):
            kind = _kind_on_disk(self._on_disk(path))
            return _Entry(kind, None, "", above.is_ignored, above.lost_submodule) if kind else None
        tree = self._tree(folder, above)
        if name not in tree and repository.ignores_case:
            name = next((other for other in tree if other.lower() == name.lower()), name)
        if name in tree:
            mode, stored = tree[name]
            if mode == _SUBMODULE:
                return self._submodule(repository, path, stored)
            return _Entry(_KINDS[stat.S_IFMT(mode)], repository, stored)
        # Where the working tree has made a link of a folder, what is behind it is no part of that folder.
        on_disk = self._on_disk(folder)
        kind = _kind_on_disk(os.path.join(on_disk, name))
        if not kind or Path(os.path.realpath(on_disk)) != Path(on_disk):
            return None
        if folder not in self._ignored:
            self._ignored[folder] = git.ignored(on_disk, set(_names_on_disk(on_disk)) - tree.keys())
        ignored = self._ignored[folder]
        if name in ignored or (repository.ignores_case and name.lower() in map(str.lower, ignored)):
            return _Entry(kind, is_ignored=True)
        return _Entry(FOLDER, repository) if kind == FOLDER else None

    def _submodule(self, outer: git.Repository, path: str, commit: str) -> _Entry:
        """Returns the entry for the submodule at `path`, whose files are those of its `commit`.

        If that commit has not been fetched, the entry says so.
        """
        if os.path.exists(os.path.join(path, ".git")):
            self._submodules.append(inner := open_repository(path))
            if inner.find_commit(commit):
                return _Entry(FOLDER, inner, commit)
        elif outer.query("rev-parse", f":{Path(path).relative_to(outer.top).as_posix()}") == commit:
            return _Entry(FOLDER)  # It is not checked out, and has not changed.
        return _Entry(FOLDER, lost_submodule=path)
