"""The steps that open a set's drivers, and have them compile each shader's edited modules.

They publish no files.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shader_assets.engine.files import digest
from shader_assets.engine.step import FinishedJob, Recipe, RecipeResult, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.gpu import installed
from shader_assets.gpu.jobs import MeasurePipeline, Member, ProbeDriver
from shader_assets.gpu.model import Driver, MeasuredModule, Measurement
from shader_assets.gpu.pairings import pairings
from shader_assets.kinds import ALL_DRIVERS, DRIVERS, EDITED, GPU, MANIFEST
from shader_assets.project.model import CONFIG, PipelineMembers
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.chosen_entries import EntryPointChooser
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, layout_loader, modules_of


def add_steps(plan: SetPlan) -> None:
    """Adds to a set's plan a step that probes the drivers, and one that measures each shader with `gpus`."""
    measured = [shader for shader in plan.shaders if shader.settings.gpus]
    lines = {gpu.name: gpu.line for shader in measured for gpu in shader.settings.gpus or ()}
    found = {name: installed.find(name, plan.recorder) for name in lines}
    vulkan = TARGETS[plan.target].vulkan
    probes = [ProbeDriver(name, vulkan, driver.build, driver.boot) for name, driver in found.items()]
    plan.add_for_set(DRIVERS, ProbeDrivers(tuple(probes), tuple(lines.values())), [])
    if len(probes) > 1:
        plan.add_for_set(ALL_DRIVERS, RequireAllDrivers(), [plan.asset(DRIVERS)])
    listed: dict[str, list[PipelineMembers]] = {}
    for pipeline in plan.pipelines:
        for path in dict(pipeline.members):
            listed.setdefault(path, []).append(pipeline)
    for shader in measured:
        pipelines = tuple(listed.get(shader.path, ()))
        members = (path for pipeline in pipelines for path, _ in pipeline.members)
        paths = dict.fromkeys([shader.path, *members])
        # The layout can change while the edited bytes do not.
        needs = [plan.asset_at(kind, path) for path in paths for kind in (EDITED, MANIFEST)]
        recipe = Measure(tuple(gpu.name for gpu in shader.settings.gpus or ()), pipelines)
        plan.add(GPU, shader, recipe, [*needs, plan.asset(DRIVERS)])


class ProbeDrivers(Recipe, frozen=True):
    """The recipe that opens each driver that a set uses. Its value lists a `Driver` for each probe.

    Every measuring step needs it, so a missing driver is one failure and not one for each shader. It fails
    only if no driver opens, so that the others are measured on. `RequireAllDrivers` fails the build then.
    """

    probes: tuple[ProbeDriver, ...]
    lines: tuple[int | None, ...]
    """The line of shaders.toml that names each probe's GPU."""

    async def make(self, work: Work) -> RecipeResult:
        """Runs the probes, and returns the drivers. Raises ShaderError if none opens."""
        done = await work.attempt(self.probes)
        drivers = list(map(_probed, done, self.probes, self.lines))
        if all(driver.errors for driver in drivers):
            raise ShaderError(_errors(drivers))
        return RecipeResult(drivers, provisional=any(driver.errors for driver in drivers))


class RequireAllDrivers(Recipe, frozen=True):
    """The recipe that fails if only some of a set's drivers have opened. It needs `ProbeDrivers`."""

    async def make(self, work: Work) -> RecipeResult:
        """Raises ShaderError with the reason for each GPU that is not open."""
        if errors := _errors(modules_of(work.inputs, Driver)):
            raise ShaderError(errors)
        return RecipeResult()


def _probed(done: FinishedJob[Driver], probe: ProbeDriver, line: int | None) -> Driver:
    """Returns the driver that a probe has opened, or one with the probe's errors.

    An error about the chip's name is put at its `line` of shaders.toml. Any other is the machine's, and may
    be the same for several GPUs.
    """
    if done.value:
        return done.value
    text = _driver_message(done)
    error = Diagnostic(f"gpus: {text}", CONFIG, line) if f"`{probe.gpu}`" in text else Diagnostic(text)
    return Driver(probe.gpu, errors=(error,))


def _errors(drivers: Sequence[Driver]) -> list[Diagnostic]:
    """Returns the errors of the drivers that have not opened, each once."""
    return list(dict.fromkeys(error for driver in drivers for error in driver.errors))


def _driver_message(done: FinishedJob[Any]) -> str:
    """Returns a failed job's messages as one text, with "the driver" in place of "the compiler"."""
    return "; ".join(message.text.replace("the compiler", "the driver", 1) for message in done.diagnostics)


class _Request(Struct, frozen=True):
    """Modules to be compiled as one pipeline: those of a listed pipeline, or one module alone."""

    pipeline: str | None
    """The listed pipeline's name, or None for a module alone."""
    members: Sequence[EditedModule]
    is_supplement: bool = False
    """Whether the module is measured alone to make up for the skipped combinations of a listed pipeline.

    Only vertex and fragment shaders have partners, so other stages' measurements are then dropped.
    """

    def job(self, driver: Driver, vulkan: int) -> MeasurePipeline:
        """Returns the job that measures these modules on a driver, under Vulkan 1.`vulkan`."""
        members = tuple(Member(member.binary.spirv, member.binary.layout) for member in self.members)
        size = sum(member.binary.figures["size"] for member in self.members)
        return MeasurePipeline(driver, vulkan, members, self.pipeline is not None, size)

    def measurements(
        self, done: FinishedJob[list[list[Measurement]]]
    ) -> Iterator[tuple[ModuleName, Measurement]]:
        """Yields each measurement in the result of this request's job, after the name of its module.

        If the job failed, each module gets one measurement with the failure as its reason.
        """
        given = done.value or [[Measurement("", "", reason=_driver_message(done))]] * len(self.members)
        for member, measurements in zip(self.members, given, strict=True):
            for measurement in measurements:
                if not self.is_supplement or measurement.stage in ("", "vertex", "fragment"):
                    yield member.name, replace(measurement, pipeline=self.pipeline)


