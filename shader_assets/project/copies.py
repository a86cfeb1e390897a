"""The `copy_to` setting: a pattern for the path at which a further copy of each module is published."""

import posixpath
import re

from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES

FIELDS = ("target", "set", "dir", "name", "stem", "stage", "entry", "variant")
"""What a pattern may hold in braces."""
_FIELD = re.compile(r"([._-]?)\{(\w*)\}")


def problem(pattern: str) -> str | None:
    """Returns what is wrong with a `copy_to` pattern, such as an unknown field, or None if it is valid."""
    unknown = [name for _, name in _FIELD.findall(pattern) if name.lower() not in FIELDS]
    if unknown or re.search(r"[{}]", _FIELD.sub("", pattern)):
        return f"braces may hold only one of {', '.join(FIELDS)}"
    if posixpath.basename(pattern) in ("", ".", ".."):
        return f'it names a file and not a folder, as "{pattern.rstrip("/")}/{{name}}.spv" does'
    return None


def path(pattern: str, module: ModuleName, stage: str | None, set_name: str, target: str) -> str:
    """Returns the path of a module's copy, from the project's folder: `pattern` with its fields filled in.

    `{dir}/{stem}.spv` gives `fx/a.frag.spv` for `fx/a.frag.hlsl`. An empty field, such as the `{variant}` of
    a shader that has none, also removes one `.`, `_` or `-` before it.
    """
    folder, name = posixpath.split(module.source)
    stem = re.sub(r"\.(glsl|hlsl|slang)$", "", name, flags=re.IGNORECASE)
    extension = stage and STAGES[stage].extension
    values = (target, set_name, folder or ".", name, stem, extension, module.entry, module.variant)
    fields = dict(zip(FIELDS, values, strict=True))
    filled = _FIELD.sub(lambda m: f"{m[1]}{fields[m[2].lower()]}" if fields[m[2].lower()] else "", pattern)
    return posixpath.normpath(filled if pattern.startswith("/") else filled.lstrip("/"))
