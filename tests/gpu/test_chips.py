"""Each maker's chips on Debian 12's Mesa and on a current one, judged by a direct Vulkan program."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shader_assets.gpu import intel_shim
from shader_assets.layout.figures import GPU_FIGURES
from tests.support.kernels import ALL_DRIVERS, LARGE, SMALL, SPILLING, kernel
from tests.support.projects import compute
from tools import mesa

DATA = Path(__file__).parents[1] / "data" / "gpu"


class Mesa:
    """One version of Mesa, with a Python and a build of the direct program that load it."""

    def __init__(self, folder, is_new):
        self.is_new, self.direct_program = is_new, folder / "direct"
        subprocess.run(["g++", DATA / "direct.cpp", "-o", self.direct_program, "-lvulkan"], check=True)
        self.python, self.drivers = sys.executable, Path("/usr/share/vulkan/icd.d")
        if is_new:
            self.python, self.drivers = mesa.python(folder / "venv"), mesa.drivers()
            mesa.adapt(self.direct_program)

    def variables(self, driver, chip):
        """Returns the variables that Mesa's own manual gives for compiling for an absent chip."""
        if driver == "intel":
            return {"LD_PRELOAD": intel_shim.library(), "INTEL_STUB_GPU_DEVICE_ID": chip}
        if not self.is_new:
            return {"RADV_FORCE_FAMILY": chip}
        shim, name = {
            "radeon": ("amdgpu", "AMDGPU_GPU_ID"),
            "freedreno": ("freedreno", "FD_GPU_ID"),
            "nouveau": ("nouveau", "NOUVEAU_CHIPSET"),
        }[driver]
        return {"LD_PRELOAD": f"{mesa.libraries()}/lib{shim}_noop_drm_shim.so", name: chip}

    def direct(self, module, driver, chip):
        """Returns the statistics that the direct program gets for a module."""
        variables = self.variables(driver, chip) | {
            "VK_DRIVER_FILES": str(next(self.drivers.glob(f"{driver}_icd*"))),
            "VK_LOADER_LAYERS_DISABLE": "~all~",
            "MESA_SHADER_CACHE_DISABLE": "true",
            "HOME": str(self.direct_program.parent),
        }
        lines = subprocess.check_output([self.direct_program, module], env=variables, text=True).splitlines()
        return {name: int(value) for name, value in (line.split("=") for line in lines)}

    def cli(self, workspace, *arguments, **variables):
        workspace.command = [self.python, "-m", "shader_assets"]
        return workspace.cli(*arguments, env=variables)

    def report(self, workspace, **variables):
        """Returns the report's rows of GPU figures, by shader and GPU."""
        rows = json.loads(self.cli(workspace, "report", "--json", **variables).stdout)["gpus"]
        return {(row["shader"], row["gpu"]): row for row in rows}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return Mesa(tmp_path_factory.mktemp("old"), is_new=False)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return Mesa(tmp_path_factory.mktemp("new"), is_new=True)


def figures(row):
    return {figure.name: row[figure.name] for figure in GPU_FIGURES if row[figure.name] is not None}


def radv(own):
    return {
        "registers": own["VGPRs"],
        "occupancy": own["Subgroups per SIMD"],
        "spills": own["Spilled VGPRs"] + own["Spilled SGPRs"],
        "scratch_bytes": own["Scratch size"],
        "shared_bytes": own["LDS size"],
        "instructions": own["Instructions"],
        "code_bytes": own["Code size"],
    }


def old_anv(own):
    return {
        "spills": own["Spill Count"],
        "scratch_bytes": own["Scratch Memory Size"],
        "shared_bytes": own["Workgroup Memory Size"],
        "instructions": own["Instruction Count"],
    }


