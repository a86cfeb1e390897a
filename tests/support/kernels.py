"""A kernel whose cost on a GPU follows one number, and stand-ins for another build of its driver."""

import json
import shutil
from pathlib import Path

from shader_assets.gpu import intel_shim
from shader_assets.gpu.model import MeasuredModule
from shader_assets.kinds import GPU
from shader_assets.steps.values import modules_of

SMALL, LARGE, SPILLING = 8, 112, 400
"""Sizes for `kernel`. On navi21, LARGE has a lower occupancy than SMALL, and only SPILLING spills."""
ALL_DRIVERS = {"VK_ICD_FILENAMES": ""}
"""Variables that undo the choice of lavapipe, which the tests that run shaders make for their process."""
RAYS = """#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 1) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
void main() { rayQueryEXT query; rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0.0, vec3(1), 1.0); }
"""
"""A kernel that polaris10 cannot run."""


def kernel(size):
    """It keeps `size` values alive through a loop."""
    each = range(size)
    return "\n".join(
        [
            "#version 450",
            "layout(local_size_x = 64) in;",
            "layout(set = 0, binding = 0) buffer Data { float values[]; };",
            "layout(push_constant) uniform Push { uint rounds; };",
            "void main() {",
            "    uint at = gl_GlobalInvocationID.x;",
            *(f"    float v{i} = values[at + {64 * i}];" for i in each),
            "    for (uint round = 0; round < rounds; ++round) {",
            *(f"        v{i} = v{i} * v{(i + 1) % size} + 1.0;" for i in each),
            "    }",
            *(f"    values[at + {64 * i}] = v{i};" for i in each),
            "}\n",
        ]
    )


def radv_manifest():
    return next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))


def without_drivers(folder):
    """Variables under which no Vulkan driver is found."""
    names = ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME", "XDG_DATA_DIRS")
    return dict.fromkeys(names, str(folder / "no-drivers"))


def intel_as_device():
    """Variables under which the machine's own GPU is an Intel chip, Tiger Lake."""
    return ALL_DRIVERS | {"LD_PRELOAD": intel_shim.library(), "INTEL_STUB_GPU_DEVICE_ID": "9a49"}


def another_radv(folder, mark=b"another build"):
    """Variables that name a copy of RADV with `mark` after its end. Call it again to replace that copy."""
    manifest = json.loads(radv_manifest().read_text())
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / "libvulkan_radeon.so"
    library.unlink(missing_ok=True)
    shutil.copy(manifest["ICD"]["library_path"], library)
    with library.open("ab") as file:
        file.write(mark)
    manifest["ICD"]["library_path"] = str(library)
    (folder / "radeon_icd.json").write_text(json.dumps(manifest))
    return {"VK_DRIVER_FILES": str(folder / "radeon_icd.json")}


def measured(result):
    """A build's `MeasuredModule`s, by their path, or by that and the GPU where there are several."""
    records = [each.record for each in result.outcomes if each.step.kind is GPU and each.record]
    modules = modules_of(records, MeasuredModule)
    has_several = len({each.gpu for each in modules}) > 1
    return {(each.name.path, each.gpu) if has_several else each.name.path: each for each in modules}
