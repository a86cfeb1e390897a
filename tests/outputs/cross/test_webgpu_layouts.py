"""`<set>_webgpu.json`, by creating pipelines from nothing else in wgpu and in Chromium."""

import json
import re
import struct
import subprocess
from pathlib import Path

from tests.outputs.cross.compilers import webgpu, wgsl_module
from tests.support.browser import webgpu_page
from tests.support.projects import compute, fragment

MANUAL = (Path(__file__).parents[3] / "docs/reference/webgpu.md").read_text()
TARGET = 'targets = ["webgpu"]\n'
SCENE = {
    "mesh.vert": """#version 450
        layout(set = 2, binding = 0) uniform Frame { float gain; } frame;
        layout(set = 2, binding = 1) buffer Shifts { vec2 shift[]; } shifts;
        layout(location = 0) in vec2 at; layout(location = 1) in ivec3 idle;
        layout(location = 3) in uint shade;
        layout(location = 0) out float level;
        void main() { level = shade * frame.gain; gl_Position = vec4(at + shifts.shift[1], 0, 1); }""",
    "lit.frag": """#version 450
        layout(set = 2, binding = 0) uniform Frame { float gain; vec4 tint; } frame;
        layout(binding = 0) uniform sampler2D layers[2]; layout(binding = 1) uniform sampler2D unused;
        layout(push_constant) uniform Push { float alpha; } push;
        layout(location = 0) in float level; layout(location = 0) out vec4 colour;
        void main() {
            float fetched = texelFetch(layers[0], ivec2(0), 0).x, sampled = texture(layers[1], vec2(0)).x;
            colour = vec4(level, fetched + frame.tint.y, sampled, push.alpha);
        }""",
}
LISTED = TARGET + '[sets.shaders]\npipelines.lit = ["mesh.vert", "lit.frag"]\n'


def pipelines(workspace):
    return json.loads((workspace.out / "webgpu/shaders_webgpu.json").read_text())["pipelines"]


def in_python(value):
    """wgpu's Python package spells WebGPU's keys in snake case."""
    if isinstance(value, dict):
        return {re.sub("[A-Z]", lambda c: f"_{c[0].lower()}", key): in_python(v) for key, v in value.items()}
    return [in_python(item) for item in value] if isinstance(value, list) else value


def create(folder, described, targets=({"format": "rgba8unorm"},)):
    device, own = webgpu(), in_python(described)
    groups = [device.create_bind_group_layout(**group) for group in own["bind_group_layouts"]]
    layout = device.create_pipeline_layout(bind_group_layouts=groups)
    stages = {
        s: own[s] | {"module": wgsl_module((folder / files[0]).read_text())}
        for s, files in own["files"].items()
    }
    if "compute" in stages:
        return device.create_compute_pipeline(layout=layout, **stages)
    stages["fragment"]["targets"] = list(targets)
    return device.create_render_pipeline(layout=layout, **stages)


def bind(commands, pipeline, described, resource_for):
    for group in range(len(described["bindGroupLayouts"])):
        own = [found for found in described["resources"] if found["group"] == group]
        entries = [{"binding": r["binding"], "resource": resource_for(r["name"], r["kind"])} for r in own]
        layout = pipeline.get_bind_group_layout(group)
        commands.set_bind_group(group, webgpu().create_bind_group(layout=layout, entries=entries))


