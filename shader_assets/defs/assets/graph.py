"""Groups the steps of a plan, over all targets, into assets and checks.

Dagster keeps two hashes for an asset. Its data version identifies what was built, and its code version how:
here, with which settings. Dagster shows an asset as out of date when its code version, or the data version of
an input, has changed since it was built.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import TopologicalSorter

import msgspec
from msgspec import Struct, structs

from shader_assets import kinds
from shader_assets.base.grouping import grouped
from shader_assets.builder import Plan
from shader_assets.engine.files import digest, version_of
from shader_assets.engine.kind import Kind
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.engine.step import Step, step_id
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.project.lineage import Lineage
from shader_assets.project.model import DagsterSettings

REPORT = "report"
"""The name of the one asset that is about the whole project."""
NOT_BUILT = "not built"
"""The data version of an asset in a target that it has no step for."""
FAILED = "failed"
"""The data version of a `report` that was recorded only to show the figures of a run that failed."""
MODULES = "modules"
"""With `assets = "set"`, what stands for a shader's path in the names of assets."""
GPU_COST = "gpu_cost"
"""The name of the check on each GPU asset. The other checks are about a whole set, or the project."""
_REPORT_KIND = Kind(
    REPORT,
    "set",
    REPORT,
    label="pandas",
    description="A report of every module's size, descriptors, capabilities and build time.",
)


class Asset(Struct, frozen=True):
    """An asset that runs build: one kind of step, for a shader or for a set, in all targets."""

    name: str
    kind: Kind
    set: str
    """Empty for the report."""
    shader: str | None
    """None if it is about a whole set."""
    members: tuple[str, ...]
    """The `Step.asset` of its steps. There are several only with `assets = "set"`."""
    deps: tuple[str, ...]
    """The built assets that it needs in any target."""
    sources: tuple[str, ...]
    """The source assets that it is compiled from."""
    code_version: str
    """A hash of its steps' settings."""
    targets: tuple[str, ...] = ()
    """The targets for which it has steps. The report has none."""


class Source(Struct, frozen=True):
    """An asset that people edit and no run builds: a shader, an include, or all of a set's files."""

    name: str
    files: tuple[str, ...]
    set: str | None
    """None for an include."""
    language: str = "file"


class Check(Struct, frozen=True):
    """A check, such as `validation`, on one set. Dagster shows it on the page of `asset`."""

    name: str
    set: str
    """Empty for one about the whole project."""
    asset: str

    @property
    def dagster_name(self) -> str:
        """The check's name in Dagster. On `report`, which several sets share, the set's name goes first."""
        return f"{self.set}_{self.name}" if self.asset == REPORT and self.set else self.name


class Shape(Struct, frozen=True):
    """All of a project that its Dagster definitions are made from. When it changes, they must be reloaded."""

    assets: dict[str, Asset]
    sources: dict[str, Source]
    checks: list[Check]
    targets: tuple[str, ...]
    settings: DagsterSettings
    removed: dict[str, list[str]]
    """Assets that have gone and still have a history, each with the path of its key."""


def short_hash(value: object) -> str:
    """Returns 16 characters of a hash of any value that msgspec can encode."""
    return digest(msgspec.msgpack.encode(value))[:16]


