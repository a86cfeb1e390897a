import os
import struct
from pathlib import Path

import pytest
from msgspec import structs

from shader_assets.layout.link import link
from shader_assets.layout.model import Binding, Member, Pipeline, PushRange, SetLayout
from shader_assets.layout.slots import Slot, SlotMap
from tests.outputs.hosts import embedded, generate, layout_header, reflected, run_cpp, run_rust, variant
from tests.support.gpu import run_compute
from tests.support.tools import CASES, compile_file, compile_glsl

SNAPSHOTS = Path(__file__).parent / "snapshots"
CASE_FILES = [
    "aliased-bindings/views.comp",
    "buffer-reference-cycle/walk.comp",
    "names-and-keywords/fields.comp",
    "push-constant-range/offset.frag",
    "push-constant-range/unordered.frag",
    "runtime-arrays/sim.comp",
    "spec-constant-array/taps.comp",
    "std140-padding/scene.frag",
]
PREAMBLE = """#version 450
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
"""
USING = "using namespace demo::vulkan1_3::layout;"


def _binding(number, type, count):
    return Binding(binding=number, type=type, count=count, stages=(), stage_flags=17, names=(), spec_ids=())


LIT = Pipeline(
    stages=(),
    sets=(
        SetLayout(set=0, bindings=(_binding(0, "uniform_buffer", 1),)),
        SetLayout(set=2, bindings=(_binding(1, "sampler", 3), _binding(4, "sampled_image", None))),
    ),
    push_ranges=(PushRange(offset=64, size=20, stages=("fragment",), stage_flags=16),),
)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """The folder of a set that has every kind of declaration, and its files' texts."""
    layouts = [reflected(Path(file).name, compile_file(CASES / file)) for file in CASE_FILES]
    slot = Slot(name="scene", role="descriptor", set=0, binding=0, kind="cbv", slot=3, count=1, space=1)
    layouts[-1] = structs.replace(layouts[-1], slots=(SlotMap("hlsl", (slot,)),))
    modules = [
        embedded("lib.glsl", *range(11), function_offsets=(5,), texts={"glsl": "void f() {}\n"}),
        embedded(variant("lit.frag", FOG=0, LIGHTS=1), 1),
        embedded(variant("lit.frag", FOG=0, LIGHTS=4), 1),
        embedded(variant("lit.frag", FOG=1, LIGHTS=4), 2),
    ]
    folder = tmp_path_factory.mktemp("cases")
    return folder, generate(folder, modules, layouts, [("lit.FOG-1", LIT)])


@pytest.mark.parametrize("name", ["demo_spirv.h", "demo_spirv.cpp", "demo_layout.h", "demo.rs"])
def test_generated_code_matches_its_snapshot(cases, name):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_text(cases[1][name])
    assert cases[1][name] == (SNAPSHOTS / name).read_text()


# The values of each case's EXPECT.md: a struct's size, then its fields' offsets.
EXPECTED = {
    "scene_frag::Scene": (
        216,
        "sun=0 haze=12 sky=16 spin=32 steps=80 corners=128 lit=160 skew=176 jitter=208",
    ),
    "sim_comp::Pool": (16, "live=0"),
    "sim_comp::Pool_sparks": (32, "at=0 age=12 drift=16"),
    "sim_comp::Totals": (12, "peak=8"),
    "offset_frag::Tint": (84, "rgb=64 fade=76 mode=80"),
    "unordered_frag::Knobs": (28, "early=8 late=24"),
    "fields_comp::Fields": (48, "_pad0=20"),
    "walk_comp::Roots": (24, "count=0 first=8 second=16"),
    "walk_comp::Branch": (32, "kids=0 leaf=16 depth=24"),
    "walk_comp::Leaf": (16, "owner=0 weight=8"),
    "taps_comp::Kernel": (48, "bias=0 weights=4"),
}
FACTS = [
    "sim_comp::Pool_sparks_offset == 16 && sim_comp::Pool_sparks_stride == 32",
    "sim_comp::descriptors::sheets::unbounded && sim_comp::descriptors::sheets::set == 1",
    "sim_comp::descriptors::ramps::count == 3 && sim_comp::descriptors::totals::binding == 1",
    "views_comp::AsWords_words_stride == 4 && views_comp::AsQuads_quads_stride == 16",
    "offset_frag::push_constants::tint::offset == 64 && offset_frag::push_constants::tint::size == 20",
    "unordered_frag::push_constants::knobs::offset == 8 && unordered_frag::push_constants::knobs::size == 20",
    "taps_comp::spec_ids::TAPS == 7 && taps_comp::descriptors::layers::count == 5",
    "taps_comp::specialization_entries[1].id == 9 && taps_comp::specialization_entries[1].size == 4",
    "taps_comp::workgroup_size[0] == 1 && taps_comp::stage == 32 && scene_frag::outputs::colour == 0",
    "scene_frag::slot_maps::hlsl::scene::cbv == 3 && scene_frag::slot_maps::hlsl::table[0].space == 1",
    "pipelines::lit_FOG_1::set_count == 3 && pipelines::lit_FOG_1::set_2[1].unbounded",
]


