"""`python -m tools.validate_pipelines PROJECT [GPU [TARGET]]`: measures under Vulkan's validation layers.

It prints each error after the modules that it is about, and exits with 1 if there is any, or if
nothing was compiled.
"""

import sys
import tempfile
from pathlib import Path

from msgspec import structs

from shader_assets.builder import Builder
from shader_assets.gpu import installed, measure
from shader_assets.gpu.driver import Gpu
from shader_assets.gpu.pairings import pairings
from shader_assets.kinds import EDITED
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import EditedModule, layout_loader, modules_of
from shader_assets.toolchain import native
from shader_assets.tracking.recorder import Recorder

LAYER = "VK_LAYER_KHRONOS_validation"


def pipelines_of(project: str | Path, target: str) -> list[tuple[str, list[measure.LoadedModule], bool]]:
    """Each module alone, and each listed pipeline: its name, its modules, and whether it is listed."""
    found = []
    with tempfile.TemporaryDirectory() as out, Builder(project, out=out, copies=False, gpus=False) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            outcomes = [each for each in session.executor.run(builder.select(planned)) if each.record]
            load, layout = session.cache.load, layout_loader(session.cache.load)
            for each in planned.project.sets:
                own = [o for o in outcomes if (o.step.kind, o.step.set) == (EDITED, each.name)]
                records = [o.record for o in own if o.step.partition == target]
                modules = modules_of(records, EditedModule)
                groups = [([module], False) for module in modules]
                groups += [(members, True) for p in each.pipelines for members in pairings(p, modules)[0]]
                for members, listed in groups:
                    shipped = [
                        measure.LoadedModule(load(m.binary.spirv), layout(m.binary.layout)) for m in members
                    ]
                    found.append((" + ".join(m.name.path for m in members), shipped, listed))
    return found


def validated_gpu(name: str, target: str, log: Path) -> Gpu:
    native.load_runtime()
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
    gpu = Gpu(name, structs.replace(found, variables=found.variables | with_layer), TARGETS[target].vulkan)
    if not log.exists():
        sys.exit(f"{LAYER} is not installed")
    return gpu


def main(project: str, name: str = "navi21", target: str = "vulkan1.3") -> None:
    compiled = faulty = 0
    with tempfile.TemporaryDirectory() as scratch:
        gpu = validated_gpu(name, target, log := Path(scratch, "log"))
        with log.open() as messages:
            for title, modules, listed in pipelines_of(project, target):
                found = measure.together(gpu, modules)[0] if listed else measure.alone(gpu, *modules)
                compiled += any(each.figures for each in found)
                if said := messages.read():
                    faulty += 1
                    print(f"{title}:\n{said}")
    print(f"{compiled} pipelines compiled, {faulty} with errors")
    sys.exit(bool(faulty) or not compiled)


if __name__ == "__main__":
    main(*sys.argv[1:])
