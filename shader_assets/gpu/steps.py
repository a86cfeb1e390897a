"""Has each of a shader's drivers compile its shipped modules. These steps publish nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shader_assets.engine.files import digest
from shader_assets.engine.step import Done, Product, Recipe, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.gpu import installed
from shader_assets.gpu.installed import DEVICE
from shader_assets.gpu.jobs import MeasurePipeline, Member, ProbeDriver, missing_radv
from shader_assets.gpu.model import Driver, MeasuredModule, Measurement
from shader_assets.gpu.pairings import pairings
from shader_assets.kinds import DRIVERS, EDITED, GPU, MANIFEST
from shader_assets.project.model import CONFIG, PipelineMembers
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, modules_of


def add_steps(plan: SetPlan) -> None:
    measured = [each for each in plan.shaders if each.settings.gpus]
    lines = {gpu.name: gpu.line for each in measured for gpu in each.settings.gpus or ()}
    found = {name: installed.find(name, plan.recorder) for name in lines}
    vulkan = TARGETS[plan.target].vulkan
    probes = [ProbeDriver(name, vulkan, driver.build, driver.boot) for name, driver in found.items()]
    plan.add_for_set(DRIVERS, ProbeDrivers(tuple(probes), tuple(lines.values())), [])
    listed: dict[str, list[PipelineMembers]] = {}
    for pipeline in plan.pipelines:
        for path in dict(pipeline.members):
            listed.setdefault(path, []).append(pipeline)
    for shader in measured:
        pipelines = tuple(listed.get(shader.path, ()))
        paths = dict.fromkeys([shader.path, *(path for each in pipelines for path, _ in each.members)])
        # The layout can change while the edited bytes do not.
        needs = [kind.asset(plan.set.name, path) for path in paths for kind in (EDITED, MANIFEST)]
        recipe = Measure(tuple(gpu.name for gpu in shader.settings.gpus or ()), pipelines)
        plan.add(GPU, shader, recipe, [*needs, plan.asset(DRIVERS)])


class ProbeDrivers(Recipe, frozen=True):
    """Its value lists a `Driver` for each probe. A driver that is missing fails this step alone."""

    probes: tuple[ProbeDriver, ...]
    lines: tuple[int | None, ...]
    """Where the settings name each GPU."""

    async def make(self, work: Work) -> Product:
        if not all(probe.build for probe in self.probes):
            raise ShaderError(missing_radv())
        done = await work.attempt(self.probes)
        return Product(work.report(list(map(_with_plain_crash, done, self.probes, self.lines))))


def _with_plain_crash(done: Done[Driver], probe: ProbeDriver, line: int | None) -> Done[Driver]:
    """RADV ends the process when it is given a name that it does not know."""
    if not done.crashed:
        return done
    text = f"gpus: `{probe.gpu}`: {_about_driver(done)}"
    if probe.gpu != DEVICE and "Unknown family" in text:
        text = (
            f"gpus: this Mesa knows no chip `{probe.gpu}`; its names are like polaris10, navi21 and gfx1100"
        )
    return replace(done, diagnostics=(Diagnostic(text, CONFIG, line),))


def _about_driver(done: Done[Any]) -> str:
    return "; ".join(each.text.replace("the compiler", "the driver", 1) for each in done.diagnostics)


class _Request(Struct, frozen=True):
    pipeline: str | None
    members: Sequence[EditedModule]
    is_stand_in: bool = False
    """Whether a generated partner stands in for the variants that the module is not compiled with."""

    def job(self, driver: Driver, vulkan: int) -> MeasurePipeline:
        members = tuple(Member(each.binary.spirv, each.binary.layout) for each in self.members)
        size = sum(each.binary.figures["size"] for each in self.members)
        return MeasurePipeline(driver, vulkan, members, self.pipeline is not None, size)

    def measurements(self, done: Done[list[list[Measurement]]]) -> Iterator[tuple[ModuleName, Measurement]]:
        given = done.value or [[Measurement("", "", reason=_about_driver(done))]] * len(self.members)
        for member, measurements in zip(self.members, given, strict=True):
            for each in measurements:
                if not self.is_stand_in or each.stage in ("", "vertex", "fragment"):
                    yield member.name, replace(each, pipeline=self.pipeline)


class Measure(Recipe, frozen=True):
    """Needs the drivers, and the edited steps of its shader and of each member of `pipelines`."""

    gpus: tuple[str, ...]
    pipelines: tuple[PipelineMembers, ...]

    async def make(self, work: Work) -> Product:
        known = {each.gpu: each for each in modules_of(work.inputs_of(DRIVERS), Driver)}
        drivers = [known[name] for name in self.gpus]
        edited = modules_of(work.inputs_of(EDITED), EditedModule)
        own = [each for each in edited if each.name.source == work.step.subject]
        if TARGETS[work.step.partition].env.startswith("vulkan"):
            found = await _measure(work, list(self._requests(own, edited)), drivers)
        else:
            refusal = Measurement("", "", reason=f"no Vulkan driver takes a module for {work.step.partition}")
            found = {(each.name, driver): [refusal] for each in own for driver in drivers}
        value = [
            MeasuredModule(each.name, driver.gpu, driver.description, _distinct(found[each.name, driver]))
            for each in own
            for driver in drivers
        ]
        version = digest(msgspec.msgpack.encode([drivers, value]))
        return Product(value, version=version, provisional=bool(work.diagnostics))

    def _requests(self, own: Sequence[EditedModule], edited: Sequence[EditedModule]) -> Iterator[_Request]:
        """Each listed pipeline that has one of the `own` modules, and alone those that it leaves in doubt."""
        wanted, covered, partly = {each.name.path for each in own}, set[str](), set[str]()
        for pipeline in self.pipelines:
            combinations, is_whole = pairings(pipeline, edited)
            for members in combinations:
                if paths := wanted.intersection(each.name.path for each in members):
                    (covered if is_whole else partly).update(paths)
                    yield _Request(pipeline.name, members)
        for each in own:
            if each.name.path in partly or each.name.path not in covered:
                yield _Request(None, [each], each.name.path in partly)


async def _measure(
    work: Work, requests: Sequence[_Request], drivers: Sequence[Driver]
) -> dict[tuple[ModuleName, Driver], list[Measurement]]:
    """A job that fails costs only its own figures, and gives a warning."""
    asked, found = list(product(requests, drivers)), defaultdict(list)
    vulkan = TARGETS[work.step.partition].vulkan
    done = await work.attempt([request.job(driver, vulkan) for request, driver in asked])
    for (request, driver), result in zip(asked, done, strict=True):
        for name, measurement in request.measurements(result):
            found[name, driver].append(measurement)
            if result.value is None and name.source == work.step.subject:
                text = f"{name.path} is not measured on {driver.gpu}: {measurement.reason}"
                work.diagnostics.append(Diagnostic(text, level="warning"))
    return found


def _distinct(measurements: Sequence[Measurement]) -> tuple[Measurement, ...]:
    """A module mostly costs the same beside each variant of another stage."""
    first: dict[object, Measurement] = {}
    for each in measurements:
        first.setdefault((each.pipeline, each.entry, each.program, each.reason, *each.figures.items()), each)
    return tuple(first.values())
