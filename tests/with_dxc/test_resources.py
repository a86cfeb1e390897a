"""DXC's descriptor heaps, unbounded arrays and raw buffers, in manifests, pipelines and host code."""

import re
import subprocess

import pytest

from tests.buildsystems.hosts import DOCS
from tests.layout.test_raw_types import MAIN, TYPES
from tests.layout.test_unbounded import HLSL, VIEWS, bindings, listing
from tests.outputs.hosts import CPP_FLAGS
from tests.support.projects import Workspace

HEAP = """[numthreads(8, 8, 1)] void main(uint2 at : SV_DispatchThreadID) {
    Texture3D<float4> idle = ResourceDescriptorHeap[0];
    Texture2D<float4> source = ResourceDescriptorHeap[1];
    RWTexture2D<float4> target = ResourceDescriptorHeap[2];
    SamplerState smooth = SamplerDescriptorHeap[0];
    target[at] = source.SampleLevel(smooth, at, 0);
}"""
FOR_BOTH = {
    "raw.hlsl": MAIN,
    "types.h": "#pragma pack_matrix(row_major)\n" + TYPES,
    "views.hlsl": VIEWS,
    "constant.hlsl": HLSL.replace("VALUE", "maps[3].Load(int3(0, 0, 0))"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, dxc):
    workspace = Workspace(tmp_path_factory.mktemp("resources")).write(FOR_BOTH | {"heap.hlsl": HEAP})
    workspace.configure(f"tools.dxc = '{dxc}'\nemit = ['cpp-layout']\n{listing('heap.hlsl')}").build_well()
    return workspace


def test_both_compilers_give_the_same_manifests(built, workspace):
    workspace.write(FOR_BOTH).configure("hlsl.compiler = 'slang'").build_well()
    for name in ("raw", "views", "constant"):
        by_dxc, by_slang = (side.manifest(f"{name}.hlsl.main") for side in (built, workspace))
        for key in ("descriptors", "raw_types", "features", "layout_fingerprint"):
            assert by_dxc[key] == by_slang[key], (name, key)
    assert built.manifest("raw.hlsl.main")["raw_types"][1]["parts"][0] == ["at", "float3"]


def test_a_heap_has_the_views_that_the_code_uses(built):
    views = built.manifest("heap.hlsl.main")["descriptors"]
    assert [(view["binding"], view["type"], view["heap"], view["used"]) for view in views] == [
        (0, "sampled_image", "resource", True),
        (0, "storage_image", "resource", True),
        (1, "sampler", "sampler", True),
    ]
    assert bindings(built)["p0"]["mutable_types"] == ["sampled_image", "storage_image"]


@pytest.mark.posix
def test_the_manuals_code_for_a_heap_compiles(built):
    [snippet] = re.findall(
        r"(?s)```c\+\+\n(.*?)```", (DOCS / "reference/pipeline-tables.md").read_text(encoding="utf-8")
    )
    head = '#include <vulkan/vulkan.h>\n#include <vector>\n#include "shaders_layout.h"\n'
    text = f"{head}using namespace shaders::vulkan1_3; void f() {{ {snippet} (void)info; }}"
    command = ["g++", *CPP_FLAGS, "-fsyntax-only", "-I.", "-xc++", "-"]
    done = subprocess.run(command, cwd=built.out / "vulkan1.3", input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
