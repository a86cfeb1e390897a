"""Finds the repository and the commit that `--since` means, and words git's failures for the user."""

from shader_assets import limits
from shader_assets.base.git import GitError, Repository
from shader_assets.errors import ConfigError, ToolchainError, printable


def open_repository(folder: str, option: str = "--since") -> Repository:
    """Returns the git repository that contains `folder`, which the command's `option` needs.

    Raises ConfigError if there is none, and ToolchainError if git is not installed.
    """
    try:
        return Repository(folder, limits.MODULE_BYTES)
    except FileNotFoundError:
        raise ToolchainError("--since needs git, and there is none on PATH") from None
    except GitError as error:
        why = printable(error.strerror or "")
        raise ConfigError(f"{option} needs a git repository, and in {folder} git says: {why}") from None


def resolve(repository: Repository, revision: str) -> str:
    """Returns the hash of the commit that `revision` names in git's notation, or raises ConfigError.

    `A...B` names the merge base of A and B, and a missing end is HEAD.
    """
    if "..." not in revision or (":" in revision and repository.find_commit(revision)):
        commit, problem = repository.find_commit(revision), f"git knows no commit {printable(revision)!r}"
    else:
        ends = [name or "HEAD" for name in revision.split("...", 1)]
        commit = repository.query("merge-base", *(resolve(repository, end) for end in ends))
        problem = f"{printable(' and '.join(ends))} have no commit in common"
    if commit:
        return commit
    if repository.query("rev-parse", "--is-shallow-repository") == "true":
        problem += "; this clone is shallow, so fetch more, as with `git fetch --unshallow`"
    raise ConfigError(problem)
