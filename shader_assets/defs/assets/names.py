"""Turns the names of assets, groups and jobs into the keys and spellings that Dagster accepts.

An asset key is the path, a list of strings, under which Dagster stores an asset's history.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

import dagster as dg

from shader_assets.defs.assets.graph import REPORT, Check, Graph
from shader_assets.defs.translator import ShaderAsset, ShaderTranslator
from shader_assets.errors import ConfigError

# An underscore is escaped only where it could be taken for an escape, which keeps the mapping one to one.
_REFUSED = re.compile(r"[^A-Za-z0-9_.-]|_(?=u[0-9A-F]{4})")


def escape(part: str) -> str:
    """Returns one part of a path as a part of an asset key: `a b.frag` gives `a_u0020_b.frag`.

    The empty part, at the start of an absolute path, gives `_u0000_`.
    """
    return _REFUSED.sub(lambda match: f"_u{ord(match[0]):04X}_", part or "\0")


def identifier(text: str) -> str:
    """Returns `text` with an underscore for each character that is no ASCII letter or digit."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def _group_part(name: str) -> str:
    """Returns a folder's name as a level of a group, for which Dagster takes only an ASCII identifier.

    A character beyond ASCII is written as in an asset key: `ü-1` gives `_u00FC__1`.
    """
    return identifier(re.sub(r"[^\0-\x7f]", lambda match: escape(match[0]), name))


class Names:
    """Maps a project's asset names to Dagster's keys and back, by the user's prefix and translator."""

    def __init__(self, prefix: str | None, graph: Graph, translator: ShaderTranslator) -> None:
        """Raises ConfigError if the prefix has an empty part, or the translator gives two assets one key."""
        self._prefix, self.translator = prefix.split("/") if prefix else [], translator
        if not all(self._prefix):
            raise ConfigError(f"the prefix {prefix!r} has an empty part")
        self.assets = {asset.name: asset for asset in self._assets(graph)}
        self.keys = {name: translator.get_asset_key(asset) for name, asset in self.assets.items()}
        self._names: dict[dg.AssetKey, str] = {}
        for name, key in self.keys.items():
            if (other := self._names.setdefault(key, name)) != name:
                raise ConfigError(f"the translator gives {other} and {name} one key, {key.to_user_string()}")
        self.project = self.keys[REPORT].to_user_string()
        """The report's key as text, which tells this project from others in the same Dagster deployment."""

    def _assets(self, graph: Graph) -> Iterator[ShaderAsset]:
        """Yields each source and built asset as the translator sees it, with its default key and group."""
        for name, source in graph.sources.items():
            path = None if graph.project.dagster.assets == "set" else source.files[0]
            group = self._group(source.set or "includes", path)
            yield ShaderAsset(name, "source", source.set, path, self._default_key(name), group)
        for name, asset in graph.assets.items():
            group = self._group(asset.set or REPORT, asset.shader)
            yield ShaderAsset(
                name, asset.kind.name, asset.set or None, asset.shader, self._default_key(name), group
            )

    def _default_key(self, name: str) -> dg.AssetKey:
        """Returns an asset's key before translation: the prefix and the name, split at `/` and escaped."""
        return dg.AssetKey([escape(part) for part in (*self._prefix, *name.split("/"))])

    def key(self, name: str) -> dg.AssetKey:
        """Returns the Dagster key of the asset with this name."""
        return self.keys[name]

    def from_keys(self, keys: Iterable[dg.AssetKey]) -> Iterator[str]:
        """Yields the asset name for each of `keys` that belongs to this project, and skips the others."""
        return (self._names[key] for key in keys if key in self._names)

    def check_key(self, check: Check) -> dg.AssetCheckKey:
        """Returns the key by which Dagster knows a check: its asset's key, and its name."""
        return dg.AssetCheckKey(self.key(check.asset), check.dagster_name)

    def prefixed(self, name: str) -> str:
        """Returns the Dagster name of a job, op, schedule or sensor: prefix and `name`, as an identifier.

        With the prefix `game`, `build_shaders` gives `game_build_shaders`.
        """
        return identifier("_".join([*self._prefix, name]))

    def _group(self, top: str, path: str | None) -> str:
        """Returns the UI group of an asset: the prefix, `top`, and the folders of its source `path`.

        A first folder that is named like `top` adds no level: `scene` and `scene/sky/a.frag` give
        `scene/sky`.
        """
        folders = [part for part in posixpath.dirname(path or "").split("/") if part.strip(".")]
        if folders and top in (folders[0], f"{folders[0]}s"):
            del folders[0]
        return "/".join(map(_group_part, [*self._prefix, top, *folders]))
