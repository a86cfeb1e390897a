"""Drivers that are missing, replaced or crash, and what a build keeps of their figures."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from shader_assets.base import folders
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.gpu import installed, intel_shim, opening, process
from shader_assets.kinds import GPU
from shader_assets.tracking.recorder import Recorder
from tests.support.kernels import (
    LARGE,
    SMALL,
    another_radv,
    kernel,
    measured,
    radv_manifest,
    without_drivers,
)
from tests.support.projects import compute

NAVI = 'gpus = ["navi21"]\n'
MARK = 123456789


@pytest.fixture
def two(workspace):
    return workspace.write({"a.comp": kernel(SMALL), "b.comp": kernel(LARGE)}).configure(NAVI)


def asked(result):
    """The shaders that a driver has just compiled."""
    return sorted(each.step.subject for each in result.outcomes if each.step.kind is GPU and each.ran)


def test_figures_are_cached_by_module_and_driver_build(two, monkeypatch):
    first = two.build_well()
    assert asked(first) == ["a.comp", "b.comp"]
    again = two.build_well(out=two.top / "elsewhere")
    assert asked(again) == [] and measured(again) == measured(first)
    assert asked(two.write({"a.comp": kernel(SMALL) + "// a comment"}).build_well()) == []
    assert asked(two.write({"a.comp": kernel(SMALL + 1)}).build_well()) == ["a.comp"]
    monkeypatch.setenv(*another_radv(two.top / "radv").popitem())
    assert asked(two.build_well()) == ["a.comp", "b.comp"]


def test_a_driver_that_is_replaced_in_place_measures_again(two):
    variables = another_radv(two.top / "radv")
    assert two.cli("build", env=variables).stdout.endswith("measured 2 modules on navi21\n")
    assert [two.cli("build", env=variables).stdout for _ in range(2)] == ["up to date\n"] * 2
    another_radv(two.top / "radv", b"a third build")
    assert two.cli("build", env=variables).stdout == "measured 2 modules on navi21\n"


def test_the_summary_counts_modules_that_share_a_job_and_those_without_figures(workspace):
    geometry = "#version 450\nlayout(points) in; layout(points, max_vertices = 1) out; void main() {}"
    workspace.write({"a.comp": compute(), "b.comp": compute(), "c.geom": geometry}).configure(NAVI)
    assert workspace.cli("build").stdout.endswith("measured 2 of 3 modules on navi21\n")


def test_the_users_own_driver_variables_and_options_play_no_part(two):
    def figures(name, **variables):
        report = json.loads(two.cli("report", "--json", "--cache", two.top / name, env=variables).stdout)
        return [(row["registers"], row["instructions"]) for row in report["gpus"]]

    body = (
        "layout(location = 0) in vec4 p; void main() { gl_Position = fma(p, p.yzwx, p.zwxy) * p + p.wxyz; }"
    )
    options = "".join(
        f'<option name="radv_{name}" value="true"/>' for name in ("invariant_geom", "split_fma")
    )
    drirc = f'<driconf><device><application name="all">{options}</application></device></driconf>'
    two.write({"v.vert": f"#version 450\n{body}", ".drirc": drirc})
    plain = figures("plain")
    assert figures("tuned", RADV_PERFTEST="cswave32", ACO_DEBUG="noopt") == plain
    assert figures("options", radv_invariant_geom="true", radv_split_fma="true") == plain
    assert figures("drirc", HOME=str(two.root), SHADER_ASSETS_HOME=folders.home()) == plain


def test_figures_stay_out_of_the_outputs_and_of_check(two):
    two.build_well()
    outputs, none = two.outputs(), without_drivers(two.top)
    assert two.configure("").clean_outputs() == outputs
    two.configure(f"{NAVI}budgets.registers = 1")
    assert two.cli("build", "--check", env=none).returncode == 0
    done = two.cli("build", "--no-gpus", env=none)
    assert done.returncode == 0 and "the GPU budgets of shaders were not checked" in done.stderr
    assert "GPU budgets" in two.cli("report", "--no-gpus", env=none).stdout.partition("Not checked")[2]
    assert two.build(gpus=False).ok and not two.build().ok


def test_a_depfile_names_the_driver_and_no_folder_that_might_get_one(two):
    (data := two.top / "data").mkdir()
    two.cli("build", "--depfile", two.top / "rule.d", env={"XDG_DATA_HOME": str(data)})
    named = (two.top / "rule.d").read_text()
    assert "libvulkan_radeon" in named and str(data) not in named


def test_without_gpus_nothing_of_them_is_loaded(two):
    script = "import sys, shader_assets; assert shader_assets.build(jobs=1).ok; print(*sys.modules)"

    def loaded():
        names = subprocess.check_output([sys.executable, "-c", script], cwd=two.root, text=True).split()
        return [name for name in names if "gpu" in name or name.startswith("vulkan")]

    assert "shader_assets.gpu.steps" in loaded() and "vulkan" not in loaded()
    two.configure("")
    assert loaded() == []
    script = script.replace("shader_assets;", "shader_assets.cli.watch; shader_assets.report_table(jobs=1);")
    assert loaded() == []


@pytest.mark.parametrize(
    ("gpu", "advice"), [("navi21", "mesa-vulkan-drivers"), ("device", "install its Vulkan driver")]
)
def test_a_missing_driver_is_one_error_and_the_outputs_are_built(two, gpu, advice):
    two.configure(f'gpus = ["{gpu}"]\ntargets = ["vulkan1.1", "vulkan1.3"]')
    done = two.cli("build", env=without_drivers(two.top))
    [error] = done.stderr.splitlines()
    assert done.returncode == 1 and advice in error and "--no-gpus" in error
    assert two.outputs() == two.configure('targets = ["vulkan1.1", "vulkan1.3"]').clean_outputs()


@pytest.mark.parametrize("select", [[], ["a.comp"]])
def test_an_unknown_chip_is_named_with_its_line_and_the_others_are_measured(two, select):
    two.configure('budgets.spills = 0\ngpus = [\n"NAVI21",\n"tigerlak"]')
    for result in (two.build(select=select), two.build(select=select)):
        [error] = map(str, result.diagnostics)
        assert (
            error
            == "shaders.toml:4: error: gpus: this Mesa knows no chip `tigerlak` (did you mean tigerlake?)"
        )
        assert not result.ok and measured(result)["a.comp"].figures["registers"] > 0
    rows = json.loads(two.cli("report", "--json").stdout)["gpus"]
    assert {row["gpu"]: row["not_measured"] for row in rows} == {"navi21": "", "tigerlak": error[23:]}


@pytest.mark.parametrize("gpu", ["navi21", "device"])
@pytest.mark.parametrize(
    ("content", "problem"), [(None, "does not exist"), ("{}", "is no Vulkan driver's JSON file")]
)
def test_a_named_driver_that_is_not_there_is_an_error_until_it_comes(two, gpu, content, problem):
    path = two.top / "radv" / "radeon_icd.json"
    variables = {"VK_DRIVER_FILES": str(path), "RADV_FORCE_FAMILY": "navi21"}
    if content:
        path.parent.mkdir()
        path.write_text(content)
    done = two.configure(f'gpus = ["{gpu}"]').cli("build", env=variables)
    [error] = done.stderr.splitlines()
    assert done.returncode == 1 and error.endswith(f"error: VK_DRIVER_FILES names {path}, which {problem}")
    another_radv(path.parent)
    assert two.cli("build", env=variables).stdout == f"measured 2 modules on {gpu}\n"


def test_a_driver_that_does_not_load_is_named_with_the_loaders_reason(two, monkeypatch):
    monkeypatch.setenv(*another_radv(two.top / "radv").popitem())
    (two.top / "radv" / "libvulkan_radeon.so").write_text("not a library")
    [error] = two.errors()
    assert "cannot compile for `navi21`" in error and "libvulkan_radeon.so: file too short" in error


def test_the_intel_shim_is_compiled_once_into_any_folder_or_asks_for_a_compiler(two, monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_HOME", str(two.top / "my home"))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(two.top))
        with pytest.raises(ToolchainError, match=r"needs the C compiler `cc`.*apt-get install gcc"):
            intel_shim.library()
    shim = intel_shim.library()
    monkeypatch.setenv("PATH", str(two.top))
    assert intel_shim.library() == shim
    driver = opening.open_driver("tigerlake", 3, installed.find("tigerlake", Recorder()))
    driver.close()
    assert "(TGL GT2)" in driver.about.description


@pytest.fixture
def crashing(two, monkeypatch):
    """`two`, with a driver that crashes on a third shader."""
    real = json.loads(radv_manifest().read_text())["ICD"]["library_path"]
    monkeypatch.setenv(*another_radv(two.top / "radv").popitem())
    source = Path(__file__).parents[1] / "data" / "gpu" / "crashing_driver.cpp"
    options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f'-DREAL="{real}"', f"-DMARK={MARK}u"]
    subprocess.run(["g++", source, *options, "-o", two.top / "radv" / "libvulkan_radeon.so"], check=True)
    two.write({"fatal.comp": compute(1, "layout(binding = 0) buffer B { uint b; };", f"b = {MARK};")})
    return two


@pytest.mark.parametrize(("target", "asked"), [("1.1", "1.2"), ("1.3", "1.3"), ("1.4", "1.4")])
def test_a_driver_is_opened_for_the_targets_version_of_vulkan(crashing, target, asked):
    crashing.configure(f'gpus = ["navi21"]\ntargets = ["vulkan{target}"]')
    assert measured(crashing.build_well())["fatal.comp"].reason.endswith(f"Vulkan {asked}")


def test_a_drivers_crash_costs_one_figure_and_is_tried_again(crashing):
    result = crashing.build_well()
    found, [warning] = measured(result), result.diagnostics
    assert [path for path, each in found.items() if not each.figures] == ["fatal.comp"]
    assert found["fatal.comp"].reason.startswith("the driver crashed (Segmentation fault)")
    assert warning.level == "warning" and warning.text.startswith("fatal.comp is not measured on navi21")
    assert crashing.module("fatal.comp")
    redone = [
        each.step.subject for each in crashing.build_well().outcomes if each.step.kind is GPU and each.reason
    ]
    assert redone == ["fatal.comp"]


def test_a_worker_starts_its_driver_again_after_each_crash(crashing):
    text = (crashing.root / "fatal.comp").read_text()
    crashing.write({f"fatal{n}.comp": text.replace("b = ", f"b += {n}; b *= ") for n in (1, 2)})
    found = measured(crashing.build_well(jobs=1))
    reasons = [(each.reason or "")[:18] for _, each in sorted(found.items())]
    assert reasons == ["", "", *["the driver crashed"] * 3]


def test_a_driver_that_gives_no_figures_leaves_no_process(monkeypatch):
    refusal = "from shader_assets.gpu import driver; driver._STATISTICS = 'VK_absent'; "
    monkeypatch.setattr(process, "_START", refusal + process._START)
    before = psutil.Process().children()
    with pytest.raises(ToolchainError, match="gives no figures"):
        opening.open_driver("navi21", 3, installed.find("navi21", Recorder()))
    assert set(psutil.Process().children()) <= set(before)


def test_a_shim_that_ends_before_the_first_request_is_still_heard(monkeypatch):
    class Ended(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.wait()

    monkeypatch.setattr(subprocess, "Popen", Ended)
    monkeypatch.setattr(process, "_START", "raise SystemExit('Failed to find amdgpu GPU')")
    with pytest.raises(ShaderError, match="this Mesa knows no chip `navi22`"):
        opening.open_driver("navi22", 3, installed.Installed())


def test_the_systems_options_for_mesa_are_part_of_a_drivers_build(tmp_path, monkeypatch):
    monkeypatch.setattr(installed, "_MESA_OPTIONS", str(tmp_path))
    before = installed.find("navi21", Recorder()).build
    (tmp_path / "tuning.conf").write_text("<driconf/>")
    assert installed.find("navi21", Recorder()).build != before
