"""The target d3d12 as a partition, alone and beside Vulkan."""

import re

from tests.support import direct3d
from tests.support.deployment import TARGET, Deployment, edit, key, made, rows, verdicts

COMPILED, SPIRV, DXIL, MANIFEST = (
    f"shaders/blur.comp.hlsl.{suffix}" for suffix in ("compiled", "spv", "dxil", "json")
)


def columns(deployment, name, target):
    schema = deployment.metadata(name, target)["dagster/column_schema"]
    return {column.name: (column.type, column.description) for column in schema.columns}


def test_alone_its_pages_speak_of_direct3d_and_follow_its_includes(workspace, instance):
    deployment = Deployment(direct3d.project(workspace, settings="emit = []"), instance)
    graph = deployment.graph
    assert graph.get(key(COMPILED)).parent_keys == {key(f"source/{name}") for name in direct3d.FILES}
    assert made(*deployment.settle()) == {COMPILED, DXIL, MANIFEST, "report"}
    assert graph.get(key(DXIL)).kinds == graph.get(key(COMPILED)).kinds == {"dxil"}
    assert graph.get(key("source/blur.comp.hlsl")).metadata["DXIL in shaders"].value == key(DXIL)

    page = deployment.metadata(DXIL, "d3d12")
    module = workspace.out / "d3d12/shaders/blur.comp.hlsl.main.dxil"
    assert (page["path"], page["size_bytes"]) == (str(module), module.stat().st_size)
    assert (page["shader_model"], page["descriptors"], page["root_constant_bytes"]) == ("6.6", 4, 12)
    assert rows(page["features"]) == [("D3D_SHADER_REQUIRES_WAVE_OPS",)]
    shown = columns(deployment, DXIL, "d3d12")
    assert shown["source"] == ("Texture2D[2]", "t3, space1")
    assert shown["Params.offset"] == ("float32x2", "offset 4, size 8")
    assert shown["root signature[0]"] == ("constants", "b0, space0, size 12, visibility ALL")
    assert shown["root signature[1]"] == ("table", "t3 to t4, space1; u1, space0, visibility ALL")
    assert shown["root signature.samplers[0]"][1].startswith("s2, space0, ")
    texts = [graph.get(name).description for name in graph.get_all_asset_keys()]
    texts += [str(deployment.metadata(name, "d3d12")) for name in (COMPILED, DXIL, MANIFEST, "report")]
    assert re.findall(r"(?i)spir-?v|\.spv|vulkan|push.(?:bytes|const)|\bset \d", " ".join(texts)) == []

    workspace.write({"d3d.h": "#define MORE"})
    assert made(*deployment.settle()) - {"report"} == {COMPILED}
    assert deployment.unsynced("d3d12") == set()


def test_beside_vulkan_each_kind_of_module_has_its_own_asset(workspace, instance):
    deployment = Deployment(direct3d.project(workspace, direct3d.BOTH, "emit = []"), instance)
    assert all(run.success for run in deployment.settle())
    assert deployment.graph.get(key(MANIFEST)).parent_keys == {key(COMPILED), key(SPIRV), key(DXIL)}
    assert deployment.graph.get(key(COMPILED)).kinds == {"spirv", "dxil"}
    assert columns(deployment, SPIRV, TARGET)["source"][1] == "set 1, binding 3"
    assert columns(deployment, MANIFEST, "d3d12")["source"][1] == "t3, space1"
    assert deployment.metadata(DXIL, TARGET)["reason"].startswith("not built for ")
    assert f"built only for {TARGET}." in deployment.graph.get(key(SPIRV)).description
    assert "built only for" not in deployment.graph.get(key(MANIFEST)).description

    workspace.write({"d3d.h": "#error only for Direct3D"})
    deployment.settle()
    assert DXIL in deployment.shown_as_failed("d3d12") and deployment.shown_as_failed(TARGET) == set()

    workspace.write({"d3d.h": ""})
    edit(workspace, "blur.comp.hlsl", "float gain; float2 offset;", "float2 offset; float gain;")
    runs = [run for run in deployment.settle() if run.dagster_run.tags["dagster/partition"] == "d3d12"]
    assert verdicts(*runs)["shaders_compatible_layout"].description.startswith("Breaking: blur.comp.hlsl")
    assert deployment.unsynced("d3d12") == deployment.unsynced(TARGET) == set()
    assert deployment.shown_as_failed("d3d12") == set()


def test_a_sets_modules_are_one_asset(workspace, instance):
    direct3d.project(workspace, settings="emit = []\ndagster.assets = 'set'")
    deployment = Deployment(
        workspace.write({"b.comp.hlsl": "[numthreads(1, 1, 1)] void main() {}"}), instance
    )
    assert deployment.run(target="d3d12").success
    listed = rows(deployment.metadata("shaders/modules.dxil", "d3d12")["modules"])
    assert [row[0] for row in listed] == ["blur.comp.hlsl.main.dxil", "b.comp.hlsl.main.dxil"]


def test_slang_follows_an_imported_module(workspace, instance):
    module = "[vk::constant_id(0)] const int WIDTH = %d; struct Item { float %s; };"
    kernel = "import items; RWStructuredBuffer<Item> data;\n"
    kernel += '[shader("compute")] [numthreads(WIDTH, 1, 1)] void main() { data[0] = data[1]; }'
    direct3d.project(workspace, settings="emit = []")
    (workspace.root / "blur.comp.hlsl").unlink()
    deployment = Deployment(workspace.write({"a.slang": kernel, "items.slang": module % (2, "x")}), instance)
    assets = {f"shaders/a.slang.{suffix}" for suffix in ("compiled", "dxil", "json")}
    assert made(*deployment.settle()) - {"report"} == assets
    workspace.write({"items.slang": module % (3, "y_")})
    assert made(*deployment.settle()) - {"report"} == assets
    assert any(name.endswith("y_") for name in columns(deployment, "shaders/a.slang.dxil", "d3d12"))
    assert deployment.unsynced("d3d12") == set()