def test_wgpu_draws_with_the_published_layout(workspace):
    workspace.write(SCENE).configure(LISTED).build_well()
    device, lit = webgpu(), pipelines(workspace)["lit"]
    data = {
        "frame": struct.pack("8f", 2 / 255, 0, 0, 0, 0, 5 / 255, 0, 0),
        "shifts": struct.pack("4f", 9, 9, -1, -1),
        "push": struct.pack("4f", 40 / 255, 0, 0, 0),
        "layers[0]": bytes([20]),
        "layers[1]": bytes([30]),
    }

    def resource_for(name, kind):
        if kind == "buffer":
            return {"buffer": device.create_buffer_with_data(data=data[name], usage="UNIFORM|STORAGE")}
        if kind == "sampler":
            return device.create_sampler()
        texture = device.create_texture(size=(1, 1, 1), format="r8unorm", usage="TEXTURE_BINDING|COPY_DST")
        device.queue.write_texture({"texture": texture}, data[name], {"bytes_per_row": 1}, (1, 1, 1))
        return texture.create_view()

    (buffer,) = lit["vertex"]["buffers"]
    vertices, offsets = bytearray(3 * buffer["arrayStride"]), [a["offset"] for a in buffer["attributes"]]
    for n, corner in enumerate([(0, 0), (5, 0), (0, 5)]):
        struct.pack_into("2f", vertices, n * buffer["arrayStride"] + offsets[0], *corner)
        struct.pack_into("I", vertices, n * buffer["arrayStride"] + offsets[2], 7)
    pipeline, encoder = create(workspace.out / "webgpu", lit), device.create_command_encoder()
    image = device.create_texture(size=(1, 1, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC")
    commands = encoder.begin_render_pass(
        color_attachments=[{"view": image.create_view(), "load_op": "clear", "store_op": "store"}]
    )
    commands.set_pipeline(pipeline)
    bind(commands, pipeline, lit, resource_for)
    commands.set_vertex_buffer(0, device.create_buffer_with_data(data=vertices, usage="VERTEX"))
    commands.draw(3)
    commands.end()
    device.queue.submit([encoder.finish()])
    assert list(device.queue.read_texture({"texture": image}, {"bytes_per_row": 4}, (1, 1, 1))) == [
        14,
        25,
        30,
        40,
    ]
    assert [[entry["visibility"] for entry in group["entries"]] for group in lit["bindGroupLayouts"]] == [
        [2, 2, 2, 2],
        [],
        [3, 1],
    ]


def test_wgpu_dispatches_each_compute_shader_with_its_layout(workspace):
    source = """RWStructuredBuffer<uint> result; StructuredBuffer<uint> given;
        [shader("compute")] [numthreads(1, 1, 1)] void copy() { result[0] = given[1]; }
        [shader("compute")] [numthreads(1, 1, 1)] void clear() { result[0] = 0; }"""
    workspace.write({"fx.slang": source, "none.comp": compute()}).configure(TARGET).build_well()
    found, device = pipelines(workspace), webgpu()
    assert {name: len(own["resources"]) for name, own in found.items()} == {
        "fx.slang:clear": 1,
        "fx.slang:copy": 2,
        "none.comp": 0,
    }
    buffers = {
        name: device.create_buffer_with_data(data=struct.pack("2I", 1, last), usage="STORAGE|COPY_SRC")
        for name, last in (("result", 2), ("given", 3))
    }
    pipeline, encoder = (
        create(workspace.out / "webgpu", found["fx.slang:copy"]),
        device.create_command_encoder(),
    )
    commands = encoder.begin_compute_pass()
    commands.set_pipeline(pipeline)
    bind(commands, pipeline, found["fx.slang:copy"], lambda name, _: {"buffer": buffers[name]})
    commands.dispatch_workgroups(1)
    commands.end()
    device.queue.submit([encoder.finish()])
    assert struct.unpack("2I", device.queue.read_buffer(buffers["result"])) == (3, 2)


EVERY_KIND = fragment(
    "texture(shadow, vec4(0)) + texelFetch(many, ivec2(0), 1) + textureGather(ids,"
    " vec3(0)) + imageLoad(old, 0)"
    " + texture(cube, vec4(0)) + imageLoad(both, ivec3(0))",
    """layout(binding = 0) uniform sampler2DArrayShadow shadow; layout(binding = 1) uniform sampler2DMS many;
    layout(binding = 2) uniform usamplerCube ids; layout(binding = 3, rgba16f) uniform image1D old;
    layout(binding = 4) uniform samplerCubeArray cube; layout(binding = 5, r32f) uniform image3D both;""",
).replace("void main() {", "void main() { imageStore(both, ivec3(1), vec4(1));")
DRAW = """async files => {
    device.pushErrorScope("validation");
    const read = async path => files[path], format = "rgba8unorm", usage = GPUBufferUsage;
    for (const name of ["every", "sum.comp"]) await createPipeline(device, read, name, [{format}]);
    const pipeline = await createPipeline(device, read, "sprite", [{format}]);
    const buffer = (usage, numbers) => {
        const made = device.createBuffer({size: 4 * numbers.length, usage: usage | GPUBufferUsage.COPY_DST});
        device.queue.writeBuffer(made, 0, new Float32Array(numbers));
        return made;
    };
    const [atlas, image] = [0, 1].map(() => device.createTexture({size: [1, 1], format, usage: 0x17}));
    device.queue.writeTexture({texture: atlas}, new Uint8Array([10, 20, 30, 40]), {}, [1, 1]);
    const push = buffer(usage.UNIFORM, [5, 0, 0, 0, 0, 5, 0, 0, 0, 0, 1, 0, -1, -1, 0, 1]);
    const given = {texture: atlas.createView(), sampler: device.createSampler(), buffer: {buffer: push}};
    const {resources} = JSON.parse(files["shaders_webgpu.json"]).pipelines.sprite;
    const entries = resources.map(({binding, kind}) => ({binding, resource: given[kind]}));
    const encoder = device.createCommandEncoder(), pixel = buffer(usage.MAP_READ, [0]);
    const target = {view: image.createView(), loadOp: "clear", storeOp: "store"};
    const pass = encoder.beginRenderPass({colorAttachments: [target]});
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({layout: pipeline.getBindGroupLayout(0), entries}));
    pass.setVertexBuffer(0, buffer(usage.VERTEX, [0, 0, 1, 0, 0, 1]));
    pass.draw(3);
    pass.end();
    encoder.copyTextureToBuffer({texture: image}, {buffer: pixel}, [1, 1]);
    device.queue.submit([encoder.finish()]);
    await pixel.mapAsync(GPUMapMode.READ);
    return (await device.popErrorScope())?.message ?? [...new Uint8Array(pixel.getMappedRange())];
}"""


def test_the_manuals_example_draws_in_a_browser(workspace):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL.partition("\n## What")[0], re.S))
    files = {name: f"#version 450\n{text}" for name, text in re.findall(r"// (\S+)\n([^/]*)", blocks["glsl"])}
    files["every.vert"], files["every.frag"] = (
        "#version 450\nvoid main() { gl_Position = vec4(0); }",
        EVERY_KIND,
    )
    files["sum.comp"] = compute(
        head="#extension GL_KHR_shader_subgroup_arithmetic : require\n"
        "layout(binding = 0) buffer B { uint n; };",
        body="n = subgroupAdd(n);",
    )
    assert workspace.write(files).configure(TARGET).errors() == []
    assert pipelines(workspace)["sprite"] == json.loads(blocks["json"])
    assert pipelines(workspace)["sum.comp"]["requiredFeatures"] == ["subgroups"]
    texts = {
        path.removeprefix("webgpu/"): data.decode()
        for path, data in workspace.outputs().items()
        if path.endswith((".wgsl", ".json"))
    }
    with webgpu_page(workspace.top) as page:
        page.add_script_tag(content=blocks["js"])
        assert page.evaluate(DRAW, texts) == [10, 20, 30, 40]


