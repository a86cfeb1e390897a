"""Measures modules on a GPU: chooses the pipelines to compile, and assigns their statistics to the stages."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from shader_assets.errors import ShaderError
from shader_assets.gpu import statistics
from shader_assets.gpu.model import Measurement, NotMeasuredError
from shader_assets.gpu.partners import partner_of
from shader_assets.gpu.process import DriverProcess
from shader_assets.gpu.statistics import Program
from shader_assets.layout.model import Layout
from shader_assets.layout.stages import ORDER, Stage, stages_of
from shader_assets.spirv.builtins import uses_builtin
from shader_assets.spirv.enums import BuiltIn
from shader_assets.spirv.target import STAGES


class LoadedModule(Struct, frozen=True):
    """An edited module's SPIR-V and its reflected layout, loaded from the cache."""

    spirv: bytes
    layout: Layout


def alone(gpu: DriverProcess, module: LoadedModule) -> list[Measurement]:
    """Measures each entry point of a module in a pipeline of its own, and returns the measurements.

    An entry point that cannot be measured gets a measurement with the reason, and so does a library.
    """
    found = []
    for stage in stages_of("", module.layout):
        try:
            found += _stage_measurements(gpu, stage, _compile_alone(gpu, stage, module.spirv))
        except NotMeasuredError as why:
            found.append(_unmeasured(stage, str(why)))
    return found or [Measurement("", "", reason="it is a library, with no entry point")]


def _compile_alone(gpu: DriverProcess, stage: Stage, spirv: bytes) -> list[Program]:
    """Compiles one entry point without its real pipeline, and returns the driver's programs for it.

    A vertex or fragment shader gets a generated partner for the other stage. Raises NotMeasuredError for any
    stage but those and compute, or if the driver cannot compile it.
    """
    kind = stage.entry.stage
    if kind == "compute":
        return gpu.compile([stage], [spirv], False)
    if kind not in ("vertex", "fragment"):
        gpu.require(stage.layout)  # If the driver lacks the stage, that is the better reason.
        raise NotMeasuredError(f"the {kind.replace('_', ' ')} stage is measured only in a listed pipeline")
    draws_points = _draws_points(stage, spirv)
    partner, layout = partner_of(stage.entry, draws_points)
    stages = [stage, Stage("", layout, 0)]
    return gpu.compile(stages, [spirv, partner], draws_points, STAGES[kind].flag)


def together(gpu: DriverProcess, modules: Sequence[LoadedModule]) -> list[list[Measurement]]:
    """Compiles the modules of a listed pipeline together, and returns each module's measurements.

    If the stages do not link, or the driver refuses them, every measurement has that reason and no figures.
    """
    from shader_assets.layout.link import link

    by_module = [stages_of(str(index), module.layout) for index, module in enumerate(modules)]
    try:
        link([(str(index), module.layout) for index, module in enumerate(modules)])
        stages = sorted(chain(*by_module), key=lambda stage: ORDER.index(stage.entry.stage))
        code = [modules[int(stage.module)].spirv for stage in stages]
        programs = gpu.compile(stages, code, any(map(_draws_points, stages, code)))
    except (ShaderError, NotMeasuredError) as error:
        why = str(error) if isinstance(error, NotMeasuredError) else "its pipeline does not link"
        library = [Measurement("", "", reason=why)]
        return [[_unmeasured(stage, why) for stage in own] or library for own in by_module]

    def measurements_of(stage: Stage) -> list[Measurement]:
        """Returns one stage's measurements, from the programs of the whole pipeline."""
        if sum(other.entry.stage == stage.entry.stage for other in stages) > 1:
            return [_unmeasured(stage, "the driver does not tell apart the shaders of one stage")]
        return _stage_measurements(gpu, stage, programs)

    return [[found for stage in own for found in measurements_of(stage)] for own in by_module]


def _draws_points(stage: Stage, spirv: bytes) -> bool:
    """Returns whether a shader needs the point topology: it uses PointSize as a vertex shader, or PointCoord.

    With triangles, a driver would remove the code for the size of a point.
    """
    names = {builtin.name for builtin in stage.entry.builtins}
    if stage.entry.stage == "vertex":
        return "PointSize" in names and uses_builtin(spirv, BuiltIn.PointSize)
    return "PointCoord" in names


def _unmeasured(stage: Stage, reason: str) -> Measurement:
    """Returns a measurement for an entry point that has no figures, only the reason why."""
    return Measurement(stage.entry.name, stage.entry.stage, reason=reason)


def _stage_measurements(gpu: DriverProcess, stage: Stage, programs: Sequence[Program]) -> list[Measurement]:
    """Returns a measurement for each of a compiled pipeline's programs that has code of this stage.

    If there is none, or the driver's padding takes a compute shader past the device's shared memory, it
    returns one measurement with that reason.
    """
    entry, driver_id, found = stage.entry, gpu.about.driver_id, []
    of_stage = [program for program in programs if program.stage_flags & STAGES[entry.stage].flag]
    for program in statistics.representative(driver_id, of_stage):
        own = statistics.cleaned(driver_id, program.statistics)
        figures = statistics.figures_of(driver_id, own)
        shared, most = figures.get("shared_bytes", 0), gpu.about.shared_bytes
        if entry.stage == "compute" and shared > most:
            why = f"it needs {shared} bytes of shared memory, and the device has {most}"
            return [_unmeasured(stage, why)]
        reason = None if figures else "the driver gives none of the common figures"
        found.append(Measurement(entry.name, entry.stage, None, program.name, figures, own, reason))
    return found or [_unmeasured(stage, "the driver lists no code for this stage")]
