"""Arrays of descriptors without a length, and the descriptor heaps that are made of them."""

import json

import msgspec

from shader_assets.layout import manifest
from shader_assets.layout.diff import compare
from shader_assets.layout.files import read_folder
from shader_assets.layout.link import link
from shader_assets.layout.verdict import judge
from tests.layout.shaders import glsl, offsets
from tests.outputs.hosts import run_rust
from tests.support.projects import compute

HEAD = "#extension GL_EXT_nonuniform_qualifier : require\nlayout(push_constant) uniform P { uint slot; };\n"
MAPS = (
    HEAD + "layout(binding = 0) uniform sampler2D maps[]; layout(set = 1, binding = 0) buffer B { vec4 o; };"
)
HLSL = """[[vk::binding(0)]] Texture2D maps[]; [[vk::binding(0, 1)]] RWStructuredBuffer<float4> o;
    [shader("compute")] [numthreads(1, 1, 1)] void main() { o[0] = VALUE; }"""
HANDLES = """struct Push { DescriptorHandle<Texture2D> source; DescriptorHandle<RWTexture2D<float4>> target;
        DescriptorHandle<StructuredBuffer<float4>> rows; };
    [[vk::push_constant]] Push push;
    [shader("compute")] [numthreads(8, 8, 1)] void main(uint2 at : SV_DispatchThreadID) { BODY; }"""
COPY = HANDLES.replace("BODY", "(*push.target)[at] = (*push.source)[at]")
FILL = HANDLES.replace("BODY", "(*push.target)[at] = 1")
VIEWS = """[[vk::binding(0)]] Texture2D source[] : register(t0);
    [[vk::binding(0)]] RWTexture2D<float4> target[] : register(u0);
    [shader("compute")] [numthreads(1, 1, 1)] void main(uint2 at : SV_GroupID) {
        target[0][at] = source[1][at]; }"""


def reading(index):
    return compute(head=MAPS, body=f"o = texelFetch(maps[{index}], ivec2(0), 0);")


def bindings(workspace, shader_set="shaders"):
    pipelines = json.loads(workspace.outputs()[f"vulkan1.3/{shader_set}_pipelines.json"])["pipelines"]
    return {name: pipeline["sets"][0]["bindings"][0] for name, pipeline in pipelines.items()}


def listing(*files):
    lines = (f"pipelines.p{index} = ['{file}']" for index, file in enumerate(files))
    return "\n".join(["[sets.shaders]", *lines])


def test_the_count_is_unbounded_however_the_array_is_used(workspace):
    files = {"unused.comp": compute(head=MAPS), "constant.comp": reading(3), "variable.comp": reading("slot")}
    for suffix in ("hlsl", "slang"):
        files[f"unused.{suffix}"] = HLSL.replace("VALUE", "1")
        files[f"constant.{suffix}"] = HLSL.replace("VALUE", "maps[3].Load(int3(0, 0, 0))")
    workspace.write(files).configure(listing(*files)).build_well()
    assert [binding["count"] for binding in bindings(workspace).values()] == [None] * len(files)
    from_glsl = [workspace.manifest(name) for name in list(files)[:3]]
    assert [each["descriptors"][0].get("module_count") for each in from_glsl] == [1, 4, None]
    assert len({each["layout_fingerprint"] for each in from_glsl}) == 1


def test_each_way_to_declare_one(workspace):
    head = """#define NONE []
        layout(binding = 0) uniform sampler2D[] typed;
        layout(binding = 1) uniform sampler2D by_macro NONE;
        layout(binding = 2) buffer A { float rows[]; } blocks[];
        layout(binding = 3) buffer B { float more[]; } sized[2];
        layout(binding = 4) buffer C { float last[]; } single;
        layout(binding = 5) uniform sampler2D later[];
        layout(binding = 5) uniform sampler2D later[3];"""
    workspace.write({"a.comp": compute(head=head)}).build_well()
    assert [d["count"] for d in workspace.manifest("a.comp")["descriptors"]] == [None, None, None, 2, 1, 3]


def test_a_translation_has_the_modules_length(workspace):
    workspace.write({"a.comp": reading(3)}).configure('emit = ["glsl"]').build_well()
    assert b"maps[4]" in workspace.outputs()["vulkan1.3/shaders/a.comp.glsl"]


def test_an_earlier_releases_manifest_of_the_same_module_is_compatible(workspace):
    head = "layout(binding = 1) uniform sampler2D two[2];"
    body = "o = texelFetch(maps[3], ivec2(0), 0) + texelFetch(two[slot], ivec2(0), 0);"
    workspace.write({"a.comp": compute(head=MAPS + head, body=body)}).build_well()
    new = msgspec.convert(workspace.manifest("a.comp"), manifest.Manifest)
    layout = msgspec.structs.replace(new.layout.as_compiled(), features=())
    old = manifest.make(layout, sha256=new.spirv_sha256, source="a.comp")
    assert new.features and old.layout_fingerprint != new.layout_fingerprint
    assert compare(old, new).change == "compatible"


