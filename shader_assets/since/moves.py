"""Follows a project that has moved to another folder, and shaders that have been renamed, as git does."""

import os
from collections import Counter
from functools import cached_property
from pathlib import Path

from shader_assets.base.git import Repository
from shader_assets.base.paths import relative
from shader_assets.project import discovery
from shader_assets.project.model import CONFIG


class Moves:
    """What git takes to have been renamed or deleted between a commit and the working tree.

    All paths are absolute, and have no links. Git is asked only when an answer is needed, since it has to
    compare the whole repository.
    """

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit

    @cached_property
    def new_paths(self) -> dict[str, str | None]:
        """The present path of each of the commit's files that has left its place. None if it is deleted."""
        return self._repository.moved_since(self._commit)

    def old_folder(self, folder: str) -> str | None:
        """Returns where the project in `folder` stood at the commit, or None if git knows of no such move.

        That is where its shaders.toml came from, or else most of its files.
        """
        votes = Counter[str]()
        for old, new in self.new_paths.items():
            if new and Path(new).is_relative_to(folder) and not Path(old).is_relative_to(folder):
                inner = Path(new).relative_to(folder)
                if str(inner).lower() == CONFIG:
                    return os.path.dirname(old)
                if Path(old).parts[-len(inner.parts) :] == inner.parts and _is_of_a_project(old):
                    votes[str(Path(old).parents[len(inner.parts) - 1])] += 1
        return votes.most_common(1)[0][0] if votes else None

    def deleted_sources(self) -> list[str]:
        """Returns the deleted shaders and shaders.toml files, by their paths from the repository's top."""
        deleted = (old for old, new in self.new_paths.items() if not new and _is_of_a_project(old))
        return [relative(path, self._repository.top) for path in deleted]


def _is_of_a_project(path: str) -> bool:
    """Returns whether a file is named like a shader, or is a project's settings."""
    return Path(path).name.lower() == CONFIG or discovery.extension(path) in discovery.SOURCE_EXTENSIONS
