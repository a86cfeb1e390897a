"""The guides' output that no `console` block can show is real too: the watch's lines, and the errors."""

import re
import subprocess
import threading

import pytest

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module
from tests.manual.pages import DOCS, Reader, matches, tokens
from tests.support.projects import compute

ERRORS = DOCS / "guides/common-errors.md"
GLSL = "#version 450\n{}\nvoid main() {{ {} }}\n".format
BROKEN = {
    "lit.frag": GLSL('#include "fog.glsl"', ""),
    "sky.slang": 'import clouds;\n[shader("fragment")] float4 main() : SV_Target { return 1; }',
    "old.frag": "void main() {}",
    "loose.vert": GLSL("uniform mat4 mvp;", ""),
    "blit.frag": GLSL("uniform sampler2D image;\nout vec4 colour;", ""),
    "spot.frag": GLSL(
        "#extension GL_EXT_scalar_block_layout : require\n"
        "layout(binding = 0, scalar) uniform Light { vec2 size; vec3 direction; } light;",
        "gl_FragDepth = light.direction.x;",
    ),
    "blur.comp": compute(),
    "build/vulkan1.3/shaders/blur.comp.spv": "someone else's",
    "mesh.vert": GLSL("layout(location = 0) out vec2 uv;", "uv = vec2(0);"),
    "mesh.frag": GLSL(
        "layout(location = 0) in vec3 uv;\nlayout(location = 1) in vec3 normal;",
        "gl_FragDepth = dot(uv, normal);",
    ),
    "shaders.toml": "sets.shaders.exclude = 'mesh.*'\n"
    "sets.linked = { sources = 'mesh.*', pipelines.mesh = ['mesh.vert', 'mesh.frag'] }",
}


def blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def test_the_common_errors_are_real_messages(workspace):
    errors = workspace.write(BROKEN).errors()
    shown = "".join(blocks(ERRORS, "text")).splitlines()
    assert shown and [line for line in shown if not any(matches(line, error) for error in errors)] == []
    headings = re.findall(r"(?m)^## ((?:ES shaders|non-opaque).*)", ERRORS.read_text())
    assert headings and all(any(heading in error for error in errors) for heading in headings)


def test_the_cure_for_old_validation_layers_removes_the_source_language_and_keeps_names(workspace):
    def names_a_language(name):
        return any(
            instruction.op == Op.Source for instruction in Module.parse(workspace.module(name)).instructions()
        )

    source = (
        'RWStructuredBuffer<uint> sums; [shader("compute")] [numthreads(1, 1, 1)] void f() { sums[0] = 1; }'
    )
    workspace.write({"a.slang": source, "fx/b.hlsl": source}).build_well()
    assert names_a_language("a.slang.f") and names_a_language("fx/b.hlsl.f")
    workspace.configure(blocks(ERRORS, "toml")[-1]).build_well()
    assert not names_a_language("a.slang.f") and not names_a_language("fx/b.hlsl.f")
    assert "sums" in (workspace.out / "vulkan1.3/shaders/a.slang.f.json").read_text()


@pytest.mark.full
def test_the_watch_prints_what_its_guide_shows(tmp_path):
    reader, fences = Reader(tmp_path), [t for t in tokens(DOCS / "guides/watch.md") if t.type == "fence"]
    start = next(index for index, fence in enumerate(fences) if fence.info == "sh")
    for fence in fences[:start]:
        reader.follow_block(fence.info, fence.content)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = fences[start].content.split()
    with subprocess.Popen(command, cwd=reader.folder, env=reader.variables, **pipes) as watch:
        (deadline := threading.Timer(120, watch.kill)).start()
        try:
            for fence in fences[start + 1 :]:
                reader.follow_block(fence.info, fence.content)
                printed = ""  # It may start with an error about a file that was only half saved.
                while fence.info == "text" and not printed.endswith(fence.content):
                    printed += (line := watch.stdout.readline())
                    assert line, f"The watch printed:\n{printed}\nThe guide shows:\n{fence.content}"
        finally:
            deadline.cancel()
            watch.kill()