class Measure(Recipe, frozen=True):
    """The recipe that measures one shader's modules on each of its GPUs. Its value lists `MeasuredModule`s.

    It needs the set's drivers, and the edit steps of its shader and of each member of `pipelines`.
    """

    gpus: tuple[str, ...]
    pipelines: tuple[PipelineMembers, ...]
    """The listed pipelines that the shader is part of."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns a `MeasuredModule` for each module and GPU.

        If a job has failed, the result is provisional, so that the next build tries again.
        """
        known = {driver.gpu: driver for driver in modules_of(work.inputs_of(DRIVERS), Driver)}
        drivers = [known[name] for name in self.gpus if not known[name].errors]
        edited = modules_of(work.inputs_of(EDITED), EditedModule)
        own = [module for module in edited if module.name.source == work.step.subject]
        if TARGETS[work.step.partition].obeys_vulkan:
            found = await _measure(work, list(self._requests(work, own, edited)), drivers)
        else:
            refusal = Measurement("", "", reason=f"no Vulkan driver takes a module for {work.step.partition}")
            found = {(module.name, driver): [refusal] for module in own for driver in drivers}
        value = [
            MeasuredModule(module.name, driver.gpu, driver.description, _distinct(found[module.name, driver]))
            for module in own
            for driver in drivers
        ]
        value = _with_origins(value, drivers, edited)
        version = digest(msgspec.msgpack.encode([drivers, value]))
        return RecipeResult(value, version=version, provisional=bool(work.diagnostics))

    def _requests(
        self, work: Work, own: Sequence[EditedModule], edited: Sequence[EditedModule]
    ) -> Iterator[_Request]:
        """Yields the pipelines to compile, so that each of the shader's `own` modules is measured.

        These are the combinations of variants in its listed pipelines, drawn from `edited`. A module is also
        compiled alone if it is in no combination, or if some combinations of its pipeline are skipped. So
        are the entry points that no pipeline takes from a module with several.
        """
        wanted, covered, partly = {module.name.path for module in own}, set[str](), set[str]()
        chooser = EntryPointChooser(work, layout_loader(work.load))
        layouts = {module.name: module.binary.layout for module in edited}
        for pipeline in self.pipelines:
            taken = chooser.taken_by(pipeline, layouts, must_have=False)
            modules = [_with_layout(module, taken[module.name]) for module in edited if module.name in taken]
            combinations, is_whole = pairings(pipeline, modules)
            for members in combinations:
                if paths := wanted.intersection(member.name.path for member in members):
                    (covered if is_whole else partly).update(paths)
                    yield _Request(pipeline.name, members)
        for module in own:
            if module.name.path in partly or module.name.path not in covered:
                yield _Request(None, [module], module.name.path in partly)
            if module.name.path in covered and (rest := chooser.left(module.name, layouts[module.name])):
                yield _Request(None, [_with_layout(module, rest)])


def _with_layout(module: EditedModule, layout: str) -> EditedModule:
    """Returns a module with the layout that has this digest, which may have only some of its entry points."""
    return replace(module, binary=replace(module.binary, layout=layout))


async def _measure(
    work: Work, requests: Sequence[_Request], drivers: Sequence[Driver]
) -> dict[tuple[ModuleName, Driver], list[Measurement]]:
    """Runs every request on every driver, and returns the measurements by module name and driver.

    A job that fails costs only its own figures, and gives a warning.
    """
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


def _with_origins(
    results: Sequence[MeasuredModule], drivers: Sequence[Driver], edited: Sequence[EditedModule]
) -> list[MeasuredModule]:
    """Returns one shader's results with their `build` and `code`, which say what their figures came from.

    `edited` has the modules of that shader, and of the others in its pipelines.
    """
    builds, sources = {driver.gpu: driver.build for driver in drivers}, {r.name.source for r in results}
    spirv = {module.name: module.binary.spirv for module in edited}
    partners = digest("".join(sorted(spirv[name] for name in spirv if name.source not in sources)).encode())
    codes = {name: digest((own + partners).encode())[:16] for name, own in spirv.items()}
    return [replace(result, build=builds.get(result.gpu, ""), code=codes[result.name]) for result in results]


def _distinct(measurements: Sequence[Measurement]) -> tuple[Measurement, ...]:
    """Returns a module's measurements, without repeats of an entry point's figures in one pipeline.

    A module mostly costs the same beside each variant of another stage.
    """
    first: dict[object, Measurement] = {}
    for measurement in measurements:
        place = measurement.pipeline, measurement.entry, measurement.program
        first.setdefault((*place, measurement.reason, *measurement.figures.items()), measurement)
    return tuple(first.values())
