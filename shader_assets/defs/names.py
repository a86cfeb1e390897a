"""Keys and names in the spellings that Dagster accepts."""

import posixpath
import re

import dagster as dg

from shader_assets.defs.graph import Check
from shader_assets.errors import ConfigError

# An underscore is escaped only where it could be taken for an escape, which keeps the mapping one to one.
_REFUSED = re.compile(r"[^A-Za-z0-9_.-]|_(?=u[0-9A-F]{4})")


def escape(part: str) -> str:
    """`a b.frag` is `a_u0020_b.frag`. The empty part, at the start of an absolute path, is `_u0000_`."""
    return _REFUSED.sub(lambda match: f"_u{ord(match[0]):04X}_", part or "\0")


def identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class Names:
    def __init__(self, prefix: str | None) -> None:
        self._prefix = prefix.split("/") if prefix else []
        if not all(self._prefix):
            raise ConfigError(f"the prefix {prefix!r} has an empty part")
        self._keys: dict[str, dg.AssetKey] = {}

    def key(self, name: str) -> dg.AssetKey:
        if name not in self._keys:
            self._keys[name] = dg.AssetKey([escape(part) for part in (*self._prefix, *name.split("/"))])
        return self._keys[name]

    def check_key(self, check: Check) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.key(check.asset), check.dagster_name)

    def of(self, name: str) -> str:
        """For a job, an op, a schedule or a sensor."""
        return identifier("_".join([*self._prefix, name]))

    def group(self, top: str, path: str | None = None) -> str:
        """`top`, and below it the folder of `path`. A first folder of like name adds no level."""
        folders = [part for part in posixpath.dirname(path or "").split("/") if part.strip(".")]
        if folders and top in (folders[0], f"{folders[0]}s"):
            del folders[0]
        return "/".join(map(identifier, [*self._prefix, top, *folders]))