def _facts(size_of, offset_of, renamed):
    yield from FACTS
    for type, (size, offsets) in [*EXPECTED.items(), ("fields_comp::Fields", (48, renamed))]:
        yield f"{size_of.format(type)} == {size}"
        for field, offset in (pair.split("=") for pair in offsets.split()):
            yield f"{offset_of}({type}, {field}) == {offset}"


def test_the_cases_have_their_values_in_cpp_and_fill_vulkans_structs(cases):
    renamed = "type=0 self=4 self_=8 delete_=12 near_=16 errno_=24 match=32"
    asserts = "".join(f"static_assert({fact});\n" for fact in _facts("sizeof({})", "offsetof", renamed))
    vulkan = """
        enum VkDescriptorType { VK_DESCRIPTOR_TYPE_MAX_ENUM = 0x7FFFFFFF };
        struct VkDescriptorSetLayoutBinding {
            uint32_t binding; VkDescriptorType descriptorType; uint32_t descriptorCount, stageFlags;
            const void* pImmutableSamplers;
        };
        struct VkPushConstantRange { uint32_t stageFlags, offset, size; };
        struct VkSpecializationMapEntry { uint32_t constantID, offset; size_t size; };
    """
    body = f"""
        {USING} using namespace demo::vulkan1_3; using shader_assets::to_vulkan;
        {asserts}
        static_assert(sizeof(scene_frag::Scene::lit) == 4 && sizeof(scene_frag::Scene::steps[0]) == 16);
        for (auto b : to_vulkan<VkDescriptorSetLayoutBinding>(pipelines::lit_FOG_1::set_2, 99))
            std::printf("%u %d %u %u, ", b.binding, b.descriptorType, b.descriptorCount, b.stageFlags);
        for (auto r : to_vulkan<VkPushConstantRange>(pipelines::lit_FOG_1::push_ranges))
            std::printf("%u %u %u, ", r.stageFlags, r.offset, r.size);
        for (auto e : to_vulkan<VkSpecializationMapEntry>(taps_comp::specialization_entries))
            std::printf("%u %u %zu, ", e.constantID, e.offset, e.size);
    """
    assert run_cpp(cases[0], body, vulkan) == b"1 0 3 17, 4 2 99 17, 16 64 20, 7 0 4, 9 4 4, "


def test_the_cases_have_their_values_in_rust(cases):
    renamed = "type_=0 self_=4 self__=8 delete=12 near=16 errno=24 match_=32"
    facts = _facts("size_of::<{}>()", "std::mem::offset_of!", renamed)
    asserts = "".join(f"assert!({fact});\n" for fact in facts)
    show = 'print!("{:?}", taps_comp::Specialization::default());'
    output = run_rust(cases[0], f"use demo::{{layout::*, pipelines}};\n{asserts}{show}")
    assert output == b"Specialization { TAPS: 5, MIRROR: 1 }"


