"""Keys and names in the spellings that Dagster accepts."""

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
    """`a b.frag` is `a_u0020_b.frag`. The empty part, at the start of an absolute path, is `_u0000_`."""
    return _REFUSED.sub(lambda match: f"_u{ord(match[0]):04X}_", part or "\0")


def identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class Names:
    def __init__(self, prefix: str | None, graph: Graph, translator: ShaderTranslator) -> None:
        self._prefix, self.translator = prefix.split("/") if prefix else [], translator
        if not all(self._prefix):
            raise ConfigError(f"the prefix {prefix!r} has an empty part")
        self.assets = {each.name: each for each in self._assets(graph)}
        self.keys = {name: translator.get_asset_key(each) for name, each in self.assets.items()}
        self._names: dict[dg.AssetKey, str] = {}
        for name, key in self.keys.items():
            if (other := self._names.setdefault(key, name)) != name:
                raise ConfigError(f"the translator gives {other} and {name} one key, {key.to_user_string()}")
        self.project = self.keys[REPORT].to_user_string()
        """Tells the project from others on the instance."""

    def _assets(self, graph: Graph) -> Iterator[ShaderAsset]:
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
        return dg.AssetKey([escape(part) for part in (*self._prefix, *name.split("/"))])

    def key(self, name: str) -> dg.AssetKey:
        return self.keys[name]

    def of_keys(self, keys: Iterable[dg.AssetKey]) -> Iterator[str]:
        """The names of those that are ours."""
        return (self._names[key] for key in keys if key in self._names)

    def check_key(self, check: Check) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.key(check.asset), check.dagster_name)

    def of(self, name: str) -> str:
        """For a job, an op, a schedule or a sensor."""
        return identifier("_".join([*self._prefix, name]))

    def _group(self, top: str, path: str | None) -> str:
        """`top`, and below it the folder of `path`. A first folder of like name adds no level."""
        folders = [part for part in posixpath.dirname(path or "").split("/") if part.strip(".")]
        if folders and top in (folders[0], f"{folders[0]}s"):
            del folders[0]
        return "/".join(map(identifier, [*self._prefix, top, *folders]))
