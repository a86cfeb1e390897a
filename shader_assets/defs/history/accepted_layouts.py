"""Keeps the accepted layouts: those that the host is taken to be built with.

The check `compatible_layout` compares each build with them, and the job `accept_layouts` renews them.
"""

from collections.abc import Iterable

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.history.stored_values import StoredValue, of_profile
from shader_assets.engine.step import Step
from shader_assets.kinds import WITH_LAYOUTS
from shader_assets.layout import files
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, BuildLayouts, judge


def published(graph: Graph, target: str, set_name: str) -> BuildLayouts:
    """Returns a set's layouts as they are in the output folder, for one target."""
    steps = graph.steps_of_set(set_name, target, *WITH_LAYOUTS)
    return files.read_readable(graph.project.out, [path for step in steps for path in step.files])


class AcceptedLayouts:
    """The accepted manifests and pipelines of each set in one target and profile, from Dagster's log.

    Changes last only after `save`. Use it while the output folder is locked, so that two runs take turns.
    """

    def __init__(self, events: EventLog, graph: Graph, target: str) -> None:
        self._present = {shader_set.name for shader_set in graph.project.sets}
        self._stored = StoredValue(
            events, of_profile("accepted_layouts", graph), dict[str, BuildLayouts], target
        )
        self.sets = self._stored.read() or {}
        self._changed: list[str] = []

    def accept(self, set_name: str, layouts: BuildLayouts) -> None:
        """Makes `layouts` the accepted ones of a set."""
        if self.sets.get(set_name) != layouts:
            self.sets[set_name] = layouts
            self._changed.append(set_name)

    def removed_sets(self) -> list[str]:
        """Returns the sets that have accepted layouts, and that the project no longer has."""
        return [name for name, layouts in self.sets.items() if layouts.modules and name not in self._present]

    def drop_removed_sets(self) -> None:
        """Accepts that sets were removed, by emptying their layouts."""
        for name in self.removed_sets():
            self.accept(name, BuildLayouts())

    def judge(
        self, set_name: str, now: BuildLayouts, unbuilt: Iterable[Step]
    ) -> tuple[dict[str, Diff], list[str]]:
        """Compares a set's layouts `now` with the accepted ones. Returns verdicts, and unknown modules.

        Both go by path in the output folder. A module is unknown if one of the `unbuilt` steps should have
        written its manifest and there is none; it counts as unchanged. New modules and pipelines are accepted
        here, unless a change is breaking, so that undoing a rename clears the warning.
        """
        old = self.sets.get(set_name, BuildLayouts())
        names = {path.removesuffix(".json") for step in unbuilt for path in step.files}
        unknown = {
            name: module for name, module in old.modules.items() if name in names and name not in now.modules
        }
        is_unlinked = not now.pipelines and any(name.endswith("_pipelines") for name in names)
        now = BuildLayouts(unknown | now.modules, old.pipelines if is_unlinked else now.pipelines, now.slots)
        verdicts = judge(old, now)
        is_breaking = any(diff.change == "breaking" for diff in verdicts.values())
        if ADDED in verdicts.values() and not is_breaking and (old.modules or not self.removed_sets()):
            pipelines = {start: new | old.pipelines.get(start, {}) for start, new in now.pipelines.items()}
            self.accept(set_name, BuildLayouts(now.modules | old.modules, pipelines, now.slots | old.slots))
        return verdicts, list(unknown)

    def save(self) -> None:
        """Writes the accepted layouts to the event log, if any set's have changed."""
        if self._changed:
            names = ", ".join(dict.fromkeys(self._changed))
            self._stored.write(self.sets, f"Accepted the layouts of {names}.")
            self._changed.clear()
