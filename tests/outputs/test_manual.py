"""The manual's C++ and Rust, against the sample in shaders/."""

import hashlib
import re
import shutil
import subprocess

import pytest

import shader_assets
from tests.buildsystems.hosts import DOCS, run, write
from tests.outputs.hosts import CPP_FLAGS, RENDERER, on_lavapipe
from tests.support.projects import compute, fragment

TOP = DOCS.parent
# A guide's code is for the guide's own project, and not for the sample.
PAGES = [TOP / "README.md", *sorted(page for page in DOCS.rglob("*.md") if page.parent.name != "guides")]
# What the snippets take for granted.
CPP_START = """
#include <vulkan/vulkan.h>
#include <cstdio>
#include <vector>
#include "forward_layout.h"
#include "forward_reload.h"
#include "forward_spirv.h"
using namespace forward::vulkan1_3;
extern VkDevice device;
extern VkCommandBuffer commands;
extern VkPipelineLayout pipeline_layout;
extern VkDeviceCreateInfo device_info;
extern VkWriteDescriptorSet write;
VkShaderModule create_module(const Module*);
"""
RUST_START = """#![forbid(unsafe_code)]
#![allow(unused_variables, dead_code)]
mod forward { include!("vulkan1.3/forward.rs"); }
"""


def snippets(language, pages=PAGES):
    texts = (page.read_text(encoding="utf-8") for page in pages)
    return [each for text in texts for each in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    assert shader_assets.build(TOP / "shaders", out=folder, targets=["vulkan1.3"]).ok
    return folder


def test_the_cpp_snippets_compile(out):
    found = snippets("cpp")
    assert len(found) >= 8
    write(
        out, {"all.cpp": CPP_START + "".join(f"void f{n}() {{\n{each}}}\n" for n, each in enumerate(found))}
    )
    unused = ["-Wno-unused-variable", "-Wno-unused-but-set-variable"]
    run(out, "g++", *CPP_FLAGS, *unused, "-Ivulkan1.3", "-c", "all.cpp")


def test_the_rust_snippets_compile_and_run(out, monkeypatch):
    found = snippets("rust")
    assert len(found) >= 5
    write(
        out, {"all.rs": RUST_START + "fn main() {\n" + "".join(f"{{\n{each}}}\n" for each in found) + "}\n"}
    )
    monkeypatch.setenv("OUT_DIR", str(out))
    run(out, "rustc", "--edition=2021", "-Dwarnings", "all.rs")
    run(out, out / "all")


def test_the_cpp_snippet_of_the_debugging_guide_compiles(workspace):
    workspace.write({"tint.frag": fragment("1")}).configure(
        'emit = ["cpp"]\nsymbols_to = "symbols"'
    ).build_well()
    includes, call = snippets("cpp", [DOCS / "guides/debugging.md"])[0].split("\n\n", 1)
    parameters = "VkInstance instance, VkDevice device, VkShaderModule shader_module"
    write(workspace.out, {"tag.cpp": f"{includes}\nvoid f({parameters}) {{\n{call}}}\n"})
    run(workspace.out, "g++", *CPP_FLAGS, "-I.", "-fsyntax-only", "tag.cpp")


@pytest.mark.parametrize("settings", snippets("toml", [DOCS / "reference/host-code.md"]))
def test_the_settings_are_accepted(workspace, settings):
    shader = compute(head="layout(binding = 0) buffer B { vec3 v; };")
    workspace.write({"a.comp": shader}).configure(f'emit = ["cpp-layout"]\n{settings}').build_well()
    assert re.search(
        r"::(glm::vec3|engine::Vec3) v;", workspace.outputs()["vulkan1.3/shaders_layout.h"].decode()
    )


def test_the_renderer_draws_and_reloads_under_silent_validation_layers(tmp_path):
    shutil.copytree(TOP / "shaders", tmp_path / "shaders", ignore=shutil.ignore_patterns("build"))
    source = shutil.copytree(RENDERER, tmp_path / RENDERER.relative_to(TOP))
    run(tmp_path, "cmake", "-GNinja", "-S", source, "-B", "build", f"-DCMAKE_CXX_FLAGS={' '.join(CPP_FLAGS)}")
    run(tmp_path, "cmake", "--build", "build")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # The layers check for races between commands only when they are asked to.
    env = on_lavapipe() | {"VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}

    def frame(renderer):
        """Returns the next frame's pixel, and the lines that were printed before it."""
        lines = []
        while not (line := renderer.stdout.readline()).startswith("pixel"):
            assert line, renderer.stderr.read()
            lines.append(line)
        return [int(number) for number in line.split()[1:]], "".join(lines)

    def edit(old, new):
        """Edits the fragment shader, and returns whether CMake could build it."""
        text = (tmp_path / "shaders/forward/lit.frag").read_text()
        assert old in text
        write(tmp_path, {"shaders/forward/lit.frag": text.replace(old, new)})
        command = ["cmake", "--build", "build", "--target", "shaders_build"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    def after(old, new, builds=True):
        assert edit(old, new) == builds
        print(file=renderer.stdin, flush=True)
        return frame(renderer)

    program = [tmp_path / "build/renderer"]
    (index,) = tmp_path.glob("build/**/forward.reload")
    # A matt surface of (1, 0.5, 0), facing a sun of 2: 0.96 * 2 / pi of that, and 0.006 of gloss.
    orange, blue, green = (
        pytest.approx([*rgb, 255], abs=1) for rgb in ([157, 80, 2], [2, 80, 157], [80, 157, 2])
    )
    with subprocess.Popen(program, env=env, text=True, **pipes) as renderer:
        assert frame(renderer) == (orange, "")
        assert after("vec4(colour, albedo.a)", "vec4(colour.bgr, albedo.a)") == (blue, "")
        assert after("colour.bgr,", "colour.grb,,", builds=False) == (blue, "")
        fitting = index.read_text()
        assert not edit("set = 1, binding = 3", "set = 1, binding = 4")
        pixel, reasons = after("grb,,", "grb,")
        assert pixel == blue and "changed from binding 3 to binding 4" in reasons
        assert after("set = 1, binding = 4", "set = 1, binding = 3") == (green, "")
        assert renderer.communicate() == ("", "")
    assert renderer.returncode == 0

    # Silence means something only if the layers speak when the refused module is loaded after all.
    assert edit("set = 1, binding = 3", "set = 1, binding = 4")
    rest = "".join(line for line in fitting.splitlines(True)[1:] if not line.startswith("module"))
    rest += "".join(line for line in index.read_text().splitlines(True) if line.startswith("module"))
    index.write_text(f"shader-assets reload 1 {hashlib.sha256(rest.encode()).hexdigest()}\n{rest}")
    forced = subprocess.run(program, env=env, text=True, input="", capture_output=True)
    assert forced.returncode == 1
    assert "VUID-VkGraphicsPipelineCreateInfo-layout" in forced.stderr


def test_the_renderer_reloads_with_at_most_ten_lines_of_its_own():
    text = (RENDERER / "main.cpp").read_text() + (RENDERER / "CMakeLists.txt").read_text()
    code = [line for line in text.splitlines() if not line.strip().startswith(("//", "# "))]
    assert 0 < sum(bool(re.search(r"reload|changes|SHADERS_OUT", line)) for line in code) <= 10
