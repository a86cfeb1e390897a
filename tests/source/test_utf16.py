"""Sources in UTF-16 with a byte order mark, as Visual Studio and PowerShell save them."""

import codecs

import pytest

from shader_assets.builder import Builder
from shader_assets.project.lineage import Lineage
from tests.support.projects import Workspace, compute

KERNEL = """
struct Camera { row_major float4x4 views[2]; };
ConstantBuffer<Camera> camera;
RWStructuredBuffer<float> results;
ByteAddressBuffer unread;
[shader("compute")] [numthreads(N, 1, 1)]
void run(uint3 id : SV_DispatchThreadID) { results[id.x] = camera.views[1][0].y * SCALE; }
"""
FILES = {
    "shaders.toml": """# Größe
        debug = true
        hlsl.compiler = "slang"
        rules = [{ match = "a.glsl", variants = "a.json" }]""",
    "a.json": '{"FOG": [0, 1]}',
    "n.h": "#pragma once\n// 光\n#define N 4\n",
    "a.glsl": compute("N", '#pragma shader_stage(compute)\n#include "n.h"\n#include "n.h"'),
    "b.slang": '#include "n.h"\nimport scale;\n' + KERNEL,
    "scale.slang": "static const float SCALE = 2;\n",
    "c.hlsl": '#include "n.h"\n#define SCALE 2\n' + KERNEL,
    "d.spvasm": """OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %main = OpFunction %void None %function
        %start = OpLabel
        OpReturn
        OpFunctionEnd""",
}


def wide(files, encoding="utf-16-le"):
    mark = codecs.BOM_UTF16_LE if encoding == "utf-16-le" else codecs.BOM_UTF16_BE
    return {name: mark + text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}


def test_every_language_gives_the_same_outputs_as_from_utf8(workspace):
    assert len(workspace.write(FILES).build_well().compiled) >= 4
    for encoding in ("utf-16-le", "utf-16-be"):
        other = Workspace(workspace.top / encoding).write(wide(FILES, encoding))
        other.build_well()
        assert other.outputs() == workspace.outputs()


@pytest.mark.parametrize("shader", ["a.glsl", "b.slang", "c.hlsl"])
def test_lineage_has_the_includes(workspace, shader):
    planned = Builder(workspace.write(wide(FILES)).root, cache=workspace.cache).plan()
    (found,) = (found for found in planned.project.sets[0].shaders if found.path == shader)
    assert Lineage(planned.files.read).files(found)[:2] == [shader, "n.h"]


def test_an_error_has_its_line(workspace):
    files = {
        "a.comp": compute(1, '#include "n.h"'),
        "n.h": "// ਊ has the bytes of two line ends\n#error stop\n",
    }
    assert workspace.write(wide(files)).errors()[0].startswith("n.h:2: error:")


def test_init_finds_the_shaders_and_their_include_folder(workspace):
    workspace.write(wide({"fx/a.comp": compute("N", '#include "n.h"'), "lib/n.h": "#define N 4\n"}))
    assert workspace.cli("init").returncode == 0
    workspace.build_well()
    assert workspace.workgroup("fx/a.comp") == 4
