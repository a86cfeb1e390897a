"""The patterns of `copy_to`, `header_to` and `header_variable`, which are filled in for each module."""

import posixpath
import re
from collections.abc import Mapping

from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES

FIELDS = ("target", "set", "dir", "name", "stem", "stage", "entry", "variant")
"""What a pattern may hold in braces."""
_FIELD = re.compile(r"([._-]?)\{(\w*)\}")


def _field_problem(pattern: str) -> str | None:
    """Returns what is wrong with a pattern's braces, such as an unknown field, or None."""
    unknown = [name for _, name in _FIELD.findall(pattern) if name.lower() not in FIELDS]
    if unknown or re.search(r"[{}]", _FIELD.sub("", pattern)):
        return f"braces may hold only one of {', '.join(FIELDS)}"
    return None


def problem(pattern: str) -> str | None:
    """Returns what is wrong with the pattern for a path, or None if it is valid."""
    if posixpath.basename(pattern) in ("", ".", ".."):
        return f'it names a file and not a folder, as "{pattern.rstrip("/")}/{{name}}.spv" does'
    return _field_problem(pattern)


def variable_problem(pattern: str) -> str | None:
    """Returns what is wrong with the pattern for a C variable's name, or None if it is valid."""
    is_identifier = re.fullmatch(r"(?!\d)[\w{}]+", pattern, re.ASCII)
    return _field_problem(pattern) or (
        None if is_identifier else "it must give an identifier: letters, digits and _, and no digit first"
    )


def fields(module: ModuleName, stage: str | None, set_name: str, target: str) -> dict[str, str]:
    """Returns the value of each of `FIELDS` for a module. One that the module lacks is empty."""
    folder, name = posixpath.split(module.source_name)
    stem = re.sub(r"\.(glsl|hlsl|slang)$", "", name, flags=re.IGNORECASE)
    extension = stage and STAGES[stage].extension
    values = (target, set_name, folder or ".", name, stem, extension, module.entry, module.variant)
    return {field: value or "" for field, value in zip(FIELDS, values, strict=True)}


def filled(pattern: str, values: Mapping[str, str]) -> str:
    """Returns a pattern with its fields filled in. An empty one removes one `.`, `_` or `-` before it."""
    return _FIELD.sub(lambda m: f"{m[1]}{values[m[2].lower()]}" if values[m[2].lower()] else "", pattern)


def path(pattern: str, module: ModuleName, stage: str | None, set_name: str, target: str) -> str:
    """Returns the path that a pattern gives a module, from the project's folder.

    `{dir}/{stem}.spv` gives `fx/a.frag.spv` for `fx/a.frag.hlsl`.
    """
    text = filled(pattern, fields(module, stage, set_name, target))
    return posixpath.normpath(text if pattern.startswith("/") else text.lstrip("/"))