def test_variants_get_an_entry_for_each_layout_and_edits_keep_it_current(workspace):
    fog = fragment(
        "FOG == 1 ? texture(fog, vec2(LEVEL)) : vec4(LEVEL)", "layout(binding = 0) uniform sampler2D fog;"
    )
    vertex = "#version 450\nvoid main() { gl_Position = vec4(0); }"
    rule = '[[rules]]\nmatch = "*.frag"\nvariants = { FOG = [0, 1], LEVEL = [1, 2] }'
    workspace.write({"sky.vert": vertex, "sky.frag": fog}).configure(
        f'{TARGET}optimize = "size"\n{rule}'
    ).build_well()
    found = pipelines(workspace)
    assert {name: len(own["resources"]) for name, own in found.items()} == {"sky.FOG-0": 0, "sky.FOG-1": 2}
    assert found["sky.FOG-1"]["files"]["fragment"] == [
        f"shaders/sky.frag.FOG-1.LEVEL-{n}.wgsl" for n in (1, 2)
    ]
    workspace.write({"sky.frag": fog.replace("FOG == 1", "FOG < 2")}).build_well()
    assert list(pipelines(workspace)) == ["sky"]
    assert workspace.outputs() == workspace.clean_outputs()


def test_only_stages_that_fit_each_other_are_paired_by_name(workspace):
    source = """
        [shader("vertex")] float4 plain() : SV_Position { return 0; }
        [shader("vertex")] float4 coloured(out float4 c : COLOR) : SV_Position { c = 1; return 0; }
        [shader("fragment")] float4 shade(float4 c : COLOR) : SV_Target { return c; }"""
    workspace.write({"fx.slang": source}).configure(TARGET).build_well()
    (name,) = found = pipelines(workspace)
    assert name == "fx.slang:coloured+fx.slang:shade"
    create(workspace.out / "webgpu", found[name])


