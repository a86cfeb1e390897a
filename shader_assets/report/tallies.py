"""The `Report` class, which holds a row for each module and computes the totals and summaries from them.

It runs after every edit under Dagster, so it does without pandas.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import msgspec
from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.report import model
from shader_assets.report.model import MODULE, SHADER, Build, Row, SetProblem
from shader_assets.spirv.target import TARGETS

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "Report | pd.DataFrame"
"""A report, or the pandas frame of its modules, or some rows of that frame."""
TOP = 12
"""How many shaders the rankings `largest` and `slowest` have by default."""
ATTRIBUTE = "shader_assets"
"""The key under which a pandas frame's `attrs` hold its `Build`."""
SUMMARIES = {
    "sets": ("set", "target", "shaders", "modules", "failed", "size", "failed_steps"),
    "largest": (*MODULE, "size", "instructions"),
    "slowest": (*MODULE, "compile_ms", "edit_ms", "total_ms"),
    "variants": (*SHADER, "entry", "target", "variants", "distinct", "smallest", "largest"),
    "duplicates": ("set", "target", "modules", "copies", "size", "bytes_saved"),
    "capabilities": ("set", "capability", "shaders"),
    "capabilities_by_target": ("target", "capability", "set", "shaders"),
    "reach": SHADER,
    "failures": (*SHADER, "error", "targets", "step"),
    "unchecked": ("set", "check", "reason", "targets"),
    "gpus": (*MODULE, "gpu", *model.GPU_COLUMNS, "measurements", "over_budget"),
    "drivers": ("gpu", "driver", "measured", "not_measured"),
}
"""The columns of each summary, by its attribute of `Report`. `reach` has one more for each API."""
ONLY_WITH_GPUS = ("gpus", "drivers")
_ONLY_AS_TEXT = {name: target.language for name, target in TARGETS.items() if target.obeys_vulkan}
"""The language, if any, without which a module does not reach a target. WebGPU takes no SPIR-V, only WGSL."""


class Totals(Struct, frozen=True):
    """A report's overall counts. `size` is the bytes of all modules, and `bytes_saved` of duplicates."""

    shaders: int
    failed_shaders: int
    modules: int
    size: int
    bytes_saved: int
    failures: int
    """The failed shaders, and the sets' own steps that failed without naming one."""


def _by_bytecode(modules: Iterable[Row]) -> dict[str, list[Row]]:
    """Returns the rows of each kind of module that there is: `SPIR-V`, then `DXIL`."""
    return dict(sorted(grouped(modules, lambda row: TARGETS[row["target"]].bytecode).items(), reverse=True))


def _groups(rows: Iterable[Row], *columns: str) -> Iterable[tuple[tuple[Any, ...], list[Row]]]:
    """Returns the rows grouped by their values in two or more columns, as pairs of those values and the rows.

    The groups are in the order of their first rows.
    """
    return grouped(rows, itemgetter(*columns)).items()


def _distinct(rows: Iterable[Row], column: str) -> tuple[Any, ...]:
    """Returns the different values that the rows have in a column, in order of first appearance."""
    return tuple(dict.fromkeys(row[column] for row in rows))


def _summary_rows(summary: str, rows: Iterable[Iterable[object]]) -> list[Row]:
    """Returns sequences of values as the rows of a summary, keyed by its columns in `SUMMARIES`."""
    return [dict(zip(SUMMARIES[summary], row, strict=True)) for row in rows]


def _over_targets(problems: Iterable[SetProblem]) -> list[tuple[Any, ...]]:
    """Merges problems that differ only in their target, and returns each as (set, name, text, targets)."""
    groups = _groups(map(msgspec.structs.asdict, problems), "set", "name", "text")
    return [(*key, _distinct(rows, "target")) for key, rows in groups]


def _merged_errors(rows: Iterable[Row]) -> str:
    """Returns the errors of a shader's modules as one text. What several modules share is there once."""
    lines: list[str] = []
    for error in _distinct(rows, "error"):
        lines += [line for line in error.split("\n") if line not in lines]
    return "\n".join(lines)


def _total_ms(row: Row) -> float:
    """Returns the milliseconds that a built module took to compile and edit."""
    return float(round(row["compile_ms"] + row["edit_ms"], 2))


def _reach_cell(results: set[bool]) -> str:
    """Returns `yes` if all of a shader's builds for an API succeeded, `partly` if some did, or else `no`.

    Without any result, it returns "".
    """
    return "" if not results else "yes" if all(results) else "partly" if any(results) else "no"


