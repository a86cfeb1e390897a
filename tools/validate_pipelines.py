"""Measures a project's modules under Vulkan's validation layers, to check the pipelines that `gpu/` creates.

Run it as `python -m tools.validate_pipelines PROJECT [GPU [TARGET]]`. It prints each error after the modules
that it is about, and exits with 1 if there is any, or if nothing was compiled.
"""

import sys
import tempfile
from pathlib import Path

from msgspec import structs

from shader_assets.builder import Builder
from shader_assets.gpu import installed, measure
from shader_assets.gpu.opening import open_driver
from shader_assets.gpu.pairings import pairings
from shader_assets.gpu.process import DriverProcess
from shader_assets.kinds import EDITED
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import EditedModule, layout_loader, modules_of
from shader_assets.tracking.recorder import Recorder

LAYER = "VK_LAYER_KHRONOS_validation"


def pipelines_of(project: str | Path, target: str) -> list[tuple[str, list[measure.LoadedModule], bool]]:
    """Builds a project, and returns the pipelines to measure: each module alone, and each listed pipeline.

    Each item has a title, the modules, and whether it is a listed pipeline.
    """
    found = []
    with tempfile.TemporaryDirectory() as out, Builder(project, out=out, copies=False, gpus=False) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            outcomes = [
                outcome for outcome in session.executor.run(builder.select(planned)) if outcome.record
            ]
            load, layout = session.cache.load, layout_loader(session.cache.load)
            for shader_set in planned.project.sets:
                own = [
                    outcome
                    for outcome in outcomes
                    if (outcome.step.kind, outcome.step.set) == (EDITED, shader_set.name)
                ]
                records = [outcome.record for outcome in own if outcome.step.partition == target]
                modules = modules_of(records, EditedModule)
                groups = [([module], False) for module in modules]
                groups += [
                    (members, True)
                    for pipeline in shader_set.pipelines
                    for members in pairings(pipeline, modules)[0]
                ]
                for members, listed in groups:
                    loaded = [
                        measure.LoadedModule(load(member.binary.spirv), layout(member.binary.layout))
                        for member in members
                    ]
                    found.append((" + ".join(member.name.path for member in members), loaded, listed))
    return found


def validated_gpu(name: str, target: str, log: Path) -> DriverProcess:
    """Opens the GPU with this name under the validation layer, which writes its errors to the file `log`."""
    settings = log.with_name("vk_layer_settings.txt")
    lines = ["debug_action = VK_DBG_LAYER_ACTION_LOG_MSG", f"log_filename = {log}", "report_flags = error"]
    lines += [
        "enable_message_limit = false",
        "disables = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT",
    ]
    settings.write_text("".join(f"khronos_validation.{line}\n" for line in lines))
    found = installed.find(name, Recorder())
    with_layer = {"VK_INSTANCE_LAYERS": LAYER, "VK_LAYER_SETTINGS_PATH": str(settings)}
    with_layer["VK_LOADER_LAYERS_DISABLE"] = "~implicit~"
    found = structs.replace(found, variables=found.variables | with_layer)
    gpu = open_driver(name, TARGETS[target].vulkan, found)
    if not log.exists():
        sys.exit(f"{LAYER} is not installed")
    return gpu


def main(project: str, name: str = "navi21", target: str = "vulkan1.3") -> None:
    """Compiles each of a project's pipelines on the GPU `name`, prints the validation errors, and exits."""
    compiled = faulty = 0
    with tempfile.TemporaryDirectory() as scratch:
        gpu = validated_gpu(name, target, log := Path(scratch, "log"))
        with log.open() as messages:
            for title, modules, listed in pipelines_of(project, target):
                found = measure.together(gpu, modules)[0] if listed else measure.alone(gpu, *modules)
                compiled += any(measurement.figures for measurement in found)
                if said := messages.read():
                    faulty += 1
                    print(f"{title}:\n{said}")
    print(f"{compiled} pipelines compiled, {faulty} with errors")
    sys.exit(bool(faulty) or not compiled)


if __name__ == "__main__":
    main(*sys.argv[1:])
