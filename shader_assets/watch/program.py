"""Finds the layouts that a compiled program was built with, in the output folder's log."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from msgspec import Struct, field

from shader_assets.base.grouping import grouped
from shader_assets.errors import ShaderError, printable
from shader_assets.layout import files, identity
from shader_assets.layout.verdict import BuildLayouts, stage_name
from shader_assets.outputs.host import layout_log
from shader_assets.outputs.host.layout_log import Version


class HostLayouts(Struct, frozen=True):
    """The layouts that a host was built with."""

    known: BuildLayouts = field(default_factory=BuildLayouts)
    unknown: dict[str, str] = {}
    """For each set whose layouts cannot be found, by `<target>/<set>/`, the reason."""


def set_prefix(path: str) -> str:
    """Returns `<target>/<set>/` for the path of a module, a manifest, a slot map or a pipelines file."""
    target, _, rest = path.partition("/")
    return f"{target}/{rest.partition('/')[0] if '/' in rest else rest.removesuffix(files.PIPELINES)}/"


def layouts_of(program: Path, out: Path, published: Iterable[str]) -> HostLayouts:
    """Returns the layouts that a program was built with. Raises OSError if it cannot be read.

    For a set whose `layout_id` is in the program, they are the ones with that id. For any other, they are
    those that the output folder `out` had when the program was written. `published` has its files now.
    """
    written, ids = program.stat().st_mtime_ns, _layout_ids(program)
    host, by_set = HostLayouts(), grouped(layout_log.versions(out), lambda version: set_prefix(version.path))
    for prefix in by_set.keys() | set(map(set_prefix, published)):
        versions, wanted = by_set.get(prefix, []), ids.get(prefix, set())
        found: BuildLayouts | None = None
        if len(wanted) > 1:
            reason = "parts of it were compiled with different layouts"
        elif wanted:
            reason, found = (
                "this output folder has no record of its `layout_id`",
                _with_id(versions, prefix, *wanted),
            )
        else:
            reason = "it is older than this output folder's record of layouts"
            then = {version.path: version for version in versions if version.time <= written}
            found = _decoded(then.values()) if versions else None
        if found is None:
            host.unknown[prefix] = f"cannot tell what {printable(program.name)} was built with: {reason}"
        else:
            host.known.update(found)
    return host


def _layout_ids(program: Path) -> dict[str, set[str]]:
    """Returns each `layout_id` that is in a program's bytes, by `<target>/<set>/`."""
    ids, data = dict[str, set[str]](), b""
    with open(program, "rb") as file:
        while chunk := file.read(1 << 24):
            for found in identity.LAYOUT_ID.finditer(data := data[-1024:] + chunk):
                ids.setdefault(found[1].decode(errors="replace"), set()).add(
                    found[0].decode(errors="replace")
                )
    return ids


def _decoded(versions: Iterable[Version]) -> BuildLayouts | None:
    """Returns the layouts in some versions of files, or None if one of those is unknown or damaged."""
    found = BuildLayouts()
    for version in versions:
        if version.data is None:
            return None
        try:
            if version.data:
                files.add_json(found, version.path, version.data)
        except ShaderError:
            return None
    return found


def _states(versions: Sequence[Version]) -> Iterator[list[Version]]:
    """Yields the files that there were after each build in `versions`, starting with the last."""
    stacks = grouped(versions, lambda version: version.path)
    for _, of_build in groupby(reversed(versions), lambda version: version.build):
        yield [stack[-1] for stack in stacks.values() if stack]
        for version in of_build:
            stacks[version.path].pop()


def _with_id(versions: Sequence[Version], prefix: str, layout_id: str) -> BuildLayouts | None:
    """Returns the latest layouts of one set that had this id, or None if none in `versions` had."""
    decode, target = cache(lambda version: _decoded([version])), prefix.partition("/")[0]

    @cache
    def interface(version: Version) -> list[str]:
        """Returns the hash of the interface in a version of a manifest, or none for another file."""
        modules = (decode(version) or BuildLayouts()).modules.values()
        return [identity.interface_hash(module.layout, module.source, target) for module in modules]

    for state in _states(versions):
        found = BuildLayouts()
        for part in filter(None, map(decode, state)):
            found.update(part)
        modules = [
            identity.HostModule(
                (name := files.module_of(version.path)).removeprefix(prefix),
                stage_name(found.modules[name]),
                hashed,
                found.slots.get(name, {}).values(),
            )
            for version in state
            for hashed in interface(version)
        ]
        if identity.layout_id(prefix, modules, found.pipelines.get(prefix, {})) == layout_id:
            return found
    return None