def anv(own):
    """A Mesa that counts scratch memory again gives that figure too."""
    return {
        "spills": own["Spills"],
        "shared_bytes": own["Workgroup Memory Size"],
        "instructions": own["Instructions"],
        "code_bytes": own["Code size"],
    } | ({"scratch_bytes": own["Scratch Memory Size"]} if own["Scratch Memory Size"] else {})


def turnip(own):
    return {
        "registers": 4 * own["Registers used"],
        "occupancy": own["Max Waves Per Core"],
        "spills": own["STP Count"],
        "instructions": own["Instruction Count"],
        "code_bytes": 4 * own["Code size"],
    }


def nvk(own):
    return {
        "registers": own["Number of GPRs"],
        "occupancy": own["Max warps/SM"],
        "spills": own["Spills to memory"],
        "scratch_bytes": own["SLM size"],
        "instructions": own["Instruction count"],
        "code_bytes": own["Code size"],
    }


@pytest.mark.parametrize(
    ("version", "gpu", "driver", "chip", "expected"),
    [
        ("old", "navi21", "radeon", "navi21", radv),
        ("old", "polaris10", "radeon", "polaris10", radv),
        ("old", "tigerlake", "intel", "9a49", old_anv),
        ("new", "navi21", "radeon", "navi21", radv),
        ("new", "tigerlake", "intel", "9a49", anv),
        ("new", "battlemage", "intel", "e20b", anv),
        ("new", "adreno750", "freedreno", "750", turnip),
        ("new", "ga102", "nouveau", "172", nvk),
    ],
)
def test_a_kernels_figures_are_those_of_a_direct_vulkan_program(
    request, workspace, version, gpu, driver, chip, expected
):
    installed = request.getfixturevalue(version)
    sizes = (SMALL, LARGE, LARGE + 1 if driver == "intel" else SPILLING)  # That spills early, and slowly.
    workspace.write({f"{size}.comp": kernel(size) for size in sizes}).configure(f'gpus = ["{gpu}"]')
    workspace.build_well(gpus=False)
    rows = installed.report(workspace)
    for size in sizes:
        direct = installed.direct(workspace.out / f"vulkan1.3/shaders/{size}.comp.spv", driver, chip)
        row = rows[f"{size}.comp", gpu]
        assert figures(row) == expected(direct)
        # Hashes cover the device's features, and the direct program enables fewer.
        own = row["measurements"][0]["statistics"]
        assert {name: value for name, value in own.items() if "hash" not in name}.items() <= direct.items()

    # The units, judged by the kernel: each of its values needs a register, and an instruction 4 to 24 bytes.
    small, large, spilling = (figures(rows[f"{size}.comp", gpu]) for size in sizes)
    assert LARGE <= large.get("registers", LARGE) <= 256
    assert 4 <= large.get("code_bytes", 4 * large["instructions"]) / large["instructions"] <= 24
    for name in small.keys() & {"spills", "scratch_bytes"}:
        assert small[name] == 0 < spilling[name]


@pytest.mark.parametrize("version", ["old", "new"])
def test_each_name_of_a_chip_works_on_each_mesa_and_gives_that_chip(request, workspace, version):
    names = ["navi31", "gfx1100", "navi21", "gfx1030", "tigerlake", "tgl", "skylake"]
    workspace.write({"a.comp": kernel(LARGE)}).configure(f"gpus = {names}")
    rows = request.getfixturevalue(version).report(workspace)
    found = [(rows["a.comp", name]["driver"], *figures(rows["a.comp", name]).values()) for name in names]
    assert found[0:6:2] == found[1:6:2] and len({driver for driver, *_ in found}) == 4
    assert all(len(measured) > 1 for measured in found)