def test_stages_that_no_layout_serves_fail_if_they_are_listed(workspace):
    head = "layout(binding = 0) buffer Counts { vec4 seen; } counts;"
    vertex = f"#version 450\n{head} void main() {{ gl_Position = counts.seen; }}"
    workspace.write({"a.vert": vertex, "a.frag": fragment("counts.seen", head)})
    text = (
        "pipeline a cannot be created in WebGPU: its stages need counts as read-only-storage and as storage; "
        "declare it readonly in both"
    )
    assert list(map(str, workspace.configure(TARGET).build_well().diagnostics)) == [f"a.frag:1: note: {text}"]
    assert pipelines(workspace) == {}
    listed = TARGET + '[sets.shaders]\npipelines.a = ["a.vert", "a.frag"]'
    assert workspace.configure(listed).errors() == [f"a.frag:1: error: {text}"]


def test_a_shader_that_wgsl_cannot_express_costs_only_its_own_pipelines(workspace):
    workspace.write(SCENE | {"lit.frag": fragment("gl_PrimitiveID"), "none.comp": compute()})
    (error,) = workspace.configure(LISTED).errors()
    assert "gl_PrimitiveID" in error and list(pipelines(workspace)) == ["none.comp"]
    workspace.write(SCENE).build_well()
    assert list(pipelines(workspace)) == ["lit", "none.comp"]


def test_host_code_has_no_binding_that_the_wgsl_lacks(workspace):
    workspace.write(SCENE).configure(LISTED + 'emit = ["cpp-layout", "rust"]').build_well()
    folder = workspace.out / "webgpu"
    for name in ("shaders_layout.h", "shaders.rs"):
        text = (folder / name).read_text().lower()
        own = text[text.index("mesh_vert") :]
        assert not re.search("set_0|pool_sizes|push_ranges|named_bindings|shared_sets|combined_image", own)
    assert "shaders_webgpu.json" in json.loads((folder / "shaders_pipelines.json").read_text())["describes"]
    places = {(r["name"], r["kind"]): r["binding"] for r in pipelines(workspace)["lit"]["resources"]}
    (workspace.top / "main.cpp").write_text(f"""#include "shaders_layout.h"
        using namespace shaders::webgpu;
        namespace slots = layout::lit_frag::slot_maps::wgsl;
        static_assert(slots::layers::sampler + 1 == {places["layers[1]", "sampler"]});
        static_assert(layout::lit_frag::descriptors::frame::binding == {places["frame", "buffer"]});
        static_assert(pipelines::lit::vertex_input::stride == 24);""")
    subprocess.run(
        ["g++", "-std=c++17", "-fsyntax-only", "-I", folder, "main.cpp"], cwd=workspace.top, check=True
    )
    assert pipelines(workspace)["lit"]["vertex"]["buffers"][0]["arrayStride"] == 24
