"""Decides which op of a run reports each asset, check and error of the run's one build."""

from collections.abc import Collection

from shader_assets.defs.assets.graph import Check
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.runs.results import Results, Selection


class OpReports:
    """For each op of a run: the assets and checks that it reports, and the errors that it logs or raises.

    Dagster skips an op that lacks an input, and abandons every op downstream of one that raises. So errors
    are raised as late as they can be, and checks move to an op that is sure to run.
    """

    def __init__(
        self, loaded: LoadedProject, selection: Selection, results: Results, steps: Collection[str] | None
    ) -> None:
        """Divides `results` among the ops.

        `steps` are the names of the ops that the run executes, if it repeats only part of a failed run.
        """
        self.assets: dict[str, list[str]] = {}
        """By op, like the rest: the assets that it materializes."""
        self.checks: dict[str, list[Check]] = {}
        self.logged: dict[str, list[str]] = {}
        self.raised: dict[str, list[str]] = {}

        ops, selected, made = loaded.ops, set(selection.assets), set[str]()
        skipped, downstream = set[str](), dict[str, dict[str, None]]()
        for name in selection.assets:
            op = ops[name]
            inputs = [dep for dep in loaded.graph.assets[name].deps if dep in selected and ops[dep] != op]
            if not made.issuperset(inputs):
                skipped.add(op)
                continue
            for dep in inputs:
                downstream.setdefault(ops[dep], {})[op] = None
            if name in results.assets:
                made.add(name)
                self.assets.setdefault(op, []).append(name)
            else:
                self.logged.setdefault(op, []).append(results.errors[name])

        # The first op always runs, so it reports the checks of those that may not.
        every = dict.fromkeys(ops[name] for name in (*selection.assets, *(c.asset for c in selection.checks)))
        running = [op for op in every if not steps or loaded.names.prefixed(op) in steps] or list(every)
        for check in (check for check in selection.checks if check in results.verdicts):
            op, verdict = ops[check.asset], results.verdicts[check]
            if op not in running or (self.logged and (check.asset not in selected or op in skipped)):
                op = running[0]
            self.checks.setdefault(op, []).append(check)
            is_error = not verdict.passed and not verdict.is_warning
            if not self.logged and is_error and check.name in ("validation", "pipeline_links"):
                self.raised.setdefault(op, []).append(verdict.details)

        # An op with work downstream only logs its errors, and the last op of that work raises them.
        for op, errors in self.logged.items():
            while further := [other for other in downstream.get(op, ()) if other not in skipped]:
                op = further[0]
            self.raised.setdefault(op if op in running else running[0], []).extend(errors)
