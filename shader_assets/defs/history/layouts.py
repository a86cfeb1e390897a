"""The layouts that hosts are taken to be built with, which `compatible_layout` compares against."""

from collections.abc import Iterable

import dagster as dg

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.names import Names
from shader_assets.defs.history.notes import Note
from shader_assets.engine.step import Step
from shader_assets.kinds import MANIFEST, PIPELINE
from shader_assets.layout import files
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, Shipped, judge


def published(graph: Graph, target: str, set_name: str) -> Shipped:
    """A set's manifests and pipelines as they are in the output folder."""
    steps = graph.steps_of_set(set_name, target, MANIFEST, PIPELINE)
    return files.read_readable(graph.project.out, [path for step in steps for path in step.files])


class Accepted:
    """For one target. Use it while the output folder is locked, so that two runs take turns."""

    def __init__(self, instance: dg.DagsterInstance, names: Names, graph: Graph, target: str) -> None:
        self._present = {each.name for each in graph.project.sets}
        self._note = Note(instance, names, "accepted_layouts", dict[str, Shipped], target)
        self.sets = self._note.read() or {}
        self._changed: list[str] = []

    def accept(self, set_name: str, layouts: Shipped) -> None:
        if self.sets.get(set_name) != layouts:
            self.sets[set_name] = layouts
            self._changed.append(set_name)

    def removed_sets(self) -> list[str]:
        return [name for name, each in self.sets.items() if each.modules and name not in self._present]

    def drop_removed_sets(self) -> None:
        for name in self.removed_sets():
            self.accept(name, Shipped())

    def judge(
        self, set_name: str, now: Shipped, unbuilt: Iterable[Step]
    ) -> tuple[dict[str, Diff], list[str]]:
        """Also gives the modules that cannot be judged: `unbuilt` steps have left no file of theirs.

        New modules and pipelines are accepted, unless something is breaking: undoing a rename mends it.
        """
        old = self.sets.get(set_name, Shipped())
        names = {path.removesuffix(".json") for step in unbuilt for path in step.files}
        unknown = {
            name: each for name, each in old.modules.items() if name in names and name not in now.modules
        }
        is_unlinked = not now.pipelines and any(name.endswith("_pipelines") for name in names)
        now = Shipped(unknown | now.modules, old.pipelines if is_unlinked else now.pipelines)
        verdicts = judge(old, now)
        is_breaking = any(each.change == "breaking" for each in verdicts.values())
        if ADDED in verdicts.values() and not is_breaking and (old.modules or not self.removed_sets()):
            pipelines = {start: each | old.pipelines.get(start, {}) for start, each in now.pipelines.items()}
            self.accept(set_name, Shipped(now.modules | old.modules, pipelines))
        return verdicts, list(unknown)

    def save(self) -> None:
        if self._changed:
            self._note.write(self.sets, f"Accepted the layouts of {', '.join(dict.fromkeys(self._changed))}.")
            self._changed.clear()
