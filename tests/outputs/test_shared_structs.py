"""Which structs of a set are one type, and what else a struct says about its memory."""

import re
import struct
import tarfile
from itertools import permutations
from pathlib import Path

import pytest

from tests.outputs.hosts import built, cpp_errors, run_cpp, run_rust
from tests.support.gpu import run_compute
from tests.support.projects import compute, fragment

USING = "using namespace demo::vulkan1_3; using namespace layout;"
LIGHT = "struct Light { vec3 at; float power; };"
FRAME = f"{LIGHT} layout(binding = 0) uniform Frame {{ vec4 tint; Light Light_; }} frame;"


def test_equal_structs_of_one_name_are_one_type(workspace):
    shaders = {
        "a.vert": f"#version 450\n{FRAME} void main() {{ gl_Position = frame.tint; }}",
        "a.frag": fragment("frame.tint", FRAME),
        # Another Frame, around the same Light, whose name a member hides.
        "b.comp": compute(head=f"{LIGHT} layout(binding = 0) uniform Frame {{ Light Light, other; }} frame;"),
    }
    folder = built(workspace, "", shaders)
    body = f"""{USING}
        a_vert::Frame vertex{{}};
        vertex.Light_ = types::Light{{{{1, 2, 3}}, 4}};
        a_frag::Frame& fragment = vertex;
        b_comp::Frame other{{fragment.Light_, {{}}}};
        static_assert(!std::is_same_v<a_frag::Frame, b_comp::Frame>);
        std::printf("%g", other.Light.power);"""
    assert run_cpp(folder, body) == b"4"
    body = """use demo::{layout::*, types};
        let light = types::Light { at: [0.0; 3], power: 4.0 };
        let vertex = a_vert::Frame { Light_: light, ..Default::default() };
        let fragment: a_frag::Frame = vertex;
        print!("{}", b_comp::Frame { Light: fragment.Light_, other: b_comp::Light::DEFAULT }.Light.power);"""
    assert run_rust(folder, body) == b"4"
    by_name = (folder / "demo_layout.h").read_text().split("namespace types")[1]
    assert "using Light " in by_name and "using Frame " not in by_name


def test_structs_that_differ_only_in_meaning_stay_apart(workspace):
    def shader(member, inner="float x;", default="0.0"):
        head = f"struct Inner {{ {inner} }}; layout(binding = 0) buffer B {{ {member} }};"
        return compute(head=f"{head} layout(constant_id = 0) const float K = {default};")

    shaders = {
        "a.comp": shader("mat4 m; Inner inner;"),
        "rows.comp": shader("layout(row_major) mat4 m; Inner inner;"),
        "ints.comp": shader("mat4 m; Inner inner;", inner="int x;", default="-0.0"),
    }
    body = f"""{USING}
        static_assert(!std::is_same_v<a_comp::B, rows_comp::B> && !std::is_same_v<a_comp::B, ints_comp::B>);
        static_assert(std::is_same_v<a_comp::Inner, rows_comp::Inner>);
        std::printf("%g %g", a_comp::Specialization().K, ints_comp::Specialization().K);"""
    assert run_cpp(built(workspace, "", shaders), body) == b"0 -0"


@pytest.mark.parametrize("release", ["8ecb54a", "f69898f"])
def test_a_header_with_other_row_types_is_refused_in_one_unit_and_links_from_another(workspace, release):
    folder = built(workspace, "", {"a.frag": fragment("frame.tint", FRAME)})
    with tarfile.open(Path(__file__).parents[1] / f"release/{release}/stored.tar.xz") as stored:
        old = stored.extractfile("project/build/vulkan1.3/scene_layout.h").read()
    (folder / "old.inc").write_bytes(old)
    for first, second in permutations(["old.inc", "demo_layout.h"]):
        errors = cpp_errors(folder, f'#include "{first}"\n#include "{second}"\n')
        assert re.search("is ambiguous|template argument 1 is invalid", errors)

    count = "unsigned count() { return scene::vulkan1_3::pipelines::lit::set_0[0].count; }"
    (folder / "old.cpp").write_text(f'#include "old.inc"\n{count}\n')
    body = f"""{USING}
        std::printf("%u %u", count(),
                    shader_assets::find_binding(a_frag::named_bindings, "frame")->descriptor_type);"""
    assert run_cpp(folder, body, "unsigned count();", ["old.cpp"]) == b"1 6"


