"""Which compiler builds HLSL: `hlsl.compiler`, and the search for a DXC."""

import os
import shutil

import pytest

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from shader_assets.toolchain.dxc import HOW_TO_GET
from tests.adopt.adopting import adopt, settings
from tests.support import stand_ins
from tests.support.dxc import wrapper
from tests.support.projects import compute

MAIN = "[numthreads(1, 1, 1)] void main() {}"
NO_SPIRV = "sys.exit('dxc failed : SPIR-V CodeGen not available.')"
# SPIR-V's header names the generator.
GENERATORS = {14: "dxc", 40: "slang"}


@pytest.fixture
def on_path(workspace, monkeypatch):
    """Two empty folders at the start of PATH."""
    folders = [workspace.top / "first", workspace.top / "second"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    return folders


def compiler_of(workspace, name="a.comp.hlsl.main"):
    return GENERATORS[int.from_bytes(workspace.module(name)[10:12], "little")]


def test_a_dxc_that_appears_changes_or_goes_causes_a_rebuild(workspace, on_path):
    def built_by():
        assert workspace.cli("build", "-j1").returncode == 0
        return compiler_of(workspace)

    workspace.write({"a.comp.hlsl": MAIN})
    assert built_by() == "slang"
    program = wrapper(on_path[1])
    assert (built_by(), len(stand_ins.runs(program))) == ("dxc", 2)
    assert (built_by(), stand_ins.runs(program)) == ("dxc", [])
    workspace.write({"a.comp.hlsl": MAIN.replace("1", "2")})
    assert (built_by(), len(stand_ins.runs(program))) == ("dxc", 1), "it is tried only once"
    wrapper(on_path[1], "# Another version")
    assert (built_by(), len(stand_ins.runs(program))) == ("dxc", 2)
    shutil.rmtree(on_path[1])
    assert built_by() == "slang"


def test_the_order_is_tools_then_path_then_the_vulkan_sdk(workspace, on_path, monkeypatch):
    def compiling():
        workspace.build_well()
        return [at for at in programs if any("a.comp.hlsl" in words for words in stand_ins.runs(at))]

    monkeypatch.setenv("VULKAN_SDK", str(workspace.top / "the sdk"))
    programs = [wrapper(workspace.top / "the sdk/bin"), wrapper(on_path[0], NO_SPIRV)]
    workspace.write({"a.comp.hlsl": MAIN})
    assert compiling() == programs[:1]
    programs.append(wrapper(on_path[1]))
    assert compiling() == programs[2:]
    programs.append(wrapper(workspace.root / "tools"))
    workspace.configure("tools.dxc = 'tools/dxc'")
    assert compiling() == programs[3:]


@pytest.mark.parametrize("files", [{"a.comp": compute()}, {"a.comp.hlsl": MAIN}])
def test_no_dxc_is_looked_for_where_none_is_of_use(workspace, on_path, files):
    wrapper(on_path[0])
    workspace.write(files).configure("hlsl.compiler = 'slang'" if "a.comp.hlsl" in files else "")
    planned = Builder(workspace.root, cache=workspace.cache).plan()
    assert planned.project.programs == {}
    assert not [name for _, name in planned.files.recorder.observations if name in ("PATH", "VULKAN_SDK")]


def test_rules_choose_for_each_shader_and_dxil_and_libraries_get_the_dxc_that_is_found(workspace, on_path):
    wrapper(on_path[0])
    workspace.write({"a.comp.hlsl": MAIN, "lib.hlsl": "export float twice(float x) { return 2 * x; }"})
    rule = "[[rules]]\nmatch = 'lib.hlsl'\nlibrary = true\nhlsl.compiler = 'auto'\ntargets = ['vulkan1.3']"
    workspace.configure(f"targets = ['vulkan1.3', 'd3d12']\nhlsl.compiler = 'slang'\n{rule}").build_well()
    assert (compiler_of(workspace), compiler_of(workspace, "lib.hlsl")) == ("slang", "dxc")
    assert workspace.outputs()["d3d12/shaders/a.comp.hlsl.main.dxil"].startswith(b"DXBC")


@pytest.mark.parametrize("source", [MAIN, "#define KERNEL [numthreads(1, 1, 1)] void main() {}\nKERNEL"])
def test_demanding_a_dxc_where_there_is_none_is_one_error(workspace, on_path, source):
    unfit = wrapper(on_path[0], NO_SPIRV)
    workspace.write({"a.comp.hlsl": source, "b.hlsl": source}).configure("\n[hlsl]\ncompiler = 'dxc'")
    done = workspace.cli("build")
    text = f"hlsl.compiler: no DXC was found ({unfit} cannot write SPIR-V); {HOW_TO_GET}"
    assert (done.returncode, done.stderr) == (2, f"shaders.toml:3: error: {text}\n")


def test_a_dxc_without_spirv_serves_direct3d_while_slang_serves_vulkan(workspace, on_path):
    wrapper(on_path[0], f"if '-spirv' in sys.argv: {NO_SPIRV}")
    workspace.write({"a.comp.hlsl": MAIN}).configure("targets = ['vulkan1.3', 'd3d12']").build_well()
    assert compiler_of(workspace) == "slang"
    assert workspace.outputs()["d3d12/shaders/a.comp.hlsl.main.dxil"].startswith(b"DXBC")


def test_a_dxc_that_is_killed_when_it_is_tried_is_not_taken_for_unfit(workspace, on_path):
    wrapper(on_path[0], "if not os.path.exists(mark := f'{here}.killed'):\n os.mkdir(mark); sys.exit(137)")
    with pytest.raises(ConfigError, match=r"writes SPIR-V: dxc crashed \(Killed\)"):
        workspace.write({"a.comp.hlsl": MAIN}).build()
    workspace.build_well()
    assert compiler_of(workspace) == "dxc"


def test_a_dxc_that_lacked_a_system_library_is_taken_once_that_is_there(workspace, on_path):
    library = workspace.top / "libtinfo.so.5"
    wrapper(on_path[0], f"if not os.path.exists({str(library)!r}):\n sys.exit('no libtinfo.so.5')")
    workspace.write({"a.comp.hlsl": MAIN}).build_well()
    assert compiler_of(workspace) == "slang"
    with pytest.raises(ConfigError, match=r"no DXC was found \(\S+ fails on a tiny shader: no libtinfo"):
        workspace.configure("hlsl.compiler = 'dxc'").build()
    library.touch()
    workspace.build_well()
    assert compiler_of(workspace) == "dxc"


def test_init_writes_its_choice_without_a_path(workspace, on_path, monkeypatch):
    unfit = wrapper(on_path[0], NO_SPIRV)
    monkeypatch.setenv("VULKAN_SDK", str(wrapper(workspace.top / "the sdk/bin").parents[1]))
    head = "cbuffer A : register(b0) { float a; }; RWStructuredBuffer<float> b : register(u0);\n"
    report = adopt(workspace.write({"a.comp.hlsl": head + MAIN.replace("{}", "{ b[0] = a; }")}))
    assert f"skipped {unfit}" in report
    assert 'found a DXC for the HLSL, and added [hlsl] compiler = "dxc"' in report
    assert "tools" not in settings(workspace)
    assert settings(workspace)["hlsl"] == {
        "compiler": "dxc",
        "shifts": {"t": 0, "s": 128, "b": 256, "u": 384},
    }
