"""Tells, for `--watch`, whether the program that is running can load each rebuilt module."""

from msgspec import Struct

from shader_assets.builder import BuildResult, Plan
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.layout import files
from shader_assets.layout.diff import CODE_CHANGED, Diff
from shader_assets.layout.verdict import ADDED, REMOVED, BuildLayouts, judge
from shader_assets.spirv.target import TARGETS


class ModuleChange(Struct, frozen=True):
    """The verdict on one module that a build changed, with lines that say what differs."""

    module: str
    target: str
    change: str
    """`new`, `removed`, or one of the kinds of `shader-assets diff`: `code`, `compatible` and `breaking`."""
    details: tuple[str, ...]


class RunningHost:
    """The layouts that the user's running program (the host) was built with, to compare new modules to.

    It is taken to have been built with the outputs as they are when this object is made.
    """

    def __init__(self, planned: Plan) -> None:
        self.out = planned.project.out
        steps = (step for step in planned.steps if step.kind in (MANIFEST, PIPELINE))
        self._now = files.read_readable(self.out, (path for step in steps for path in step.files))
        self._built_with = BuildLayouts(dict(self._now.modules), dict(self._now.pipelines))
        self.behind: dict[str, ModuleChange] = {}
        """The modules that the host cannot load until it is rebuilt."""

    def judge(self, result: BuildResult) -> list[ModuleChange]:
        """Returns the verdict on each module that a build wrote or removed, and updates `behind`.

        A module that the host can load again, after an edit to another stage, is included too.
        """
        written = files.read_readable(self.out, (path for path in result.written if path.endswith(".json")))
        removed = [name for path in result.removed if (name := path.removesuffix(".spv")) != path]
        removed = [name for name in removed if name.partition("/")[0] in TARGETS]  # The others are copies.
        self._now.modules.update(written.modules)
        for name in removed:
            self._now.modules.pop(name, None)
        changed = [*written.modules, *removed]
        # An edit to one stage can fix the pipeline that another's edit broke.
        verdicts = judge(self._built_with, self._now, {*changed, *self.behind})
        found = {name: _described(name, diff) for name, diff in verdicts.items()}
        fixed = [name for name in self.behind if verdicts[name].change != "breaking"]
        self.behind = {name: found[name] for name, diff in verdicts.items() if diff.change == "breaking"}
        # What the host has never seen is judged against its first form from here on.
        for name, module in written.modules.items():
            self._built_with.modules.setdefault(name, module)
        for start, pipelines in written.pipelines.items():
            self._built_with.pipelines.setdefault(start, pipelines)
        return [found[name] for name in sorted({*changed, *fixed})]


def _described(name: str, diff: Diff) -> ModuleChange:
    """Returns a layout comparison as a `ModuleChange`, for the module whose `name` is `target/set/module`."""
    target, _, module = name.split("/", 2)
    if diff in (ADDED, REMOVED):
        return ModuleChange(module, target, "new" if diff == ADDED else "removed", ())
    details = tuple(detail for detail in diff.details if detail != CODE_CHANGED)
    return ModuleChange(module, target, "code" if diff.change == "none" else diff.change, details)