ADDRESSES = """
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Body { vec3 at; float mass; float age; };
struct Item { float mass; float charge; };
layout(buffer_reference, scalar) buffer Items { Item at[]; };
layout(push_constant) uniform Push { Body bodies; uint64_t address; };
"""


def test_what_an_address_leads_to_has_a_struct_as_long_as_its_step(workspace):
    step = "bodies[gl_GlobalInvocationID.x].age = \n#if CAST\nItems(address).at[1].charge +\n#endif\n1.0;"
    folder = built(workspace, "variants.CAST = [0, 1]", {"a.comp": compute(head=ADDRESSES, body=step)})
    body = f"""{USING}
        static_assert(std::is_same_v<a_comp::Body, a_comp_CAST_1::Body>);
        std::printf("%zu %zu %zu", sizeof(a_comp::Body),
                    sizeof(types::Item), offsetof(types::Item, charge));"""
    assert run_cpp(folder, body) == b"32 8 4"
    assert run_rust(folder, 'print!("{}", demo::types::Body::DEFAULT.to_bytes().len());') == b"32"


BITS = """
struct Flags { uint kind : 3; uint rest : 29; float gap; int low : 5; int high : 27; }
[[vk::binding(0)]] StructuredBuffer<Flags> flags;
[[vk::binding(1)]] RWStructuredBuffer<int> seen;
[shader("compute")] [numthreads(1, 1, 1)] void main() {
    seen[0] = flags[0].kind; seen[1] = flags[0].rest; seen[2] = flags[0].low; seen[3] = flags[0].high;
}
"""


def test_a_shader_reads_the_bit_fields_that_the_host_set(workspace):
    folder = built(workspace, "", {"a.slang": BITS})
    # `kind` comes last and is too wide, and must leave its neighbour alone.
    setting = "f.set_rest(0x1FFFFFFE); f.set_high(-70000); f.set_low(-3); f.set_kind(8 + 5);"
    from_cpp = f"""{USING} types::Flags f{{}}; {setting}
        assert(f.get_kind() == 5 && f.get_rest() == 0x1FFFFFFE);
        assert(f.get_low() == -3 && f.get_high() == -70000);
        for (std::size_t n = 0; n < sizeof f; ++n)
            std::printf("%02x", reinterpret_cast<unsigned char*>(&f)[n]);"""
    from_rust = f"""let mut f = demo::types::Flags::DEFAULT; {setting}
        assert_eq!((f.get_kind(), f.get_rest(), f.get_low(), f.get_high()), (5, 0x1FFFFFFE, -3, -70000));
        for byte in f.to_bytes() {{ print!("{{byte:02x}}"); }}"""
    data = run_cpp(folder, from_cpp)
    assert run_rust(folder, from_rust) == data
    buffers = {(0, 0): bytes.fromhex(data.decode()), (0, 1): bytes(16)}
    seen = run_compute(workspace.module("a.slang.main", shader_set="demo"), buffers)[0, 1]
    assert struct.unpack("<4i", seen) == (5, 0x1FFFFFFE, -3, -70000)


def test_rust_gives_the_bytes_of_padded_and_packed_structs_and_of_slices(workspace):
    head = """#extension GL_EXT_scalar_block_layout : require
        struct Pair { double wide; float narrow; };
        layout(binding = 0, scalar) buffer Packed { Pair pair; float after; };
        layout(binding = 1) uniform Padded { int first; float steps[2]; };"""
    body = """use demo::{shader_assets::Bytes, types::*};
        let packed = Packed { pair: Pair { wide: 1.5, narrow: 2.0 }, after: 3.0 };
        let mut padded = Padded { first: -1, ..Default::default() };
        padded.steps[1].value = 4.0;
        let mut two = [9; 33];
        vec![packed; 2].write_bytes(&mut two);
        let all = [&two[..], &padded.to_bytes()].concat();
        std::io::Write::write_all(&mut std::io::stdout(), &all).unwrap();"""
    expected = 2 * struct.pack("<dff", 1.5, 2, 3) + struct.pack("<Bi28xf12x", 9, -1, 4)
    assert (
        run_rust(built(workspace, "scalar_layout = true", {"a.comp": compute(head=head)}), body) == expected
    )