def test_uniforms_push_constants_and_specialization_reach_a_shader(tmp_path):
    spirv = compile_glsl("""#version 450
        layout(local_size_x = 1) in;
        layout(constant_id = 3) const bool TWICE = false;
        layout(constant_id = 8) const float BIAS = 0.25;
        struct Light { vec3 at; float power; vec2 cone; };
        layout(set = 1, binding = 2) uniform Scene { Light key; mat3 spin; float steps[3]; Light all[2]; } u;
        layout(push_constant) uniform Push { layout(offset = 16) vec3 axis; int step; } push;
        layout(binding = 0) buffer Out { uint count; vec4 results[]; };
        void main() {
            count = TWICE ? 2 : 1;
            results[1] = vec4(u.spin * push.axis, u.steps[push.step] + u.all[1].cone.y + BIAS);
        }""")
    generate(tmp_path, layouts=[reflected("a.comp", spirv)])
    body = f"""
        {USING} using namespace a_comp;
        Scene scene{{}};
        scene.spin[1].value[0] = 2; scene.spin[2].value[1] = 3; scene.steps[2].value = 10;
        scene.key.cone[1] = 100; scene.all[1] = scene.key;
        Push push{{}};
        push.axis[1] = 5; push.axis[2] = 7; push.step = 2;
        Specialization constants;
        constants.TWICE = true;
        std::fwrite(&constants, sizeof constants, 1, stdout);
        std::fwrite(&push, sizeof push, 1, stdout);
        std::fwrite(&scene, sizeof scene, 1, stdout);
        static_assert(Out_results_offset + Out_results_stride == 32);
    """
    data = run_cpp(tmp_path, body)
    buffers = {(0, 0): bytes(48), (1, 2): data[40:]}
    constants = {3: data[:4], 8: data[4:8]}
    out = run_compute(spirv, buffers, push=data[8:40], specialization=constants, uniforms=[(1, 2)])[0, 0]
    assert struct.unpack("<I28x4f", out) == (2, 10, 21, 0, 110.25)


def test_specialization_defaults_keep_every_bit(tmp_path):
    values = {
        "uint8_t": ("uint8_t(200)", "B", 200),
        "double": ("0.1lf", "d", 0.1),
        "float16_t": ("1.5hf", "e", 1.5),
        "int64_t": ("-9223372036854775807l - 1l", "q", -(2**63)),
        "uint64_t": ("18446744073709551615ul", "Q", 2**64 - 1),
        "int": ("-2147483647 - 1", "i", -(2**31)),
        "float32_t": ("1e-30", "f", 1e-30),
        "float": ("-1.0 / 0.0", "f", float("-inf")),
    }
    lines = [f"layout(constant_id = {n}) const {t} c{n} = {v[0]};" for n, (t, v) in enumerate(values.items())]
    source = "\n".join([PREAMBLE, *lines, "layout(local_size_y_id = 20) in; void main() {}"])
    generate(tmp_path, layouts=[reflected("a.comp", compile_glsl(source))])
    expected = struct.pack(
        "".join(v[1] for v in values.values()) + "I0Q", *(v[2] for v in values.values()), 1
    )
    body = f"""{USING} static_assert(a_comp::workgroup_size_y_id == 20);
        a_comp::Specialization s; std::fwrite(&s, sizeof s, 1, stdout);"""
    assert run_cpp(tmp_path, body) == expected
    body = """let s = demo::layout::a_comp::Specialization::DEFAULT;
        print!("{:?}", (s.c1, s.c2, s.c3 == i64::MIN, s.c4 == u64::MAX, s.c6, s.c7));"""
    assert run_rust(tmp_path, body) == b"(0.1, 15872, true, true, 1e-30, -inf)"


def _with_members(name, *members):
    """A block as another compiler, or a module that skipped validation, may lay it out."""
    module = reflected(
        name, compile_glsl("#version 450\nlayout(binding = 0) buffer B { int x; }; void main() {}")
    )
    block = structs.replace(module.layout.descriptors[0], members=members)
    return structs.replace(module, layout=structs.replace(module.layout, descriptors=(block,)))


