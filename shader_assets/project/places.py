"""Words the error for an unknown or misplaced setting, from the tables that may hold each one."""

from collections.abc import Collection, Iterator
from typing import Any

from shader_assets.base import suggestions
from shader_assets.project.forms import Declared, Form, Setting
from shader_assets.project.tables import ProfileTable, RuleTable, SetTable, TopTable

LEVELS = {
    "at the top of shaders.toml (before any [table])": TopTable.settings,
    "in [sets.NAME]": SetTable.settings,
    "in [[rules]]": RuleTable.settings,
    "in [profiles.NAME]": ProfileTable.settings,
}
"""The settings of the tables that give a project its structure, by the words for their place."""


def _keys(part: Any) -> Declared:
    """Returns the settings inside a `Setting`, a `Form` or a shape.

    There are none unless it is one table with fixed keys. The items of a list do not count.
    """
    if isinstance(part, Setting):
        return _keys(part.form)
    if isinstance(part, Form):
        return _keys(part.shape() if callable(part.shape) else part.shape)
    options = part.get("anyOf", ())
    if any(isinstance(option, dict) and "items" in option for option in options):
        return {}
    settings: Declared = part.get("properties") or next(filter(None, map(_keys, options)), {})
    return settings


def inner_tables(settings: Declared = TopTable.settings, prefix: str = "") -> Iterator[tuple[str, Declared]]:
    """Yields each table within `settings`, at any depth, as its name (`hlsl.shifts`) and its own settings."""
    for name, setting in settings.items():
        if inner := _keys(setting):
            yield prefix + name, inner
            yield from inner_tables(inner, f"{prefix}{name}.")


def unknown_setting(key: str, allowed: Collection[str]) -> str:
    """Returns the error for a key that is not among those `allowed` in its table.

    If it is a setting of other tables, or very like one, the error says where it goes.
    """
    tables = LEVELS | {f"in [{name}]": settings for name, settings in inner_tables()}
    elsewhere = [name for settings in tables.values() for name in settings]
    meant = suggestions.nearest(key, [*allowed, *elsewhere], likeness=0.8)
    if not meant or meant[0] in allowed:
        advice = suggestions.hint(key, allowed, "docs/reference/settings.md lists the settings")
    else:
        homes = [place for place, settings in tables.items() if meant[0] in settings]
        near = suggestions.did_you_mean(key, allowed, likeness=0.7)
        advice = f"{near}; `{meant[0]}` goes {suggestions.alternatives(homes)}"
    return f"no such setting here{advice}"