def test_rust_embeds_translated_text(workspace):
    workspace.write({"flat.frag": fragment()})
    workspace.configure('[sets.demo]\nemit = ["rust", "msl"]\ncross.msl = { embed = true }').build_well()
    body = """assert_eq!(demo::find("flat.frag").unwrap().msl, Some(demo::flat_frag_msl));
        print!("{}", demo::flat_frag_msl);"""
    folder = workspace.out / "vulkan1.3"
    assert run_rust(folder, body) == next(folder.glob("demo/flat.frag.m*l")).read_bytes()


SLANG_STRUCTS = """
struct Same { float4 colour; };
struct Light { float steps[2]; };
struct Lamp { Light light; };
namespace fx { struct Spot { float radius; }; }
struct Pair<T> { T first; T second; };
struct Node { Node* next; Pair<uint>* counts; Pair<float>* sums; };
struct plain_c { float x; };
struct Post { Same same; fx.Spot spot; Node* nodes; plain_c odd; };
[[vk::push_constant]] ConstantBuffer<Post> post;
ConstantBuffer<Same> same;
ConstantBuffer<float4x4> view;
cbuffer Frame { Lamp lamp; };
StructuredBuffer<Lamp> lamps;
[shader("fragment")] float4 main() : SV_Target { return post.nodes.counts.first; }
"""
SLANG_RANGE = """struct Range { float ends[2]; }; struct Same { float4 colour; };
BUFFER<Range> range; StructuredBuffer<Same, CDataLayout> same;
[shader("fragment")] float4 main() : SV_Target { return 0; }"""


def test_a_slang_struct_has_a_suffix_only_if_it_has_two_layouts(workspace):
    ranges = {
        f"{n}.slang": SLANG_RANGE.replace("BUFFER", f"{n.title()}Buffer") for n in ("constant", "structured")
    }
    glsl = "#version 450\nlayout(binding = 0) uniform Kept_c { float x; };\nvoid main() {}"
    folder = built(workspace, "", {"a.slang": SLANG_STRUCTS, "b.frag": glsl} | ranges)
    sizes = {
        "Same": 16,
        "fx_Spot": 4,
        "Node": 24,
        "plain_c": 4,
        "Post": 36,
        "view": 64,
        "Frame": 32,
        "Kept_c": 4,
    }
    sizes |= {"Light_std140": 32, "Light_std430": 8, "Lamp_std140": 32, "Lamp_std430": 8}
    sizes = {
        f"types::{name}": size for name, size in (sizes | {"Range_std140": 32, "Range_std430": 8}).items()
    }
    sizes |= {"layout::constant_slang_main::Range": 32, "layout::structured_slang_main::Range": 8}
    sizes |= {"layout::a_slang_main::Pair": 8, "layout::a_slang_main::Pair_2": 8}
    from_cpp = "".join(f'std::printf("%zu ", sizeof({name}));' for name in sizes)
    from_rust = "".join(f'print!("{{}} ", std::mem::size_of::<demo::{name}>());' for name in sizes)
    for printed in run_cpp(folder, USING + from_cpp), run_rust(folder, from_rust):
        assert dict(zip(sizes, map(int, printed.split()), strict=True)) == sizes
    header = (folder / "demo_layout.h").read_text()
    assert set(re.findall(r"(\w+)_(?:std140|std430|natural)\b", header)) == {"Light", "Lamp", "Range"}
    assert (
        workspace.manifest("a.slang.main", shader_set="demo")["push_constants"][0]["type_name"]
        == "Post_std430"
    )


def test_a_name_that_a_slang_struct_and_a_glsl_one_both_claim_goes_to_neither(workspace):
    files = {f"{n}.slang": SLANG_RANGE.replace("BUFFER", f"{n}Buffer") for n in ("Constant", "Structured")}
    glsl = "#version 450\nlayout(binding = 0) uniform Range_std430 { float x; };\nvoid main() {}"
    header = (built(workspace, "", files | {"b.frag": glsl}) / "demo_layout.h").read_text()
    assert re.findall(r"using (Range\w*) =", header.partition("namespace types")[2]) == ["Range_std140"]
