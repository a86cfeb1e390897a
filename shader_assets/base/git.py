"""Runs git, to read a repository. Nothing here changes one, and no other module starts git."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

# A git hook has these set, and they would apply in every folder and submodule.
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_LFS_POINTER = re.compile(rb"version \S+/spec/v1\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")


class GitError(OSError):
    """Git failed, or cannot give a file. `strerror` says why, in one line."""


def _environment() -> dict[str, str]:
    """Returns the environment variables for git, under which it finds the repository by the folder alone.

    Git then never prompts, and takes no optional lock: it may run after every edit, while the user commits.
    """
    kept = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    return kept | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "0"}


def run(
    folder: str | Path, *arguments: str, stdin: bytes = b"", check: bool = True, timeout: float | None = None
) -> bytes:
    """Runs a git command in `folder`, and returns its standard output.

    Raises GitError if the exit status is not 0, unless `check` is false. Raises FileNotFoundError if git is
    not installed, and subprocess.TimeoutExpired after `timeout` seconds.
    """
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, env=_environment(), timeout=timeout)
    if check and done.returncode:
        raise GitError(0, os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: "))
    return done.stdout


def ignored(folder: str, names: Iterable[str]) -> set[str]:
    """Returns those of the named entries of `folder` that git ignores and does not track."""
    paths = b"".join(b"./" + os.fsencode(name) + b"\0" for name in names)
    found = paths and run(folder, "check-ignore", "--stdin", "-z", stdin=paths, check=False)
    return {os.fsdecode(path[2:]) for path in found.split(b"\0") if path}


class Repository:
    """The git repository whose working tree contains `folder`, for reading its commits and their files.

    It refuses to read an object of more than `max_bytes`. Close it after use, since it keeps a git process.
    Raises GitError if git fails, as when the folder is in no repository, and FileNotFoundError if git is not
    installed.
    """

    def __init__(self, folder: str, max_bytes: int) -> None:
        top = os.fsdecode(run(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")
        self.top, self._max_bytes = os.path.realpath(top), max_bytes
        self._reader: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        """Ends the git process that reads objects. A later read starts another."""
        if self._reader:
            with contextlib.suppress(OSError), self._reader:
                self._reader.kill()
            self._reader = None

    def query(self, *arguments: str) -> str:
        """Returns what a git command prints, without the last line break, or "" if the command fails."""
        try:
            return os.fsdecode(run(self.top, *arguments)).removesuffix("\n")
        except GitError:
            return ""

    def find_commit(self, name: str) -> str:
        """Returns the hash of the commit that a name such as `main` or `HEAD~2` means, or "" if none."""
        for peel in ("", "^{commit}"):  # In two steps, since `:/text` would take the suffix for text.
            if name.startswith(("-", "^")) or not (name := self.query("rev-parse", "--verify", name + peel)):
                return ""
        return name

    def moved_since(self, commit: str) -> dict[str, str | None]:
        """Returns where each file of a commit that has left its place is now, or None if it is deleted.

        Paths are absolute. Git follows a file only to one that it tracks, and that is at least half the same.
        """
        listed = run(
            self.top, "diff-index", "-z", "--name-status", "-M", "-l0", "--diff-filter=DR", commit, "--"
        )
        changes = re.findall(rb"D\0([^\0]+)\0|R\d+\0([^\0]+)\0([^\0]+)\0", listed)
        return {self._whole(gone or old): self._whole(new) if new else None for gone, old, new in changes}

    def not_checked_out(self) -> set[str]:
        """Returns the absolute paths of the tracked files that a sparse checkout leaves out."""
        entries = run(self.top, "ls-files", "-t", "-z").split(b"\0")
        skipped = (self._whole(entry[2:]) for entry in entries if entry.startswith(b"S "))
        return {path for path in skipped if not os.path.lexists(path)}

    def _whole(self, path: bytes) -> str:
        """Returns the absolute path for one that git has printed."""
        return os.path.normpath(os.path.join(self.top, os.fsdecode(path)))

    @cached_property
    def ignores_case(self) -> bool:
        """Whether git takes file names that differ only in letter case for the same file."""
        return self.query("config", "--bool", "core.ignorecase") == "true"

    def read_object(self, name: str) -> bytes:
        """Returns the bytes of a blob or tree as git stores them, with no checkout filter applied.

        Raises GitError if the object is missing or too large.
        """
        if not self._reader:
            self._reader = subprocess.Popen(
                ["git", "-C", self.top, "cat-file", "--batch"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_environment(),
            )
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        header = self._reader.stdout.readline().split()
        size = int(header[2]) if len(header) == 3 else -1
        if size > self._max_bytes:
            self.close()
            raise GitError(0, f"it is larger than the limit of {self._max_bytes >> 20} MiB")
        if size < 0 or len(data := self._reader.stdout.read(size + 1)) <= size:
            self.close()
            raise GitError(0, f"git lacks the object {name}")
        return data[:-1]

    def list_tree(self, tree_hash: str) -> Iterator[tuple[str, int, str]]:
        """Yields the name, file mode and hash of each entry of a git tree, or of a commit's top folder."""
        entry = rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree_hash) // 2)
        for mode, name, entry_hash in re.findall(entry, self.read_object(f"{tree_hash}^{{tree}}")):
            yield os.fsdecode(name), int(mode, 8), entry_hash.hex()

    def checked_out(self, blob: str, path: str, current: bytes | None) -> bytes:
        """Returns the bytes that a checkout would write to `path` for the blob with this hash.

        That is after line endings, filters and Git LFS. `current` is the working tree's file, if there is
        one: where the blob has the same content, that saves starting a process. Raises OSError.
        """
        data = self.read_object(blob)
        if pointer := _LFS_POINTER.fullmatch(data):
            return self._lfs_file(pointer[1].decode(), current)
        if current is not None and (
            data == current or (b"\0" not in data and data == current.replace(b"\r\n", b"\n"))
        ):
            return current
        inner = Path(path).relative_to(self.top).as_posix()
        return run(self.top, "cat-file", "--filters", f"--path={inner}", blob)

    def _lfs_file(self, sha256: str, current: bytes | None) -> bytes:
        """Returns the Git LFS file with this hash: `current` if that matches, or else the local store's copy.

        Git LFS's own filter would download the file, and write to the repository.
        """
        if current is not None and hashlib.sha256(current).hexdigest() == sha256:
            return current
        store = Path(self.top, self.query("rev-parse", "--git-common-dir"), "lfs", "objects")
        try:
            return (store / sha256[:2] / sha256[2:4] / sha256).read_bytes()
        except FileNotFoundError:
            raise GitError(0, "Git LFS has not fetched it; run `git lfs fetch` for that revision") from None
