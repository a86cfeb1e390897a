"""Layout changes since Dagster last recorded a manifest, which may be several builds ago."""

from collections.abc import Iterable, Iterator

import msgspec

from shader_assets.defs.graph import NOT_BUILT
from shader_assets.engine.cache import Cache, LostBlobError
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Record
from shader_assets.layout.diff import Diff, compare_layouts, worst
from shader_assets.steps.values import Interface, layout_loader, modules_of


class Layouts:
    """Keeps what each manifest version stood for in the cache."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self.load = cache, layout_loader(cache.load)

    def remember(self, version: str, manifests: Iterable[Record]) -> None:
        self._cache.put(f"layouts {version}", msgspec.msgpack.encode(_contracts(manifests)))

    def since(self, old: str | None, new: str, manifests: Iterable[Record]) -> Diff:
        if old in (None, NOT_BUILT, new):
            return Diff()
        try:
            if (saved := self._cache.get(f"layouts {old}")) is not None:
                before = msgspec.msgpack.decode(saved, type=dict[str, Digest])
                return worst(self._compare(before, _contracts(manifests)))
        except (LostBlobError, msgspec.DecodeError):  # evicted, or from another release
            pass
        return Diff("breaking", ("the layout changed, and the cache no longer holds the old one",))

    def _compare(self, old: dict[str, Digest], new: dict[str, Digest]) -> Iterator[Diff]:
        for path in {**old, **new}:
            if path not in new:
                yield Diff("breaking", (f"{path}: removed",))
            elif path not in old:
                yield Diff("compatible", (f"{path}: new",))
            elif old[path] != new[path]:
                yield compare_layouts(self.load(old[path]), self.load(new[path])).within(path)


def _contracts(manifests: Iterable[Record]) -> dict[str, Digest]:
    return {each.name.path: each.contract for each in modules_of(manifests, Interface)}
