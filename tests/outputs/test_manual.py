"""The manual's C++ and Rust, against the sample in shaders/."""

import re
import shutil
import subprocess

import pytest

import shader_assets
from tests.buildsystems.hosts import DOCS, run, write
from tests.outputs.hosts import CPP_FLAGS, RENDERER, on_lavapipe
from tests.support.projects import compute

TOP = DOCS.parent
PAGES = [TOP / "README.md", *sorted(DOCS.rglob("*.md"))]
# What the snippets take for granted.
CPP_START = """
#include <vulkan/vulkan.h>
#include <vector>
#include "forward_layout.h"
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

    def start():
        return subprocess.Popen([tmp_path / "build/renderer"], env=env, text=True, **pipes)

    def pixel(line):
        return [int(number) for number in line.removeprefix("pixel").split()]

    def edit(old, new):
        text = (tmp_path / "shaders/forward/lit.frag").read_text()
        assert old in text
        write(tmp_path, {"shaders/forward/lit.frag": text.replace(old, new)})
        run(tmp_path, "cmake", "--build", "build", "--target", "shaders_build")

    with start() as renderer:
        # A matt surface of (1, 0.5, 0), facing a sun of 2: 0.96 * 2 / pi of that, and 0.006 of gloss.
        assert pixel(renderer.stdout.readline()) == pytest.approx([157, 80, 2, 255], abs=1)
        edit("vec4(colour, albedo.a)", "vec4(colour.bgr, albedo.a)")
        second, complaints = renderer.communicate("\n")
    assert (renderer.returncode, complaints) == (0, "")
    assert pixel(second) == pytest.approx([2, 80, 157, 255], abs=1)

    # Silence means something only if the layers speak when the old layout no longer fits.
    edit("set = 1, binding = 3", "set = 1, binding = 4")
    with start() as renderer:
        _, complaints = renderer.communicate("\n")
    assert renderer.returncode == 1
    assert "VUID-VkGraphicsPipelineCreateInfo-layout" in complaints
