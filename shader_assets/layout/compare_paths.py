"""Gives the verdict of `shader-assets diff OLD NEW` on two files or two folders."""

import contextlib
import hashlib
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from shader_assets.errors import ConfigError, ShaderAssetsError, ShaderError, printable
from shader_assets.layout import files, manifest
from shader_assets.layout.diff import Change, Diff, compare
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import Member
from shader_assets.layout.reflect import reflect
from shader_assets.layout.verdict import BuildLayouts, judge, overall_verdict
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import TARGETS

_MADE_UP = re.compile(r"(member|input|output|constant|set\d+_binding)\d+(_\d+)?")
"""The names that reflection gives to the parts of a stripped module."""


class Verdict(Struct, frozen=True):
    """What `diff` prints: a `Diff`, or `unknown` if nothing is breaking and something was not compared."""

    change: Change | Literal["unknown"]
    details: tuple[str, ...]


def compare_paths(old: Path, new: Path) -> tuple[Verdict, list[ShaderAssetsError]]:
    """Returns the verdict on the change between two files or two folders, and the errors of damaged files.

    Raises ConfigError for a path that cannot be opened, or if neither folder has any module.
    """
    comparison = _Comparison()
    found = comparison.of_folders(old, new) if old.is_dir() else comparison.of_files(old, new)
    gaps = tuple(dict.fromkeys(comparison.gaps))
    if found.change == "breaking" or not gaps:
        return Verdict(found.change, found.details + gaps), comparison.errors
    return Verdict("unknown", gaps + found.details), comparison.errors