class Report:
    """A build's report: a row for each module, failed ones too, and the summaries of those rows.

    `columns` are the keys of a row, and `top` is the length of the rankings.
    """

    def __init__(
        self, modules: list[Row], build: Build, columns: Sequence[str] = model.COLUMNS, top: int = TOP
    ) -> None:
        self.modules, self.build, self.columns, self._top = modules, build, columns, top

    @staticmethod
    def of(modules: Table, top: int = TOP) -> "Report":
        """Returns a `Report` for the frame of `report_table`, or a part of it. A `Report` stays as it is.

        `top` is the number of rows in each ranking, such as that of the largest modules.
        """
        if isinstance(modules, Report):
            return modules
        build = msgspec.convert(modules.attrs.get(ATTRIBUTE, {}), Build)
        plain = modules.astype(object).where(modules.notna(), None).rename(columns=str)
        return Report(cast(list[Row], plain.to_dict("records")), build, list(plain.columns), top)

    def in_natural_order(self) -> "Report":
        """Returns a copy with the modules sorted by name, so that `blur2` comes before `blur10`."""
        rows = sorted(self.modules, key=lambda row: [model.natural(row[column]) for column in MODULE])
        return Report(rows, self.build, self.columns, self._top)

    @cached_property
    def built(self) -> list[Row]:
        """The rows of the modules that were built, and so have figures."""
        return [row for row in self.modules if row["size"] is not None]

    def total(self, column: str) -> Any:
        """Returns the sum of a numeric column over all modules. A missing figure counts as 0."""
        return sum(row[column] or 0 for row in self.modules)

    @cached_property
    def totals(self) -> Totals:
        """The numbers of shaders, modules and failures, and the bytes in all and saved on duplicates."""
        shaders = [any(row["failed"] for row in rows) for _, rows in _groups(self.modules, *SHADER)]
        return Totals(
            shaders=len(shaders),
            failed_shaders=sum(shaders),
            modules=len(self.modules),
            size=self.total("size"),
            bytes_saved=sum(row["bytes_saved"] for row in self.duplicates),
            failures=sum(shaders) + len({step.name for step in self.build.failed_steps}),
        )

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The bytes of all modules of each kind that the report has: `SPIR-V`, then `DXIL`."""
        kinds = _by_bytecode(self.modules)
        return {kind: sum(row["size"] or 0 for row in rows) for kind, rows in kinds.items()}

    @cached_property
    def sets(self) -> list[Row]:
        """A row for each set and target, with its numbers of shaders, modules, failures and bytes."""
        steps = Counter((step.set, step.target) for step in self.build.failed_steps)
        found = []
        for key, rows in _groups(self.modules, "set", "target"):
            failed, size = sum(row["failed"] for row in rows), sum(row["size"] or 0 for row in rows)
            found.append((*key, len(_distinct(rows, "shader")), len(rows), failed, size, steps[key]))
        return _summary_rows("sets", found)

    def _top_shaders(self, modules: Iterable[Row], measure: Callable[[Row], float]) -> list[Row]:
        """Returns the top shaders of `modules` by `measure`, highest first, each as its top module's row.

        A shader has one row, so that its variants cannot crowd out all the others.
        """
        ranked = sorted(modules, key=measure, reverse=True)
        return [rows[0] for _, rows in _groups(ranked, *SHADER)][: self._top]

    @cached_property
    def largest(self) -> list[Row]:
        """The largest shaders, each as a row for its largest module: those of SPIR-V, then of DXIL."""
        kinds = _by_bytecode(self.built).values()
        rows = (row for modules in kinds for row in self._top_shaders(modules, itemgetter("size")))
        return _summary_rows("largest", map(itemgetter(*SUMMARIES["largest"]), rows))

    @cached_property
    def slowest(self) -> list[Row]:
        """The shaders that took longest to compile and edit, each as a row for its slowest module."""
        rows = (row | {"total_ms": _total_ms(row)} for row in self._top_shaders(self.built, _total_ms))
        return _summary_rows("slowest", map(itemgetter(*SUMMARIES["slowest"]), rows))

    @cached_property
    def variants(self) -> list[Row]:
        """A row for each shader with variants: how many it has, how many differ, and their range of sizes."""
        found = []
        for key, rows in _groups(self.built, *SHADER, "entry", "target"):
            if not any(row["variant"] for row in rows):
                continue
            sizes = _distinct(rows, "size")
            found.append((*key, len(rows), len(_distinct(rows, "sha256")), min(sizes), max(sizes)))
        return _summary_rows("variants", found)

    @cached_property
    def duplicates(self) -> list[Row]:
        """A row for each group of identical modules in one set and target, with the greatest saving first.

        Host code embeds such modules only once.
        """
        found = []
        for (set_name, target, _, size), rows in _groups(self.built, "set", "target", "sha256", "size"):
            if len(rows) > 1:
                names = tuple(map(model.module_path, rows))
                found.append((set_name, target, names, len(rows), size, (len(rows) - 1) * size))
        return sorted(_summary_rows("duplicates", found), key=itemgetter("bytes_saved"), reverse=True)

    def _needs(self, summary: str) -> list[Row]:
        """Returns the rows of `capabilities` or `capabilities_by_target`: which shaders need which."""
        needs = (
            {"set": row["set"], "shader": row["shader"], "target": row["target"], "capability": name}
            for row in self.modules
            for name in row["capabilities"]
        )
        groups = _groups(needs, *SUMMARIES[summary][:-1])
        return _summary_rows(summary, sorted((*key, _distinct(rows, "shader")) for key, rows in groups))

    @cached_property
    def capabilities(self) -> list[Row]:
        """A row for each set and capability that any target needs, with the shaders that need it."""
        return self._needs("capabilities")

    @cached_property
    def capabilities_by_target(self) -> list[Row]:
        """A row for each target, capability and set, with the shaders that need that capability."""
        return self._needs("capabilities_by_target")

    @cached_property
    def reach(self) -> list[Row]:
        """A row for each shader, which says for each target and language whether the shader was built for it.

        A cell is `yes`, `partly` or `no`, or empty where the settings do not ask for that API.
        """
        tries: dict[tuple[str, str], dict[str, set[bool]]] = {}
        for row in self.modules:
            usable = bool(row["sha256"]) and _ONLY_AS_TEXT.get(row["target"]) not in row["not_reached"]
            results = dict.fromkeys(row["reached"], True) | dict.fromkeys(row["not_reached"], False)
            for api, result in {row["target"]: usable, **results}.items():
                tries.setdefault((row["set"], row["shader"]), {}).setdefault(api, set()).add(result)
        asked = {api for by_api in tries.values() for api in by_api}
        apis = [*sorted(asked - set(model.LANGUAGES)), *(name for name in model.LANGUAGES if name in asked)]
        return [
            {"set": set_name, "shader": shader} | {api: _reach_cell(by_api.get(api, set())) for api in apis}
            for (set_name, shader), by_api in tries.items()
        ]

    @cached_property
    def reach_totals(self) -> list[Row]:
        """A row for each target and language: how many shaders were meant for it, and how many got there."""
        apis = [api for row in self.reach[:1] for api in row if api not in SHADER]
        counts = {api: Counter(row[api] for row in self.reach) for api in apis}
        return [{"api": api, "reached": n["yes"], "asked": n.total() - n[""]} for api, n in counts.items()]

    @cached_property
    def failures(self) -> list[Row]:
        """A row for each failure, with its errors and targets. It names a `shader` or a set's `step`."""
        by_target = _groups((row for row in self.modules if row["failed"]), *SHADER, "target")
        failed = _groups(
            (rows[0] | {"error": _merged_errors(rows)} for _, rows in by_target), *SHADER, "error"
        )
        of_shaders = [(*key, _distinct(rows, "target"), "") for key, rows in failed]
        steps = _over_targets(self.build.failed_steps)
        of_steps = [(set_name, "", error, targets, step) for set_name, step, error, targets in steps]
        return _summary_rows("failures", [*of_shaders, *of_steps])

    @cached_property
    def unchecked(self) -> list[Row]:
        """A row for each budget or pipeline check that did not run, with the reason and its targets."""
        return _summary_rows("unchecked", _over_targets(self.build.unchecked))

    @cached_property
    def gpus(self) -> list[Row]:
        """A row of GPU figures for each module and GPU, in the order of `modules`."""
        found = grouped(self.build.gpus, key := itemgetter(*MODULE))
        rows = (row for module in self.modules for row in found.get(key(module), ()))
        # A frame that was stored has a list here, or nothing if an earlier release made it.
        return [row | {"over_budget": tuple(row.get("over_budget", ()))} for row in rows]

    @cached_property
    def drivers(self) -> list[Row]:
        """A row for each GPU: its driver, how many modules are measured whole, and how many are not."""
        found = []
        for gpu, rows in grouped(self.gpus, itemgetter("gpu")).items():
            gaps = sum(bool(row["not_measured"]) for row in rows)
            found.append((gpu, ", ".join(filter(None, _distinct(rows, "driver"))), len(rows) - gaps, gaps))
        return _summary_rows("drivers", found)
