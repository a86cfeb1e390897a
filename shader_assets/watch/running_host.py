"""Tells, for `--watch`, whether the program that is running can load each module that is now published."""

import contextlib
from collections import ChainMap
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from shader_assets.builder import Plan
from shader_assets.kinds import WITH_LAYOUTS
from shader_assets.layout import files
from shader_assets.layout.diff import CODE_CHANGED, Diff
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.verdict import ADDED, judge
from shader_assets.outputs.host import layout_log
from shader_assets.watch.program import HostLayouts, layouts_of, set_prefix


class ModuleChange(Struct, frozen=True):
    """The verdict on one module that a build changed, with lines that say what differs."""

    module: str
    target: str
    set: str
    change: str
    """`new`, `removed`, or a kind of `shader-assets diff`: `code`, `compatible`, `breaking` or `unknown`."""
    details: tuple[str, ...] = ()


class RunningHost:
    """Compares what an output folder has with what the user's running program (the host) was built with.

    It goes by the files, so it does not matter which process has built them. `program` is the host's
    executable. Until there is one, the host is taken to have the outputs as they are when this object is
    made, and any later module in the form in which it first appears.
    """

    def __init__(self, planned: Plan, program: Path | None) -> None:
        self.out, self._program = planned.project.out, program
        paths = {path for step in planned.steps if step.kind in WITH_LAYOUTS for path in step.files}
        self._now = files.read_readable(self.out, paths.union(layout_log.paths(self.out)))
        self._host = HostLayouts()
        self._host.known.update(self._now)
        self._linked: tuple[int, int] | None = None
        """The time and size of the program that `_host` is from, if it is from one."""
        self._published: Mapping[str, str] | None = None
        self._added: set[str] = set()
        """The modules that the host is taken to have, although they came after the first build."""
        self._differing: set[str] = set()
        """The modules whose layouts are not the host's. An edit to another stage may break them."""
        self.behind: dict[str, ModuleChange] = {}
        """The modules that the host cannot load until it is rebuilt."""

    def judge(self, published: Mapping[str, str]) -> list[ModuleChange]:
        """Returns the verdict on each module that has changed since the last call, and updates `behind`.

        `published` has the hash of each JSON file in the output folder. A module that the host can load
        again, after an edit to another stage, is included too.
        """
        is_first = self._published is None
        changed, again = self._refresh(published), set(self._differing)
        if is_relinked := self._read_program(published):
            again = self._now.modules.keys() | self._host.known.modules.keys()
        for name in (changed & self._added) - self._now.modules.keys():
            self._host.known.forget(name)
        verdicts = judge(self._host.known, self._now, changed | again)
        found = {name: self._described(name, diff) for name, diff in verdicts.items()}
        self._differing = {name for name, module in found.items() if self._differs(name, module)}
        behind = {name: found[name] for name in sorted(self._differing) if self._is_behind(found[name])}
        fixed = set() if is_relinked else self.behind.keys() - behind.keys()
        self.behind = behind
        if not self._linked:
            self._adopt([name for name in changed if verdicts[name] == ADDED], is_first)
        return [found[name] for name in sorted(changed | fixed)]

    @property
    def modules(self) -> Mapping[str, Manifest]:
        """The manifest of each module that is published, or that the host has, by `target/set/module`."""
        return ChainMap(self._now.modules, self._host.known.modules)

    def _refresh(self, published: Mapping[str, str]) -> set[str]:
        """Reads the files whose hashes have changed, and returns the modules that differ, are new or gone."""
        now, seen, self._published = self._now, self._published, published
        if seen is None:
            seen = dict.fromkeys([f"{name}.json" for name in now.modules], "")
        paths = [path for path, _ in published.items() ^ seen.items()]
        fresh = files.read_readable(self.out, {path for path in paths if path in published})
        names = {files.module_of(path) for path in paths}
        before = {name: (now.modules.get(name), dict(now.slots.get(name, {}))) for name in names}
        for path in (path for path in paths if path.endswith(files.SLOTS)):
            now.slots.get(files.module_of(path), {}).pop(path.split(".")[-3], None)
        now.update(fresh)
        for name in names:
            if f"{name}.json" not in published:
                now.forget(name)
        return {name for name in names if before[name] != (now.modules.get(name), now.slots.get(name, {}))}

    def _read_program(self, published: Collection[str]) -> bool:
        """Takes the host's layouts from its program if that has changed, and returns whether it did.

        A link that fails removes the program, and the old one may still be running. So its layouts stay.
        """
        if not self._program:
            return False
        with contextlib.suppress(OSError):
            status = self._program.stat()
            linked = status.st_mtime_ns, status.st_size
            # A later build may give the layouts that were not found, as after a switch of branches.
            if linked != self._linked or self._host.unknown:
                self._host, self._linked = layouts_of(self._program, self.out, published), linked
                self._added.clear()
                return True
        return False

    def _adopt(self, names: Collection[str], is_first: bool) -> None:
        """Takes the host to have these new modules, and any new pipelines, as they are now."""
        host = self._host.known
        for name in names:
            host.modules[name], host.slots[name] = (
                self._now.modules[name],
                dict(self._now.slots.get(name, {})),
            )
        for prefix, pipelines in self._now.pipelines.items():
            host.pipelines.setdefault(prefix, pipelines)
        self._added.update(() if is_first else names)

    def _described(self, name: str, diff: Diff) -> ModuleChange:
        """Returns a layout comparison as a `ModuleChange`, for the module named `target/set/module`."""
        target, set_name, module = name.split("/", 2)
        if name not in self._now.modules:
            return ModuleChange(module, target, set_name, "removed")
        if reason := self._host.unknown.get(set_prefix(name)):
            return ModuleChange(module, target, set_name, "unknown", (reason,))
        if diff == ADDED:
            return ModuleChange(module, target, set_name, "new")
        details = tuple(detail for detail in diff.details if detail != CODE_CHANGED)
        return ModuleChange(
            module, target, set_name, "code" if diff.change == "none" else diff.change, details
        )

    def _differs(self, name: str, verdict: ModuleChange) -> bool:
        """Returns whether the host relies on something about a module that is not so any more, or may."""
        had, has = self._host.known.modules.get(name), self._now.modules.get(name)
        return self._is_behind(verdict) or bool(had and has and had.layout != has.layout)

    def _is_behind(self, verdict: ModuleChange) -> bool:
        """Returns whether a verdict says that the host must be rebuilt. It need not for what it never had."""
        if verdict.change == "removed":
            return f"{verdict.target}/{verdict.set}/{verdict.module}" in self._host.known.modules
        return verdict.change in ("breaking", "unknown")