class _Comparison:
    """Compares two paths. `gaps` gathers a sentence for each thing that it could not compare."""

    def __init__(self) -> None:
        self.gaps: list[str] = []
        self.errors: list[ShaderAssetsError] = []
        self._unreadable: set[str] = set()

    def _cannot_read(self, name: str, error: ShaderAssetsError) -> None:
        """Notes that the module or file `name` is damaged or cannot be opened."""
        self._unreadable.add(name)
        self.gaps.append(f"{name} was not compared, since it cannot be read")
        self.errors.append(error)

    def of_files(self, old: Path, new: Path) -> Diff:
        """Returns the change from one module or manifest to another, within their sets if they have any."""
        if not (before := self._read_file(old)) or not (after := self._read_file(new)):
            return Diff()
        before, after = _equally_nameless((before, after), (old, new))
        (earlier, name), (later, new_name) = self._around(old, before), self._around(new, after)
        earlier.modules[name], later.modules[name] = before, after
        later.slots[name] = later.slots.get(new_name, {})
        found = judge(earlier, later, [name])[name]
        self.gaps += _stripped(before, after, found)
        return found

    def _read_file(self, path: Path) -> Manifest | None:
        """Returns the manifest of a file, or None if it is damaged. One beside a module says more than it."""
        try:
            found = files.read_file(path)
        except ShaderError as error:
            self._cannot_read(printable(str(path)), error)
            return None
        beside = files.read_readable(path.parent, [f"{path.stem}.json"]).modules.values()
        return next((known for known in beside if known.sha256 == found.sha256), found)

    def _around(self, path: Path, module: Manifest) -> tuple[BuildLayouts, str]:
        """Returns the layouts of the set whose folder has the file `path`, and its module's name there.

        They are empty for a file that is not in an output folder.
        """
        path = Path(os.path.abspath(path))
        if not (folder := _set_folder(path.with_suffix(""), module)):
            return BuildLayouts(), path.stem
        name = printable(path.with_suffix("").relative_to(folder).as_posix())
        if Path(f"{folder}{files.PIPELINES}").exists():
            return files.read_folder(folder, self._cannot_read), name
        own = (f"{name}{file.name.removeprefix(path.stem)}" for file in path.parent.glob(f"*{files.SLOTS}"))
        return files.read_readable(folder, own), name

    def of_folders(self, old: Path, new: Path) -> Diff:
        """Returns the overall change from one folder's modules to another's."""
        before, after = self._read_folder(old, without=new), self._read_folder(new, without=old)
        for name in before.modules.keys() & after.modules.keys():
            pair, paths = (before.modules[name], after.modules[name]), (old / name, new / name)
            before.modules[name], after.modules[name] = _equally_nameless(pair, paths)
        if not (before.modules or after.modules or self.errors):
            raise ConfigError(f"there are no modules or manifests in {old} or {new}")
        if not (before.modules or self.errors):
            self.gaps.append(f"there are no modules or manifests in {printable(str(old))}")
        verdicts = judge(before, after) | self._in_their_set(old, new, before, after)
        # What a damaged file holds was neither added nor removed.
        damaged_sets = [name[:-10] for name in self._unreadable if f"{name}.json".endswith(files.PIPELINES)]
        pipelines = tuple(
            f"pipeline {name}/" if name not in (old.name, new.name) else "pipeline " for name in damaged_sets
        )
        verdicts = {
            name: found
            for name, found in verdicts.items()
            if name not in self._unreadable and not name.startswith(pipelines)
        }
        for name in sorted(before.modules.keys() & after.modules.keys() & verdicts.keys()):
            gaps = _stripped(before.modules[name], after.modules[name], verdicts[name])
            self.gaps += [f"{name}: {gap}" for gap in gaps]
        return overall_verdict(verdicts)

    def _read_folder(self, folder: Path, without: Path) -> BuildLayouts:
        """Returns the layouts in a folder, but for the other side's if that is inside it.

        The whole output folder around the other side is left out, so `diff . build/vulkan1.3/shaders`
        compares the modules beside the sources with the built ones.
        """
        whole, other = folder.resolve(), without.resolve()
        outputs = (place.parent for place in (other, *other.parents) if place.name in TARGETS)
        inside = next((place for place in (*outputs, other) if whole in place.parents), None)
        start = f"{inside.relative_to(whole).as_posix()}/" if inside else None
        return files.read_folder(folder, self._cannot_read, start)

    def _in_their_set(
        self, old: Path, new: Path, before: BuildLayouts, after: BuildLayouts
    ) -> dict[str, Diff]:
        """Returns the verdicts on the modules of two folders that are parts of a set with pipelines.

        Those pipelines and their other stages are outside the folders. For any other folders there are none.
        """
        old, new = Path(os.path.abspath(old)), Path(os.path.abspath(new))
        for name in sorted(before.modules.keys() & after.modules.keys())[:1]:
            sets = _set_folder(old / name, before.modules[name]), _set_folder(new / name, after.modules[name])
            if sets[0] in old.parents and sets[1] in new.parents and sets[0] and sets[1]:
                earlier, later = (
                    files.read_folder(folder, self._cannot_read) for folder in (sets[0], sets[1])
                )
                start = printable(old.relative_to(sets[0]).as_posix()) + "/"
                inside = [start + name for name in before.modules.keys() & after.modules.keys()]
                return {
                    path.removeprefix(start): found for path, found in judge(earlier, later, inside).items()
                }
        return {}


def _set_folder(path: Path, module: Manifest) -> Path | None:
    """Returns the folder of a module's set, if its whole `path`, without a suffix, is as a build wrote it."""
    parts = (module.source or "").split("/")
    if not (module.source and module.target and len(parts) < len(path.parts)):
        return None
    folder = path.parents[len(parts) - 1]
    return folder if printable(path.relative_to(folder).as_posix()).startswith(module.source) else None


