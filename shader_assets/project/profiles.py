"""Chooses the profile that a build asks for, checks the others, and says where each one's outputs go."""

import contextlib
import os
from pathlib import Path
from typing import NoReturn

from msgspec import structs

from shader_assets.base import suggestions
from shader_assets.errors import ConfigError, printable
from shader_assets.project.forms import Table
from shader_assets.project.model import CONFIG
from shader_assets.project.tables import ProfileTable, TopTable
from shader_assets.tracking.recorder import Recorder

OF_DEV = "SHADER_ASSETS_DEV_PROFILE"
"""The environment variable by which `dev --profile` reaches Dagster's processes."""


class _NamesFile(Exception):
    """Ends the check of a setting whose value is in another file."""


def _leave_unread(_path: str) -> NoReturn:
    """Stands in for reading a file that a setting names."""
    raise _NamesFile


def _check(table: Table) -> None:
    """Reads each setting of a table by itself. Raises ConfigError for a wrong one."""
    for name, node in table.nodes.items():
        with contextlib.suppress(_NamesFile):
            table.settings[name].read(node)


def choose(top: TopTable, wanted: str | None, for_dagster: bool) -> str:
    """Returns the profile `wanted` as shaders.toml spells it, or "" for a build without a profile.

    With `for_dagster`, None means the one that `[dagster]` names. Raises ConfigError if there is no such
    profile, or if any profile has a wrong setting. The files that settings name are not opened here, since
    one that only a release needs may not exist yet.
    """
    for profile in top.profiles.values():
        _check(unread := ProfileTable(structs.replace(profile.node, read_file=_leave_unread)))
        for rule in unread.rules:
            _check(rule)
    spelled = {"": ""} | {name.lower(): name for name in top.profiles}

    def unknown(name: str) -> str:
        """Returns the error for a name that no profile has."""
        advice = suggestions.did_you_mean(name, top.profiles)
        known = ", ".join(top.profiles) or "no [profiles.NAME] table"
        return f"there is no profile {printable(name)}{advice}; {CONFIG} has {known}"

    if "dagster" in top.nodes and (node := top.nodes["dagster"].table().get("profile")):
        if node.text().lower() not in spelled:
            node.refuse(unknown(node.text()))
        wanted = node.text() if for_dagster and wanted is None else wanted
    if (found := spelled.get((wanted or "").strip().lower())) is not None:
        return found
    if not top.profiles:
        raise ConfigError(unknown(wanted or ""))
    raise ConfigError([structs.replace(top.nodes["profiles"].diagnostic(""), text=unknown(wanted or ""))])


def output_folders(top: TopTable, root: Path, plain: Path, recorder: Recorder) -> dict[str, Path]:
    """Returns the output folder of each profile by its name. `plain` is that of a build without one.

    Raises ConfigError if one is the project's folder, `root`.
    """
    found, stem = {}, os.path.normpath(plain) if plain.name == ".." else plain
    for name, profile in top.profiles.items():
        found[name] = root / os.path.expanduser(profile.out) if profile.out else Path(f"{stem}-{name}")
        if recorder.real_path(str(found[name])) == recorder.real_path(str(root)):
            profile.nodes.get("out", profile.node).refuse(
                "the output folder cannot be the project's own folder"
            )
    return found
