"""Follows a project that has moved to another folder, and shaders that have been renamed, as git does."""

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

    def old_folder(self, folder: str, stayed: int) -> str | None:
        """Returns where the project in `folder` stood at the commit, or None if git knows of no such move.

        That is where its shaders.toml came from, or else most of its shaders. `stayed` is the number of those
        that the commit has in their present place.
        """
        votes = Counter[str]()
        for old, new in self.new_paths.items():
            if new and Path(new).is_relative_to(folder) and _is_of_a_project(old):
                inner = Path(new).relative_to(folder).parts
                if Path(old).parts[-len(inner) :] == inner:
                    old_folder = str(Path(old).parents[len(inner) - 1])
                    if inner[0].lower() == CONFIG:
                        return old_folder
                    votes[old_folder] += 1
        return next((old_folder for old_folder, moved in votes.most_common(1) if moved > stayed), None)

    def deleted_sources(self) -> list[str]:
        """Returns the deleted shaders and shaders.toml files, by their paths from the repository's top."""
        deleted = (old for old, new in self.new_paths.items() if not new and _is_of_a_project(old))
        return [relative(path, self._repository.top) for path in deleted]


def _is_of_a_project(path: str) -> bool:
    """Returns whether a file is named like a shader, or is a project's settings."""
    return Path(path).name.lower() == CONFIG or discovery.extension(path) in discovery.SOURCE_EXTENSIONS