def _equally_nameless(pair: tuple[Manifest, Manifest], paths: tuple[Path, Path]) -> tuple[Manifest, Manifest]:
    """Returns the manifests to compare for two modules, which are at `paths` with the suffix `.spv`.

    If one is a stripped module without a manifest, as `glslc -O` writes, the other's names are left out too.
    Otherwise each of its members would look renamed.
    """
    if all(side.source for side in pair) or compare(*pair).change != "breaking":
        return pair
    if any(side.shader_model for side in pair):
        return _equally_bare_dxil(pair, paths) if all(side.shader_model for side in pair) else pair
    spv_files = [Path(re.sub(r"(\.json|\.spv)?$", ".spv", str(path), count=1)) for path in paths]
    try:
        data = [files.read_bytes(path) for path in spv_files]
        modules = [Module.parse(own) for own in data]
    except ShaderAssetsError:  # A manifest may have no module beside it.
        return pair
    hashes = [hashlib.sha256(own).hexdigest() for own in data]
    is_stripped = (not (side.source or module.names) for side, module in zip(pair, modules, strict=True))
    if not any(is_stripped) or hashes != [side.sha256 for side in pair]:
        return pair
    for module in modules:
        module.names.clear()
    old, new = (
        manifest.make(reflect(module), sha256=own) for module, own in zip(modules, hashes, strict=True)
    )
    return old, new


def _equally_bare_dxil(
    pair: tuple[Manifest, Manifest], paths: tuple[Path, Path]
) -> tuple[Manifest, Manifest]:
    """Returns the manifests to compare for two DXIL modules, of which one at least has no manifest file.

    The other then loses what only its source said, and its names too if the first is stripped.
    """
    from shader_assets.layout.direct3d.nameless import is_nameless, without_names

    def bare(side: Manifest, path: Path) -> Manifest:
        """Returns what a module's own file says of it, if that is there and has its names."""
        with contextlib.suppress(ShaderAssetsError):
            found = files.read_file(Path(re.sub(r"(\.json|\.dxil)?$", ".dxil", str(path), count=1)))
            if found.sha256 == side.sha256 and not is_nameless(found.layout):
                return found
        return side

    if any(is_nameless(side.layout) for side in pair):
        old, new = (manifest.make(without_names(side.layout), sha256=side.sha256) for side in pair)
    else:
        old, new = (bare(side, path) if side.source else side for side, path in zip(pair, paths, strict=True))
    return old, new


def _stripped(old: Manifest, new: Manifest, found: Diff) -> Iterator[str]:
    """Yields a sentence if two modules differ, and lack the names that would show two parts to have swapped.

    A module that a build published has those names in its manifest.
    """
    if found.change == "breaking" or old.sha256 == new.sha256:
        return
    if any(module.source is None and _has_nameless_twins(module) for module in (old, new)):
        yield "it is stripped, so two members or bindings of one type may have swapped: compare manifests"


def _has_nameless_twins(module: Manifest) -> bool:
    """Returns whether a module has two parts that only their names could tell apart, and lacks those.

    Stripped DXIL has no members at all, so any buffer may have such parts.
    """
    if module.shader_model:
        from shader_assets.layout.direct3d.nameless import is_nameless, lacks_members

        kinds = Counter((d.hlsl_type, d.count, d.image) for d in module.descriptors)
        has_twins = len(kinds) < len(module.descriptors)
        return is_nameless(module.layout) and (has_twins or any(map(lacks_members, module.descriptors)))
    lists: list[Sequence[tuple[str, Hashable]]] = [
        [(d.name, (d.type, d.count, d.image, d.members)) for d in module.descriptors],
        [(constant.name, constant.type) for constant in module.spec_constants],
        *([(v.name, v.type) for v in side] for e in module.entry_points for side in (e.inputs, e.outputs)),
    ]
    blocks = module.descriptors + module.push_constants + module.referenced + module.shader_records
    pending: list[Sequence[Member]] = [block.members or () for block in blocks]
    while pending:
        lists.append([(member.name, member.type) for member in pending[-1]])
        pending += [member.members for member in pending.pop() if member.members]
    counts = (Counter(kind for name, kind in parts if _MADE_UP.fullmatch(name)) for parts in lists)
    return any(count > 1 for counter in counts for count in counter.values())