def test_every_stage_that_a_chip_has_is_measured_on_a_current_mesa(workspace, new):
    gpus = ["navi21", "alchemist", "adreno750", "tu102"]
    workspace.copy(DATA / "stages").configure(f"gpus = {gpus}\n" + (DATA / "stages/shaders.toml").read_text())
    rows = new.report(workspace)
    lacking = [row for row in rows.values() if not figures(row)]
    assert all(row["not_measured"].startswith(("the driver lacks", "the driver lists no")) for row in lacking)
    assert {row["shader"].partition(".")[0] for row in lacking} == {"plain", "rays", "shapes"}
    assert figures(rows["plain.mesh", "navi21"]) and figures(rows["plain.mesh", "alchemist"])
    # Intel's driver compiles this one for several SIMD widths, and each pipeline counts the narrowest.
    assert len(rows["plain.frag", "alchemist"]["measurements"]) == 3


def test_a_missing_shim_is_one_error_that_names_its_package(workspace, tmp_path):
    workspace.command = [mesa.python(tmp_path / "venv"), "-m", "shader_assets"]
    (libraries := tmp_path / "venv" / "lib64").unlink()
    libraries.mkdir()
    workspace.write({"a.comp": kernel(SMALL)})
    done = workspace.configure('gpus = ["navi21", "polaris10", "adreno750", "tigerlake"]').cli("build")
    [error] = done.stderr.splitlines()
    assert done.returncode == 1 and "sudo apt-get install mesa-drm-shim" in error
    assert "measured 1 module on tigerlake" in done.stdout
    for shim in mesa.libraries().glob("*_drm_shim.so"):
        shutil.copy(shim, libraries)
    done = workspace.cli("build")
    assert done.returncode == 0 and "measured 1 module on navi21" in done.stdout


def test_a_chip_that_the_shim_lacks_is_named(workspace, new):
    workspace.write({"a.comp": kernel(SMALL)}).configure('gpus = ["tahiti", "adreno999"]')
    errors = new.cli(workspace, "build").stderr.splitlines()
    assert [error.split("`")[:2] for error in errors] == [
        ["shaders.toml:1: error: gpus: this Mesa knows no chip ", name] for name in ("tahiti", "adreno999")
    ]


def test_another_chip_behind_device_is_measured_again(workspace, new):
    workspace.write({"a.comp": kernel(LARGE)}).configure('gpus = ["device", "navi21", "polaris10"]')
    for chip in ("navi21", "polaris10"):
        variables = ALL_DRIVERS | new.variables("radeon", chip)
        assert "on device" in new.cli(workspace, "build", **variables).stdout
        assert new.cli(workspace, "build", **variables).stdout == "up to date\n"
        rows = new.report(workspace, **variables)
        assert figures(rows["a.comp", "device"]) == figures(rows["a.comp", chip])
        assert figures(rows["a.comp", "navi21"]) != figures(rows["a.comp", "polaris10"])


def test_too_much_shared_memory_is_a_reason_and_crashes_no_driver(workspace, new):
    def shader(declared, body="s[b] = b; barrier(); b = s[9];"):
        extension = "#extension GL_EXT_shared_memory_block : require\n"
        return compute(64, f"{extension}layout(binding = 0) buffer B {{ uint b; }}; {declared}", body)

    parts = "layout(constant_id = 0) const int N = 500; struct S { mat4 m; bvec2 on; }; shared S t[2 * N];"
    views = "shared A { uint s[6000]; }; shared C { uint t[6000]; };"
    shaders = {
        "large.comp": shader(f"{parts} shared uint s[10];", "t[b].m[0].x = s[b]; barrier(); s[1] = b;"),
        "unused.comp": shader("shared uint s[10], t[20000];"),
        "views.comp": shader(views, "s[b] = b; barrier(); b = t[9];"),
    }
    workspace.write(shaders).configure('gpus = ["navi21", "adreno750", "ga102"]')
    for (name, gpu), row in new.report(workspace).items():
        if name == "large.comp":
            assert row["not_measured"].startswith(f"it needs {1000 * (64 + 8) + 40} bytes of shared memory")
        elif name == "views.comp" or gpu == "navi21":  # Turnip gives memory to an unused variable too.
            assert figures(row), row["not_measured"]
