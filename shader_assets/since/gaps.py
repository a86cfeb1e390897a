"""Finds what keeps the revision's build from being the one that the revision really had.

Each such gap makes the verdict `unknown`, since a break could hide in it.
"""

import os
import site
from collections.abc import Iterator
from pathlib import Path

from shader_assets.base import git
from shader_assets.base.paths import relative
from shader_assets.builder import Plan
from shader_assets.errors import printable
from shader_assets.since.model import Place, Problem
from shader_assets.since.side import Side
from shader_assets.since.snapshot import Snapshot

_IGNORED = (
    "git ignores this file, or may have then, so what it held at the revision is unknown; "
    "give --ignored-from a checkout of the revision that has it, or `.` if it has not changed"
)
_OTHER_TOOL = "the revision has another build of this tool; build each side, and use `diff OLD NEW`"
_SPARSE = "it is outside the sparse checkout; add its folder with `git sparse-checkout add`"


def of_revision(snapshot: Snapshot, then: Plan, old: Side) -> Iterator[Problem]:
    """Yields a problem for each file that the revision's build needed, and that git could not give it."""
    causes = dict(snapshot.unavailable)
    if not snapshot.has_ignored_files:
        causes |= dict.fromkeys(_ignored_files(snapshot, then, old), _IGNORED)
    programs = (program.path for program in then.project.programs.values() if os.path.isabs(program.path))
    causes |= {path: _OTHER_TOOL for path in programs if snapshot.has_other(path)}
    root = snapshot.real_path(str(then.project.root))
    for path, cause in sorted(causes.items()):
        yield Problem(Place("", "", printable(relative(path, root))), cause)


def outside_sparse_checkout(repository: git.Repository, files: dict[Place, str]) -> Iterator[Problem]:
    """Yields a problem for each shader that looks removed only because git has not checked it out.

    `files` has the absolute path of each shader that the working tree lacks.
    """
    skipped = repository.not_checked_out() if files else ()
    return (Problem(place, _SPARSE) for place, path in files.items() if path in skipped)


def _ignored_files(snapshot: Snapshot, then: Plan, old: Side) -> Iterator[str]:
    """Yields the files that git ignores, such as generated headers, on which the revision's build depended.

    Those are the ones that it read from the working tree, and those that a failed shader sought in vain.
    """
    outcomes, root = old.result.outcomes, then.project.root
    read = {path for outcome in outcomes for path in outcome.reads}
    read.update(then.reader.settings_files if then.reader else ())
    packages = [os.path.realpath(folder) for folder in site.getsitepackages()]
    for path in {snapshot.real_path(str(root / path)) for path in read} & snapshot.ignored_read:
        if not any(map(Path(path).is_relative_to, packages)):  # Installed packages are part of the machine.
            yield path
    failed = (outcome for outcome in outcomes if outcome.status == "failed")
    sought = {str(root / path) for outcome in failed for path, found in outcome.reads.items() if not found}
    inside = [path for path in map(snapshot.real_path, sought) if Path(path).is_relative_to(snapshot.top)]
    names = {relative(path, snapshot.top): Path(path) for path in inside}
    # Git can only be asked what it ignores today.
    unsure = {
        name
        for name, path in names.items()
        if any(snapshot.has_other(str(folder / ".gitignore")) for folder in path.parents)
    }
    for name in unsure | git.ignored(snapshot.top, names):
        # An ignored folder of includes is searched for every header, also for one that is found later.
        if not any(Path(path).name == Path(name).name and then.files.digest(path) for path in read):
            yield os.path.join(snapshot.top, name)
