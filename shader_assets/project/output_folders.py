"""Finds where a project's modules really land, if the output folder has links in it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from shader_assets.errors import ConfigError
from shader_assets.project.model import ShaderSet
from shader_assets.spirv.target import TARGETS
from shader_assets.tracking.recorder import Recorder


def of_sets(out: Path, sets: Iterable[str], recorder: Recorder) -> dict[tuple[str, str], str]:
    """Returns the real path of the folder for each target and set's name in the output folder `out`."""

    def below(folder: str, name: str) -> str:
        """Returns the real path of a name in a real folder."""
        # Few are links, and a new link shows in the outputs behind it, so the others need not be recorded.
        return recorder.real_path(path) if os.path.islink(path := os.path.join(folder, name)) else path

    targets = {target: below(recorder.real_path(str(out)), target) for target in TARGETS}
    return {(target, name): below(folder, name) for name in sets for target, folder in targets.items()}


def refuse_shared(sets: Sequence[ShaderSet], folders: Mapping[tuple[str, str], str]) -> None:
    """Raises ConfigError if links give two targets or sets one folder. `folders` is from `of_sets`."""
    users: dict[str, str] = {}
    for target, name in ((target, found.name) for found in sets for target in found.targets):
        folder, own = folders[target, name], f"{target}/{name}"
        if (other := users.setdefault(folder, own)) != own:
            raise ConfigError(f"a link leads the outputs of both {other} and {own} to {folder}; delete it")
