"""Questions to git. None of them changes a repository."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from shader_assets import limits
from shader_assets.errors import ConfigError, ToolchainError, printable

# A hook has these, and they would hold in every folder and submodule.
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_LFS_POINTER = re.compile(rb"version \S+/spec/v1\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    return kept | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "0"}


def _run(folder: str, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    command = ["git", "-C", folder, *arguments]
    try:
        return subprocess.run(command, input=given, capture_output=True, env=_environment())
    except FileNotFoundError:
        raise ToolchainError("--since needs git, and there is none on PATH") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return printable(os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: "))


class Repository:
    """The one whose working tree holds `folder`. Close it after use."""

    def __init__(self, folder: str) -> None:
        if (done := _run(folder, "rev-parse", "--show-toplevel")).returncode:
            raise ConfigError(f"--since needs a git repository, and in {folder} git says: {_complaint(done)}")
        self.top = os.path.realpath(os.fsdecode(done.stdout).removesuffix("\n"))
        self._reader: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._reader:
            with contextlib.suppress(OSError), self._reader:
                self._reader.kill()
            self._reader = None

    def _answer(self, *arguments: str) -> str:
        """Empty if git has none."""
        done = _run(self.top, *arguments)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, revision: str) -> str:
        """The hash of what git's notation names. `A...` and `A...B` name a merge base."""
        if "..." not in revision or (self.find_commit(revision) and ":" in revision):
            return self.find_commit(revision) or self._refuse(f"git knows no commit {printable(revision)!r}")
        ends = [name or "HEAD" for name in revision.split("...", 1)]
        base = self.merge_base(*map(self.commit, ends))
        return base or self._refuse(f"{printable(' and '.join(ends))} have no commit in common")

    def find_commit(self, name: str) -> str:
        """Empty if there is none."""
        for peel in ("", "^{commit}"):  # In two steps, since `:/text` would take the suffix for text.
            if name.startswith(("-", "^")) or not (
                name := self._answer("rev-parse", "--verify", name + peel)
            ):
                return ""
        return name

    def merge_base(self, *commits: str) -> str:
        return self._answer("merge-base", *commits)

    def _refuse(self, problem: str) -> str:
        if self._answer("rev-parse", "--is-shallow-repository") == "true":
            problem += "; this clone is shallow, so fetch more, as with `git fetch --unshallow`"
        raise ConfigError(problem)

    @cached_property
    def ignores_case(self) -> bool:
        return self._answer("config", "--bool", "core.ignorecase") == "true"

    def ignored(self, folder: str, names: Iterable[str]) -> set[str]:
        """Those of these entries of a folder that are untracked and ignored."""
        if not (paths := b"".join(b"./" + os.fsencode(name) + b"\0" for name in names)):
            return set()
        found = _run(folder, "check-ignore", "--stdin", "-z", given=paths).stdout
        return {os.fsdecode(path[2:]) for path in found.split(b"\0") if path}

    def stored(self, name: str) -> bytes:
        """An object's bytes. Raises OSError."""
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
        if size > limits.MODULE_BYTES:
            self.close()
            raise OSError(0, f"it is larger than the limit of {limits.MODULE_BYTES >> 20} MiB")
        if size < 0 or len(data := self._reader.stdout.read(size + 1)) <= size:
            self.close()
            raise OSError(0, f"git lacks the object {name}")
        return data[:-1]

    def tree(self, name: str) -> Iterator[tuple[str, int, str]]:
        """The name, mode and hash of each entry of a tree, or of a commit's."""
        entry = rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(name) // 2)
        for mode, file, found in re.findall(entry, self.stored(f"{name}^{{tree}}")):
            yield os.fsdecode(file), int(mode, 8), found.hex()

    def checked_out(self, blob: str, path: str, current: bytes | None) -> bytes:
        """What a checkout would put at `path`, where `current` is now. Raises OSError."""
        data = self.stored(blob)
        if pointer := _LFS_POINTER.fullmatch(data):
            return self._large_file(pointer[1].decode(), current)
        if current is not None and (
            data == current or (b"\0" not in data and data == current.replace(b"\r\n", b"\n"))
        ):
            return current
        inner = Path(path).relative_to(self.top).as_posix()
        if (done := _run(self.top, "cat-file", "--filters", f"--path={inner}", blob)).returncode:
            raise OSError(0, _complaint(done))
        return done.stdout

    def _large_file(self, digest: str, current: bytes | None) -> bytes:
        """Git LFS's own filter would download it, and write to the repository."""
        if current is not None and hashlib.sha256(current).hexdigest() == digest:
            return current
        store = Path(self.top, self._answer("rev-parse", "--git-common-dir"), "lfs", "objects")
        try:
            return (store / digest[:2] / digest[2:4] / digest).read_bytes()
        except FileNotFoundError:
            raise OSError(0, "Git LFS has not fetched it; run `git lfs fetch` for that revision") from None
