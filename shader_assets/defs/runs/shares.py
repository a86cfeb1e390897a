"""What each op of a run reports of the run's one build."""

from collections.abc import Collection

from shader_assets.defs.assets.graph import Check
from shader_assets.defs.assets.loaded import Loaded
from shader_assets.defs.runs.build import Built, Selection


class Shares:
    """Dagster skips an op that lacks an input, and abandons every op below one that raises."""

    def __init__(
        self, loaded: Loaded, selection: Selection, built: Built, steps: Collection[str] | None
    ) -> None:
        """`steps` are those that the run executes: only some, if it repeats another from a failure."""
        self.assets: dict[str, list[str]] = {}
        """By op, like the rest: those that it materializes."""
        self.checks: dict[str, list[Check]] = {}
        self.logged: dict[str, list[str]] = {}
        self.raised: dict[str, list[str]] = {}

        ops, selected, made = loaded.ops, set(selection.assets), set[str]()
        skipped, below = set[str](), dict[str, dict[str, None]]()
        for name in selection.assets:
            op = ops[name]
            inputs = [dep for dep in loaded.graph.assets[name].deps if dep in selected and ops[dep] != op]
            if not made.issuperset(inputs):
                skipped.add(op)
                continue
            for dep in inputs:
                below.setdefault(ops[dep], {})[op] = None
            if name in built.made:
                made.add(name)
                self.assets.setdefault(op, []).append(name)
            else:
                self.logged.setdefault(op, []).append(built.errors[name])

        # The first op always runs, so it stands in for those that may not.
        every = dict.fromkeys(ops[name] for name in (*selection.assets, *(c.asset for c in selection.checks)))
        running = [op for op in every if not steps or loaded.names.of(op) in steps] or list(every)
        for check, verdict in built.verdicts.items():
            op = ops[check.asset]
            if op not in running or (self.logged and (check.asset not in selected or op in skipped)):
                op = running[0]
            self.checks.setdefault(op, []).append(check)
            if not self.logged and not verdict.passed and check.name in ("validation", "pipeline_links"):
                self.raised.setdefault(op, []).append(verdict.details)

        # An op with work below it only logs its errors, and the end of that work raises them.
        for op, errors in self.logged.items():
            while further := [each for each in below.get(op, ()) if each not in skipped]:
                op = further[0]
            self.raised.setdefault(op if op in running else running[0], []).extend(errors)