class Graph:
    """A project's assets, sources and checks, with the steps behind each, as of one plan.

    `assets` has each asset after those that it depends on. Assets go by their names without any prefix, such
    as `forward/lit.frag.spv`.
    """

    def __init__(self, planned: Plan, shape: Shape | None = None) -> None:
        """Derives the assets from the plan's steps, or takes a saved `shape` in their place.

        Raises ConfigError if a source and an output would have the same name.
        """
        self.planned, self.project = planned, planned.project
        self.by_id = {step.id: step for step in planned.steps}
        self.bookkeeping = self.project.out / BOOKKEEPING / "dagster"
        """The hidden folder, in the output folder, for the files that runs and the sensor share."""
        self.removed_file = self.bookkeeping / "removed.json"
        self._by_set = grouped(planned.steps, lambda step: step.set)
        self.sources: dict[str, Source] = {}
        self._per_set = self.project.dagster.assets == "set"
        self._shaders = {(s.name, shader.path): shader for s in self.project.sets for shader in s.shaders}
        outside = [(key, shader.alias) for key, shader in self._shaders.items() if shader.alias]
        self.aliases = dict(outside)
        """The alias of each shader outside the project's folder, by its set and its path."""
        self.outside_paths = {(set_name, alias): path for (set_name, path), alias in outside}
        """The reverse of `aliases`."""
        self._lineage = Lineage(planned.files.read)
        self._asset_of: dict[str, str] = {}
        """The asset of each `Step.asset`."""
        self.shape = shape or self._shape()
        self.assets, self.sources, self.checks = self.shape.assets, self.shape.sources, self.shape.checks
        self.sets = grouped((n for n in self.assets if n != REPORT), lambda name: self.assets[name].set)
        """The names of the assets of each set that has any."""

    def _shape(self) -> Shape:
        """Returns the assets, sources and checks that the plan's steps give, and fills `_asset_of`."""
        asset_steps = [step for step in self.planned.steps if step.kind.is_asset]
        for step in asset_steps:
            is_merged = self._per_set and step.scope == "shader"
            name = step.kind.asset(step.set, MODULES, step.partition) if is_merged else step.asset
            self._asset_of[step.asset] = name
        by_asset = grouped(asset_steps, lambda step: self._asset_of[step.asset])
        found = {name: self._asset(name, steps) for name, steps in by_asset.items()}
        checks = list(self._checks(found))
        found[REPORT] = self._report(found, checks)
        # A check runs with its asset, and the report shows its result. So both follow the check's settings.
        for check in (check for check in checks if check.name == "validation"):
            recipes = [s.recipe for s in self._by_set.get(check.set, ()) if s.kind.checks]
            warnings = [warning.text for warning in self.unmatched_sources(check.set)]
            for name in dict.fromkeys([check.asset, REPORT]):
                code_version = short_hash([found[name].code_version, check, recipes, *warnings])
                found[name] = structs.replace(found[name], code_version=code_version)
        # Shaders' assets first: the checks on a set's own asset are about all of them.
        order = TopologicalSorter({name: asset.deps for name, asset in found.items()}).static_order()
        assets = {name: found[name] for name in sorted(order, key=lambda n: found[n].kind.scope == "set")}
        for name in self.sources.keys() & assets.keys():
            raise ConfigError(f"{name} would name both a source and an output; rename the set `source`")
        present = assets.keys() | self.sources.keys()
        removed = {name: path for name, path in self._removed().items() if name not in present}
        return Shape(assets, self.sources, checks, self.project.targets, self.project.dagster, removed)

    def _removed(self) -> dict[str, list[str]]:
        """Returns the parts of each removed asset's Dagster key, by name, from the last run's file.

        Dagster's event log has the same list, but cannot be asked while the definitions load.
        """
        try:
            return msgspec.json.decode(self.removed_file.read_bytes(), type=dict[str, list[str]])
        except (OSError, msgspec.DecodeError):
            return {}

    def _asset(self, name: str, steps: Sequence[Step]) -> Asset:
        """Returns the asset `name` that consists of `steps`, which are of one kind and may span targets."""
        first = steps[0]
        roots = dict.fromkeys(step.subject for step in steps if step.scope == "shader" and not step.needs)
        parts = self._with_helper_steps(steps)
        # The drivers are the machine's, and the definitions are the same on any.
        settings = [(step.id, step.recipe) for step in parts if step.kind is not kinds.DRIVERS]
        return Asset(
            name,
            first.kind,
            first.set,
            shader=None if self._per_set or first.scope == "set" else first.shader_name,
            members=tuple(dict.fromkeys(step.asset for step in steps)),
            deps=self._deps(parts),
            sources=self._sources(first.set, roots) if roots else (),
            code_version=short_hash(settings),
            targets=tuple(dict.fromkeys(step.partition for step in steps)),
        )

    def _with_helper_steps(self, steps: Sequence[Step]) -> list[Step]:
        """Returns `steps`, and the steps that they need, directly or through each other, which are no assets.

        Such a step counts toward the assets that need it, with its settings and its own needs.
        """
        needed = (self.by_id[need] for step in steps for need in step.need_ids)
        helpers = [step for step in needed if not step.kind.is_asset]
        return [*steps, *(self._with_helper_steps(helpers) if helpers else ())]

    def _deps(self, steps: Iterable[Step]) -> tuple[str, ...]:
        """Returns the names of the assets that these steps need directly, each once."""
        needs = (need for step in steps for need in step.needs)
        return tuple(dict.fromkeys(self._asset_of[need] for need in needs if need in self._asset_of))

    def _sources(self, set_name: str, shaders: Iterable[str]) -> tuple[str, ...]:
        """Returns the names of the source assets for some shaders of a set and all that they may include.

        It adds those assets to `sources`.
        """
        files = dict.fromkeys(
            file for path in shaders for file in self._lineage.files(self._shaders[set_name, path])
        )
        if self._per_set:
            name = f"source/{set_name}"
            self.sources[name] = Source(name, tuple(files), set_name)
            return (name,)
        for file in files:
            name = f"source/{file}"
            if file in shaders:
                self.sources[name] = Source(name, (file,), set_name, self._shaders[set_name, file].language)
            elif name not in self.sources:
                self.sources[name] = Source(name, (file,), None)
        return tuple(f"source/{file}" for file in files)

    def _checks(self, assets: Mapping[str, Asset]) -> Iterator[Check]:
        """Yields the checks of each set, of each GPU asset, and of the whole project."""
        budgeted = {step.set for step in self.planned.steps if step.kind in (kinds.BUDGET, kinds.GPU_BUDGET)}
        own = {(asset.set, asset.kind): name for name, asset in assets.items() if asset.shader is None}
        for name in (shader_set.name for shader_set in self.project.sets):
            # Every check must belong to an asset. This one is redone whenever a module of the set changes.
            checked = own.get((name, kinds.CPP)) or own.get((name, kinds.RUST)) or REPORT
            for check in ("validation", "compatible_layout", "reproducible"):
                yield Check(check, name, checked)
            if name in budgeted:
                yield Check("budgets", name, checked)
            if any(step.kind is kinds.ALL_DRIVERS for step in self._by_set.get(name, ())):
                yield Check("gpu_drivers", name, checked)
            if pipelines := own.get((name, kinds.PIPELINE)):
                yield Check("pipeline_links", name, pipelines)
        yield from (Check(GPU_COST, a.set, a.name) for a in assets.values() if a.kind is kinds.GPU)
        yield Check("compatible_sets", "", REPORT)

    def _report(self, assets: Mapping[str, Asset], checks: Iterable[Check]) -> Asset:
        """Returns the asset `report`, which depends on the edited modules of every set."""
        # Through a set's arrays where it has them, so that the lineage has one edge a set.
        checked = {check.set: check.asset for check in checks if check.name == "validation"}
        edited = [a.name for a in assets.values() if a.kind is kinds.EDITED and checked[a.set] == REPORT]
        deps = (*(name for name in checked.values() if name != REPORT), *edited)
        # It follows the list of assets, so that any one's removal brings a run, which removes its files.
        return Asset(REPORT, _REPORT_KIND, "", None, (), deps, (), short_hash(list(assets)))

    @cached_property
    def version_of_shape(self) -> str:
        """A hash that changes whenever the Dagster definitions would."""
        return short_hash(self.shape)

    @cached_property
    def version_of_drivers(self) -> str:
        """A hash that changes when one of this machine's GPU drivers comes, goes or is replaced."""
        return short_hash([step.recipe for step in self.planned.steps if step.kind is kinds.DRIVERS])

    def steps(self, name: str, target: str) -> list[Step]:
        """Returns the steps of the asset `name` in one target. There are none if it is not built there."""
        members = self.assets[name].members if name in self.assets else ()
        return [step for member in members if (step := self.by_id.get(step_id(target, member)))]

    def steps_of_set(self, set_name: str, target: str, *of_kinds: Kind) -> list[Step]:
        """Returns a set's steps in one target: those of the given kinds, or all if none is given."""
        steps = (step for step in self._by_set.get(set_name, ()) if step.partition == target)
        return [step for step in steps if not of_kinds or step.kind in of_kinds]

    def checked_assets(self, name: str) -> list[str]:
        """Returns the assets that the checks on the asset `name` examine, although they are not its inputs.

        For `report` they are the assets that its page describes. When one is rebuilt, `name` must run again.
        """
        if name == REPORT:
            of_shaders = (asset for asset in self.assets.values() if asset.kind.scope == "shader")
            return [asset.name for asset in of_shaders if asset.kind is not kinds.COMPILED]
        asset = self.assets[name]
        if asset.kind.scope == "set" and Check("validation", asset.set, name) in self.checks:
            measured = set(self._deps(s for s in self._by_set[asset.set] if s.kind is kinds.GPU_BUDGET))
            if Check("gpu_drivers", asset.set, name) in self.checks:  # A new driver redoes the GPU assets.
                measured = {n for n in self.sets[asset.set] if self.assets[n].kind is kinds.GPU}
            return [n for n in self.sets[asset.set] if self.assets[n].kind is kinds.MANIFEST or n in measured]
        return []

    def unmatched_sources(self, set_name: str) -> list[Diagnostic]:
        """Returns the project's warnings that a glob in a set's `sources` matches no shader."""
        starts = (f"sets.{set_name}.sources", "found no shaders")
        return [warning for warning in self.project.warnings if warning.text.startswith(starts)]

    def manifest_of(self, name: str) -> str | None:
        """Returns the manifest asset whose layout a `.spv` or `.dxil` asset shows too. Others have none."""
        asset = self.assets[name]
        manifest = kinds.MANIFEST.asset(asset.set, asset.shader or MODULES)
        return manifest if asset.kind is kinds.EDITED and manifest in self.assets else None

    def deps_in(self, name: str, target: str) -> tuple[str, ...]:
        """Returns the assets that the asset `name` needs in one target.

        `Asset.deps` may have more, since Dagster has one graph for all targets.
        """
        if name == REPORT:
            return self.assets[name].deps
        return self._deps(self._with_helper_steps(self.steps(name, target)))

    def versioned_steps(self, name: str, target: str) -> list[Step]:
        """Returns the steps whose results make up an asset's data version in one target.

        They are its own, except that `report` has none and takes those of its inputs.
        """
        names = self.assets[name].deps if name == REPORT else [name]
        return [step for asset in names for step in self.steps(asset, target)]

    def version(self, name: str, target: str, versions: Mapping[str, str]) -> str | None:
        """Returns an asset's data version in one target, from `versions`, which has each step's by its id.

        It is None if one of its steps has no version, and `NOT_BUILT` if it has no steps in that target.
        """
        ids = [step.id for step in self.versioned_steps(name, target)]
        if not all(key in versions for key in ids):
            return None
        return version_of([versions[key] for key in ids]) if ids else NOT_BUILT

    def source_version(self, source: Source) -> str:
        """Returns the data version of a source asset: a hash of its files' bytes."""
        return version_of([self.planned.files.digest(file) or "missing" for file in source.files])