def test_a_member_may_start_in_the_padding_of_the_one_before(tmp_path):
    scalar = f"""{PREAMBLE}
        struct Pair {{ double wide; float narrow; }};
        layout(binding = 0, scalar) buffer B {{ Pair one; float a; Pair two[2]; float b; }};
        layout(push_constant) uniform P {{ uint64_t address; uint16_t count; }};
        void main() {{ a = count; }}"""
    floats = Member(name="floats", offset=0, size=48, type="float32[3]", array_stride=16)
    after = Member(name="after", offset=36, size=4, type="float32")
    layouts = [
        reflected("scalar", compile_glsl(scalar)),
        _with_members("cbuffer", floats, after),
        _with_members("overlap", after, structs.replace(after, name="twin")),
        _with_members("strideless", structs.replace(floats, array_stride=None)),
    ]
    generate(tmp_path, layouts=layouts)
    body = f"""{USING}
        static_assert(sizeof(scalar::P) == 12 && sizeof(strideless::B) == 48);
        static_assert(overlap::B_after_offset == 36);
        std::printf("%zu %zu %zu %zu %zu", offsetof(scalar::B, a), offsetof(scalar::B, two_last.narrow),
            offsetof(scalar::B, b), offsetof(cbuffer::B, floats_last), offsetof(cbuffer::B, after));"""
    assert run_cpp(tmp_path, body) == b"12 40 44 32 36"
    assert run_rust(tmp_path, 'print!("{}", size_of::<demo::layout::scalar::B>());') == b"48"


def test_variants_with_equal_layouts_share_one_definition(tmp_path):
    source = "#version 450\nlayout(binding = 0) buffer B {{ float x[{}]; }};\nvoid main() {{ {} }}"
    layouts = [
        reflected(variant(shader, N=n), compile_glsl(source.format(length, body)))
        for shader, n, length, body in [
            ("same", 0, 1, ""),
            ("same", 1, 1, "x[0] = 1;"),
            ("grows", 0, 2, ""),
            ("grows", 1, 3, ""),
        ]
    ]
    files = generate(tmp_path, layouts=layouts)
    assert files["demo_layout.h"].count("struct B {") == files["demo.rs"].count("struct B {") == 3
    assert "namespace grows " not in files["demo_layout.h"]
    body = f'{USING} same::B b = same_N_1::B(); std::printf("%zu %zu", sizeof b, sizeof(grows_N_1::B));'
    assert run_cpp(tmp_path, body) == b"4 12"
    body = 'use demo::layout::*; let b: same::B = same_N_1::B::DEFAULT; print!("{b:?}");'
    assert run_rust(tmp_path, body) == b"B { x: [0.0] }"


def test_a_body_edit_leaves_the_layout_header_alone():
    source = (CASES / "std140-padding/scene.frag").read_text()
    edited = source.replace("scene.spin * scene.sun", "gl_FragCoord.xyz")
    assert edited != source
    old, new = ([reflected("a.frag", compile_glsl(text, "frag"))] for text in (source, edited))
    assert layout_header(old).render() == layout_header(new).render()


def test_a_linked_pipeline_has_its_stages_merged_flags(tmp_path):
    block = "#version 450\nlayout(set = 1, binding = 2) uniform U { vec4 v; };\n"
    vertex = reflected("a.vert", compile_glsl(block + "void main() { gl_Position = v; }", "vert"))
    colour = "layout(location = 0) out vec4 colour; void main() { colour = v; }"
    fragment = reflected("a.frag", compile_glsl(block + colour, "frag"))
    pipeline = link([(module.name.path, module.layout) for module in (vertex, fragment)])
    generate(tmp_path, pipelines=[("lit", pipeline)])
    body = """using namespace demo::vulkan1_3::pipelines::lit;
        std::printf("%u %u %u %zu", set_count, set_1[0].binding, set_1[0].stage_flags, push_ranges.size());"""
    assert run_cpp(tmp_path, body) == b"2 2 17 0"
