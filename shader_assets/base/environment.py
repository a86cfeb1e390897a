"""Lets a process that lives long follow the environment variables of those that it works for."""

import os
from collections.abc import Mapping

Changes = dict[str, str | None]
"""The new value of each variable that differs, or None for one that is not set any more."""


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    """Returns what turns the environment `old` into `new`."""
    return {name: new.get(name) for name, _ in old.items() ^ new.items()}


def apply(changed: Changes) -> None:
    """Makes these changes to this process's environment."""
    for name, value in changed.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