def test_a_heap_is_one_mutable_binding_in_every_pipeline(workspace):
    files = {"copy.slang": COPY, "fill.slang": FILL}
    workspace.write(files).configure('emit = ["rust"]\n' + listing(*files)).build_well()
    views = workspace.manifest("copy.slang.main")["descriptors"]
    assert [(view["type"], view["heap"]) for view in views] == [
        ("sampled_image", "resource"),
        ("storage_image", "resource"),
    ]
    for binding in bindings(workspace).values():
        assert (binding["type"], binding["mutable_types"]) == ("mutable", ["sampled_image", "storage_image"])
    printed = """use demo::{device_needs::*, shared_sets::*};
        print!("{:?} {} {} {:?}", mutable_types, set_0[0].descriptor_type, layouts.len(), extensions);
        assert!(features.contains(&"mutableDescriptorType"));"""
    output = run_rust(workspace.out / "vulkan1.3", printed, "shaders.rs")
    assert output == b'[2, 3] 1000351000 1 ["VK_EXT_mutable_descriptor_type"]'

    old = read_folder(workspace.out / "vulkan1.3")
    workspace.write(
        {"fill.slang": HANDLES.replace("BODY", "(*push.target)[at] = (*push.rows)[0]")}
    ).build_well()
    assert (
        judge(old, read_folder(workspace.out / "vulkan1.3"))["shaders/fill.slang.main"].change == "breaking"
    )


def test_a_heap_of_one_type_needs_no_mutable_descriptors(workspace):
    workspace.write({"fill.slang": FILL}).configure(
        'emit = ["cpp-layout"]\n' + listing("fill.slang")
    ).build_well()
    assert bindings(workspace)["p0"]["type"] == "storage_image"
    assert b"mutable" not in workspace.outputs()["vulkan1.3/shaders_layout.h"]


def test_stages_that_each_see_one_type_need_mutable_descriptors_together(workspace):
    views = (
        HEAD
        + """layout(binding = 0) uniform texture2D maps[];
        layout(binding = 0) readonly buffer Rows { vec4 row; } rows[];
        layout(binding = 1) uniform sampler nearest;"""
    )
    vertex = f"#version 460\n{views} void main() {{ gl_Position = rows[slot].row; }}"
    fragment = f"""#version 460\n{views} layout(location = 0) out vec4 o;
        void main() {{ o = texture(sampler2D(maps[slot], nearest), vec2(0)); }}"""
    settings = 'emit = ["cpp-layout"]\ngpus = ["navi21"]\n[sets.shaders]\npipelines.p = ["a.vert", "a.frag"]'
    workspace.write({"a.vert": vertex, "a.frag": fragment}).configure(settings)
    assert "measured 2 modules" in workspace.cli("build").stdout
    assert bindings(workspace)["p"]["mutable_types"] == ["sampled_image", "storage_buffer"]
    assert b'"mutableDescriptorType"' in workspace.outputs()["vulkan1.3/shaders_layout.h"]


def test_a_heap_at_two_bindings_is_a_warning():
    text = """layout(binding = {}) readonly buffer B {{ uint n; }} ResourceDescriptorHeap[];
        shared uint n; void main() {{ n = ResourceDescriptorHeap[n].n; }}"""
    stages = [(f"s{n}", glsl(text.format(n), extensions="EXT_nonuniform_qualifier")) for n in (0, 1)]
    link(stages, warnings := [])
    [warning] = warnings
    assert "the resource heap is at (set 0, binding 1) here, but at (set 0, binding 0) in s0" in warning.text


def test_the_blocks_in_a_heap_without_bindings_are_listed():
    text = """layout(descriptor_heap) buffer Data { vec4 sum; float rows[]; } data[];
        layout(descriptor_heap) uniform Scene { float time; vec4 tint; } scenes[];
        void main() { data[0].sum = scenes[1].tint; }"""
    blocks = glsl(text, extensions="EXT_descriptor_heap EXT_nonuniform_qualifier").referenced
    assert {block.name: offsets(block) for block in blocks} == {
        "Data": {"sum": 0, "rows": 16},
        "Scene": {"time": 0, "tint": 16},
    }


def test_views_share_a_binding_only_if_the_source_states_it(workspace):
    workspace.write({"a.hlsl": VIEWS, "a.slang": VIEWS}).configure(listing("a.hlsl", "a.slang")).build_well()
    assert [binding["type"] for binding in bindings(workspace).values()] == ["mutable"] * 2
    workspace.write({"a.hlsl": VIEWS.replace("[[vk::binding(0)]]", "")})
    [error] = workspace.errors()
    assert "is used both as sampled image `source` and as storage image `target`" in error


def test_a_heap_does_not_share_a_binding_with_one_descriptor(workspace):
    other = compute(
        head="layout(binding = 2) writeonly uniform image2D i;", body="imageStore(i, ivec2(0), vec4(0));"
    )
    workspace.write({"fill.slang": FILL, "a.comp": other})
    [error] = workspace.configure("[sets.shaders]\npipelines.p = ['a.comp', 'fill.slang']").errors()
    assert "`__slang_resource_heap` of the resource heap" in error and "-bindless-space-index" in error
