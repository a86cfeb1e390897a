"""A plan's steps, of all targets, folded into assets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import TopologicalSorter

import msgspec
from msgspec import Struct, structs

from shader_assets.builder import Plan
from shader_assets.engine.files import digest, version_of
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.engine.step import Step, step_id
from shader_assets.errors import ConfigError
from shader_assets.kinds import (
    BUDGET,
    CHECKS,
    COMPILED,
    CPP,
    DRIVERS,
    EDITED,
    GPU,
    GPU_BUDGET,
    MANIFEST,
    PIPELINE,
    RUST,
    Kind,
)
from shader_assets.project.lineage import Lineage
from shader_assets.project.model import DagsterSettings

REPORT = "report"
NOT_BUILT = "not built"
"""The data version of an asset in a target that it has no step for."""
GPU_COST = "gpu_cost"
"""The check on each GPU asset. The others are about a whole set."""
_REPORT_KIND = Kind(
    REPORT,
    "set",
    REPORT,
    label="pandas",
    description="Sizes, resources, capabilities and times of every module.",
)


class Asset(Struct, frozen=True):
    name: str
    kind: Kind
    set: str
    """Empty for the report."""
    shader: str | None
    """None if it is about a whole set."""
    members: tuple[str, ...]
    """The `Step.asset` of the steps that it stands for."""
    deps: tuple[str, ...]
    sources: tuple[str, ...]
    code_version: str
    """Follows its settings."""


class Source(Struct, frozen=True):
    name: str
    files: tuple[str, ...]
    set: str | None
    """None for an include."""
    language: str = "file"


class Check(Struct, frozen=True):
    name: str
    set: str
    """Empty for one about the whole project."""
    asset: str

    @property
    def dagster_name(self) -> str:
        return f"{self.set}_{self.name}" if self.asset == REPORT and self.set else self.name


class Shape(Struct, frozen=True):
    """All that the definitions are made from."""

    assets: dict[str, Asset]
    sources: dict[str, Source]
    checks: list[Check]
    targets: tuple[str, ...]
    settings: DagsterSettings
    removed: dict[str, list[str]]
    """Assets that have gone and still have a history, each with the path of its key."""


def short_hash(value: object) -> str:
    return digest(msgspec.msgpack.encode(value))[:16]


class Graph:
    """`assets` has each asset after those that it depends on."""

    def __init__(self, planned: Plan, shape: Shape | None = None) -> None:
        """`shape` takes the place of the one that the plan's steps give."""
        self.planned, self.project = planned, planned.project
        self.by_id = {step.id: step for step in planned.steps}
        self.bookkeeping = self.project.out / BOOKKEEPING / "dagster"
        self.removed_file = self.bookkeeping / "removed.json"
        self._by_set: dict[str, list[Step]] = {}
        for step in planned.steps:
            self._by_set.setdefault(step.set, []).append(step)
        self.sources: dict[str, Source] = {}
        self._per_set = self.project.dagster.assets == "set"
        self._shaders = {
            (each.name, shader.path): shader for each in self.project.sets for shader in each.shaders
        }
        self._lineage = Lineage(planned.files.read)
        self.owners: dict[str, str] = {}
        """The asset of each `Step.asset`."""
        self.shape = shape or self._shape()
        self.assets, self.sources, self.checks = self.shape.assets, self.shape.sources, self.shape.checks
        self.sets: dict[str, list[str]] = {}
        """The assets of each set that has any."""
        for asset in (each for each in self.assets.values() if each.set):
            self.sets.setdefault(asset.set, []).append(asset.name)

    def _shape(self) -> Shape:
        grouped: dict[str, list[Step]] = {}
        for step in (each for each in self.planned.steps if each.kind.is_asset):
            is_pooled = self._per_set and step.scope == "shader"
            self.owners[step.asset] = name = step.kind.asset(step.set, "modules") if is_pooled else step.asset
            grouped.setdefault(name, []).append(step)
        found = {name: self._asset(name, steps) for name, steps in grouped.items()}
        checks = list(self._checks(found))
        found[REPORT] = self._report(found, checks)
        # A check runs with its asset, and the report shows its result. So both follow the check's settings.
        for check in (each for each in checks if each.name == "validation"):
            judged_by = [s.recipe for s in self._by_set.get(check.set, ()) if s.kind in CHECKS]
            for name in dict.fromkeys([check.asset, REPORT]):
                code_version = short_hash([found[name].code_version, check, judged_by])
                found[name] = structs.replace(found[name], code_version=code_version)
        # Shaders' assets first: the checks on a set's own asset are about all of them.
        order = TopologicalSorter({name: asset.deps for name, asset in found.items()}).static_order()
        assets = {name: found[name] for name in sorted(order, key=lambda n: found[n].kind.scope == "set")}
        for name in self.sources.keys() & assets.keys():
            raise ConfigError(f"{name} would name both a source and an output; rename the set `source`")
        removed = {
            name: path
            for name, path in self._removed().items()
            if name not in assets and name not in self.sources
        }
        return Shape(assets, self.sources, checks, self.project.targets, self.project.dagster, removed)

    def _removed(self) -> dict[str, list[str]]:
        """As the last run left it. Loading the definitions cannot ask the instance."""
        try:
            return msgspec.json.decode(self.removed_file.read_bytes(), type=dict[str, list[str]])
        except (OSError, msgspec.DecodeError):
            return {}

    def _asset(self, name: str, steps: Sequence[Step]) -> Asset:
        first = steps[0]
        roots = dict.fromkeys(step.subject for step in steps if step.scope == "shader" and not step.needs)
        parts = self._with_parts(steps)
        return Asset(
            name,
            first.kind,
            first.set,
            shader=None if self._per_set or first.scope == "set" else first.subject,
            members=tuple(dict.fromkeys(step.asset for step in steps)),
            deps=self._deps(parts),
            sources=self._sources(first.set, roots) if roots else (),
            # The drivers are the machine's, and the definitions are the same on any.
            code_version=short_hash([(step.id, step.recipe) for step in parts if step.kind is not DRIVERS]),
        )

    def _with_parts(self, steps: Sequence[Step]) -> list[Step]:
        """A step that is no asset counts toward those that need it, with its settings and its own needs."""
        needed = (self.by_id[need] for step in steps for need in step.need_ids)
        return [*steps, *(step for step in needed if not step.kind.is_asset)]

    def _deps(self, steps: Iterable[Step]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.owners[n] for step in steps for n in step.needs if n in self.owners))

    def _sources(self, set_name: str, shaders: Iterable[str]) -> tuple[str, ...]:
        files = dict.fromkeys(
            file for path in shaders for file in self._lineage.files(self._shaders[set_name, path])
        )
        if self._per_set:
            name = f"source/{set_name}"
            self.sources[name] = Source(name, tuple(files), set_name)
            return (name,)
        for file in files:
            name = f"source/{file}"
            if file in shaders or name not in self.sources:
                shader = self._shaders[set_name, file] if file in shaders else None
                self.sources[name] = (
                    Source(name, (file,), set_name, shader.language)
                    if shader
                    else Source(name, (file,), None)
                )
        return tuple(f"source/{file}" for file in files)

    def _checks(self, assets: Mapping[str, Asset]) -> Iterator[Check]:
        budgeted = {step.set for step in self.planned.steps if step.kind in (BUDGET, GPU_BUDGET)}
        own = {(asset.set, asset.kind): name for name, asset in assets.items() if asset.shader is None}
        for name in (each.name for each in self.project.sets):
            # Dagster hangs a check on an asset. This one is redone whenever a module of the set changes.
            anchor = own.get((name, CPP)) or own.get((name, RUST)) or REPORT
            for check in ("validation", "compatible_layout", "reproducible"):
                yield Check(check, name, anchor)
            if name in budgeted:
                yield Check("budgets", name, anchor)
            if pipelines := own.get((name, PIPELINE)):
                yield Check("pipeline_links", name, pipelines)
        yield from (Check(GPU_COST, each.set, name) for name, each in assets.items() if each.kind is GPU)
        yield Check("compatible_sets", "", REPORT)

    def _report(self, assets: Mapping[str, Asset], checks: Iterable[Check]) -> Asset:
        # Through a set's arrays where it has them, so that the lineage has one edge a set.
        anchors = {check.set: check.asset for check in checks if check.name == "validation"}
        edited = [a.name for a in assets.values() if a.kind is EDITED and anchors[a.set] == REPORT]
        deps = (*(name for name in anchors.values() if name != REPORT), *edited)
        # It follows the list of assets, so that any one's removal brings a run, which removes its files.
        return Asset(REPORT, _REPORT_KIND, "", None, (), deps, (), short_hash(list(assets)))

    @cached_property
    def version_of_shape(self) -> str:
        """Changes when the definitions would."""
        return short_hash(self.shape)

    @cached_property
    def version_of_drivers(self) -> str:
        """Changes when one of this machine's drivers comes, goes or is replaced."""
        return short_hash([step.recipe for step in self.planned.steps if step.kind is DRIVERS])

    def steps(self, name: str, target: str) -> list[Step]:
        members = self.assets[name].members if name in self.assets else ()
        return [step for member in members if (step := self.by_id.get(step_id(target, member)))]

    def steps_of_set(self, set_name: str, target: str, *kinds: Kind) -> list[Step]:
        """Of these kinds, or of any."""
        steps = self._by_set.get(set_name, ())
        return [step for step in steps if step.partition == target and (not kinds or step.kind in kinds)]

    def judged_by(self, name: str) -> list[str]:
        """The assets that its checks, or the report's page, are about without being its inputs."""
        if name == REPORT:
            return [
                n
                for n, each in self.assets.items()
                if each.kind.scope == "shader" and each.kind is not COMPILED
            ]
        if (asset := self.assets[name]).kind.scope == "set" and Check(
            "validation", asset.set, name
        ) in self.checks:
            limited = {n for step in self._by_set[asset.set] if step.kind is GPU_BUDGET for n in step.needs}
            measured = {self.owners[each] for each in limited if each in self.owners}
            return [n for n in self.sets[asset.set] if self.assets[n].kind is MANIFEST or n in measured]
        return []

    def deps_in(self, name: str, target: str) -> tuple[str, ...]:
        """Dagster has one graph for all targets. These are the assets that its own steps need in one."""
        if name == REPORT:
            return self.assets[name].deps
        return self._deps(self._with_parts(self.steps(name, target)))

    def version(self, name: str, target: str, versions: Mapping[str, str]) -> str | None:
        """An asset's data version, from its steps' by id. None if one of them has none."""
        names = self.assets[name].deps if name == REPORT else [name]
        ids = [step.id for each in names for step in self.steps(each, target)]
        if not all(each in versions for each in ids):
            return None
        return version_of([versions[each] for each in ids]) if ids else NOT_BUILT

    def source_version(self, source: Source) -> str:
        return version_of([self.planned.files.digest(file) or "missing" for file in source.files])
