"""Decides which pipelines measure some modules, and shares the driver's figures out among their stages."""

from collections.abc import Sequence

from msgspec import Struct

from shader_assets.errors import ShaderError
from shader_assets.gpu import statistics
from shader_assets.gpu.driver import Gpu
from shader_assets.gpu.model import Measurement, NotMeasuredError
from shader_assets.gpu.partners import partner_of
from shader_assets.gpu.pipeline import Program, compile_pipeline
from shader_assets.layout.model import Layout
from shader_assets.layout.stages import ORDER, Stage, stages_of
from shader_assets.spirv.builtins import uses_builtin
from shader_assets.spirv.enums import BuiltIn
from shader_assets.spirv.target import STAGES


class LoadedModule(Struct, frozen=True):
    spirv: bytes
    layout: Layout


def alone(gpu: Gpu, module: LoadedModule) -> list[Measurement]:
    """Each entry point in a pipeline of its own."""
    found = []
    for stage in stages_of("", module.layout):
        try:
            found += _of_stage(gpu, stage, _compile_alone(gpu, stage, module.spirv))
        except NotMeasuredError as why:
            found.append(_unmeasured(stage, str(why)))
    return found or [Measurement("", "", reason="it is a library, with no entry point")]


def _compile_alone(gpu: Gpu, stage: Stage, spirv: bytes) -> list[Program]:
    kind = stage.entry.stage
    if kind == "compute":
        return compile_pipeline(gpu, [stage], [spirv], False)
    if kind not in ("vertex", "fragment"):
        gpu.device_for([stage.layout])  # If the driver lacks the stage, that is the better reason.
        raise NotMeasuredError(f"the {kind.replace('_', ' ')} stage is measured only in a listed pipeline")
    draws_points = _draws_points(stage, spirv)
    partner, layout = partner_of(stage.entry, draws_points)
    stages = [stage, Stage("", layout, 0)]
    return compile_pipeline(gpu, stages, [spirv, partner], draws_points, STAGES[kind].flag)


def together(gpu: Gpu, modules: Sequence[LoadedModule]) -> list[list[Measurement]]:
    """For each module of a listed pipeline."""
    from shader_assets.layout.link import link

    by_module = [stages_of(str(index), each.layout) for index, each in enumerate(modules)]
    try:
        link([(str(index), each.layout) for index, each in enumerate(modules)])
        stages = sorted((s for each in by_module for s in each), key=lambda s: ORDER.index(s.entry.stage))
        code = [modules[int(stage.module)].spirv for stage in stages]
        programs = compile_pipeline(gpu, stages, code, any(map(_draws_points, stages, code)))
    except (ShaderError, NotMeasuredError) as error:
        why = str(error) if isinstance(error, NotMeasuredError) else "its pipeline does not link"
        library = [Measurement("", "", reason=why)]
        return [[_unmeasured(stage, why) for stage in own] or library for own in by_module]

    def share(stage: Stage) -> list[Measurement]:
        if sum(each.entry.stage == stage.entry.stage for each in stages) > 1:
            return [_unmeasured(stage, "the driver does not tell apart the shaders of one stage")]
        return _of_stage(gpu, stage, programs)

    return [[found for stage in each for found in share(stage)] for each in by_module]


def _draws_points(stage: Stage, spirv: bytes) -> bool:
    """With triangles, a driver removes the size of a point."""
    names = {each.name for each in stage.entry.builtins}
    if stage.entry.stage == "vertex":
        return "PointSize" in names and uses_builtin(spirv, BuiltIn.PointSize)
    return "PointCoord" in names


def _unmeasured(stage: Stage, reason: str) -> Measurement:
    return Measurement(stage.entry.name, stage.entry.stage, reason=reason)


def _of_stage(gpu: Gpu, stage: Stage, programs: Sequence[Program]) -> list[Measurement]:
    entry, found = stage.entry, []
    for program in (each for each in programs if each.stage_flags & STAGES[entry.stage].flag):
        own = statistics.cleaned(gpu.driver_id, program.statistics)
        figures = statistics.figures_of(gpu.driver_id, own)
        shared, most = figures.get("shared_bytes", 0), gpu.limits.maxComputeSharedMemorySize
        if entry.stage == "compute" and shared > most:
            why = f"it needs {shared} bytes of shared memory, and the device has {most}"
            return [_unmeasured(stage, why)]
        reason = None if figures else "the driver gives none of the common figures"
        found.append(Measurement(entry.name, entry.stage, None, program.name, figures, own, reason))
    return found or [_unmeasured(stage, "the driver lists no code for this stage")]
