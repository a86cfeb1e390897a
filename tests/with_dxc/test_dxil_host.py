"""The tables, arrays, packs and reloaders of d3d12, beside Vulkan's, judged by Direct3D's own headers."""

import hashlib
import re

from shader_assets import read_pack
from shader_assets.outputs.reload.steps import INDEX_START
from tests.buildsystems.hosts import DOCS, run, snippet, write
from tests.outputs.hosts import CPP_FLAGS
from tests.support.projects import compute

LIT = """
#define ROOT "RootFlags(ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT)," \\
    "CBV(b0, visibility = SHADER_VISIBILITY_VERTEX)," \\
    "RootConstants(b0, num32BitConstants = 6, visibility = SHADER_VISIBILITY_PIXEL), SRV(t9)," \\
    "DescriptorTable(UAV(u0, numDescriptors = 2), SRV(t1, numDescriptors = 3)," \\
    "SRV(t0, space = 2, numDescriptors = unbounded, offset = 10)), StaticSampler(s0)"
struct Camera { float4x4 view; };
[[vk::binding(0)]] ConstantBuffer<Camera> camera : register(b0);
[[vk::binding(1)]] cbuffer Material : register(b0) { float weights[2]; float gain; };
[[vk::binding(2)]] Texture2D albedo : register(t2);
[[vk::binding(3)]] StructuredBuffer<float> heights : register(t9);
[[vk::binding(4)]] SamplerState smooth : register(s0);
[[vk::binding(5)]] AppendStructuredBuffer<uint> seen : register(u1);
[[vk::binding(0, 2)]] Texture2D maps[] : register(t0, space2);
[shader("vertex")] [RootSignature(ROOT)]
float4 vs(float3 position : POSITION, float2 uv[2] : TEXCOORD3, uint id : SV_VertexID) : SV_Position {
    return mul(camera.view, float4(position + albedo.SampleLevel(smooth, uv[1], 0).x,
        heights[id]));
}
[shader("pixel")] float4 ps() : SV_Target1 {
    seen.Append(1);
    return albedo.Sample(smooth, 0.25) * maps[3][uint2(0, 0)] * weights[1] * heights[FOG];
}
"""
SCALARS = {"float": "32_FLOAT", "uint": "32_UINT", "int": "32_SINT", "bool": "32_UINT"}
SCALARS |= {"float16_t": "16_FLOAT", "uint16_t": "16_UINT", "int16_t": "16_SINT"}
INPUTS = [(scalar, count) for count in (1, 3, 2, 4) for scalar in SCALARS]
PARAMETERS = "".join(f"{scalar}{count} a{n} : A{n}, " for n, (scalar, count) in enumerate(INPUTS))
OTHERS = f"""[shader("vertex")]
float4 every({PARAMETERS} row_major float2x3 m : M, float4 p : SV_Position) : SV_Position {{ return p; }}
RWBuffer<uint> sum : register(u3, space1);
[shader("compute")] [numthreads(8, 4, 2)] void add() {{ sum[0] = WaveActiveSum(sum[1]); }}
struct P {{ float x; }};
[shader("miss")] void sky(inout P p) {{ p.x = sum[2]; }}
"""
LIBRARY = "cbuffer K : register(b4) { float k; }; export float scaled(float x) { return k * x; }"
SETTINGS = """targets = ["vulkan1.3", "d3d12"]
emit = ["cpp", "cpp-layout", "cpp-pack", "cpp-reload", "rust", "rust-pack", "rust-reload"]
hlsl.shader_model = "6.1"
[sets.game]
pipelines.lit = ["lit.hlsl:vs", "lit.hlsl:ps"]
[[sets.game.rules]]
match = "lit.hlsl"
variants.FOG = [0, 1]
[[sets.game.rules]]
match = "own.hlsl"
targets = ["d3d12"]
hlsl = { shader_model = "6.5", types_16bit = true }
[[sets.game.rules]]
match = "lib.hlsl"
targets = ["d3d12"]
library = true
hlsl.shader_model = "6.3"
"""
D3D12 = "#include <wsl/winadapter.h>\n#include <directx/d3d12.h>\n#include <directx/d3d12shader.h>\n"
FLAGS = [*CPP_FLAGS, "-I/usr/include/wsl/stubs"]


def dxgi_format(scalar, count):
    bits, kind = SCALARS[scalar].split("_")
    channels = "RGBA" if (bits, count) == ("16", 3) else "RGBA"[:count]
    return f"DXGI_FORMAT_{''.join(channel + bits for channel in channels)}_{kind}"


TABLES = """
using namespace game::d3d12;
using shader_assets::find_binding, shader_assets::to_d3d12;
namespace vs = layout::lit_hlsl_vs;
namespace ps = layout::lit_hlsl_ps;
namespace add = layout::own_hlsl_add;
namespace sky = layout::own_hlsl_sky;
constexpr auto& lit = pipelines::lit::named_bindings;
constexpr auto maps = to_d3d12<D3D12_DESCRIPTOR_RANGE1>(*find_binding(lit, "maps"));
constexpr auto sum = to_d3d12<D3D12_DESCRIPTOR_RANGE>(add::named_bindings[0]);
constexpr auto mesh = to_d3d12<D3D12_INPUT_ELEMENT_DESC>(pipelines::lit::vertex_input::attributes, 2);
constexpr auto every = to_d3d12<D3D12_INPUT_ELEMENT_DESC>(layout::own_hlsl_every::vertex_input::attributes);
using Text = std::string_view;
"""
FACTS = """
vs::stage == D3D12_SHVER_VERTEX_SHADER && ps::stage == D3D12_SHVER_PIXEL_SHADER
add::stage == D3D12_SHVER_COMPUTE_SHADER && sky::stage == D3D12_SHVER_MISS_SHADER
pipelines::lit::stages[1].stage == D3D12_SHVER_PIXEL_SHADER && Text(sky::entry_point) == "sky"
vs::descriptors::camera::range_type == D3D12_DESCRIPTOR_RANGE_TYPE_CBV
vs::descriptors::camera::visibility == D3D12_SHADER_VISIBILITY_VERTEX
ps::descriptors::smooth::range_type == D3D12_DESCRIPTOR_RANGE_TYPE_SAMPLER
vs::descriptors::smooth::static_sampler
ps::descriptors::seen::counter && ps::descriptors::maps::unbounded
ps::descriptors::maps::register_space == 2
vs::descriptors::camera::root_parameter == 0 && vs::descriptors::heights::root_parameter == 2
ps::descriptors::Material::size == 24 && ps::outputs::out_var_SV_Target1 == 1
find_binding(lit, "Material")->root_parameter == 1 && find_binding(lit, "Material")->table_offset == -1
find_binding(lit, "Material")->visibility == D3D12_SHADER_VISIBILITY_PIXEL
find_binding(lit, "heights")->visibility == D3D12_SHADER_VISIBILITY_ALL
find_binding(lit, "albedo")->root_parameter == 3 && find_binding(lit, "albedo")->table_offset == 3
find_binding(lit, "seen")->table_offset == 1 && find_binding(lit, "smooth")->root_parameter == -1
maps.RangeType == D3D12_DESCRIPTOR_RANGE_TYPE_SRV && maps.NumDescriptors == UINT_MAX
maps.RegisterSpace == 2 && maps.OffsetInDescriptorsFromTableStart == 10
sum.RangeType == D3D12_DESCRIPTOR_RANGE_TYPE_UAV && sum.BaseShaderRegister == 3 && sum.RegisterSpace == 1
sum.OffsetInDescriptorsFromTableStart == D3D12_DESCRIPTOR_RANGE_OFFSET_APPEND
mesh.size() == 3 && Text(mesh[2].SemanticName) == "TEXCOORD" && mesh[2].SemanticIndex == 4
mesh[2].InputSlot == 2 && mesh[2].AlignedByteOffset == 20 && vs::vertex_input::stride == 28
mesh[2].InputSlotClass == D3D12_INPUT_CLASSIFICATION_PER_VERTEX_DATA
every.size() == 31 && every[29].SemanticIndex == 1 && every[29].Format == DXGI_FORMAT_R32G32B32_FLOAT
Text(every[30].SemanticName) == "SV_POSITION" && add::workgroup_size[1] == 4
find_binding(layout::lib_hlsl::named_bindings, "K")->shader_register == 4
device_needs::shader_model == D3D_SHADER_MODEL_6_5
Text(device_needs::features.back()) == "D3D_SHADER_REQUIRES_WAVE_OPS"
find_binding(game::vulkan1_3::pipelines::lit::named_bindings, "albedo")->binding == 2
shader_assets::to_vulkan<VkDescriptorPoolSize>(game::vulkan1_3::pipelines::lit::set_0_pool_sizes).size() == 4
"""


def test_the_tables_have_direct3ds_numbers_and_nothing_of_vulkan(project):
    built = project({"lit.hlsl": LIT, "own.hlsl": OTHERS, "lib.hlsl": LIBRARY}, SETTINGS)
    built.build_well()
    facts = FACTS.strip().splitlines()
    for n, (scalar, count) in enumerate(INPUTS):
        member = f"offsetof(layout::own_hlsl_every::vertex_input::Vertex, in_var_A{n})"
        alignment = 2 if "16" in scalar and count == 1 else 4
        facts.append(f"every[{n}].Format == {dxgi_format(scalar, count)}")
        facts.append(f"every[{n}].AlignedByteOffset == {member} && {member} % {alignment} == 0")
    headers = sorted(built.out.glob("*/*.h"))
    text = D3D12 + "#include <vulkan/vulkan.h>\n" + "".join(f'#include "{header}"\n' for header in headers)
    page = (DOCS / "reference/direct3d.md").read_text(encoding="utf-8")
    shown = "".join(re.findall(r"```c\+\+\n(.*?)```", page, re.DOTALL))
    text += TABLES + "".join(f"static_assert({fact});\n" for fact in facts)
    text += f"void as_in_the_manual(ID3D12Device* device, ID3D12GraphicsCommandList* commands) {{ {shown} }}"
    (built.top / "tables.cpp").write_text(text)
    run(built.top, "g++", *FLAGS, "-fsyntax-only", "-Wno-unused", "tables.cpp")
    for path in filter(lambda path: path.suffix in (".h", ".cpp", ".rs"), built.out.glob("d3d12/*")):
        found = re.findall(
            r"Vk[A-Z]\w+|(?i:vulkan)|\.spv|descriptor_type|stage_flags|// DXIL only", path.read_text()
        )
        assert not found, path


AWKWARD = {
    "a.vert.hlsl": """float4 shift; Texture2D both : register(t0), clash[2] : register(t4);
        struct Pair { float4 x; float2 y; };
        float4 main(Pair a[2] : A) : SV_Position {
            return a[1].x + shift + both[a[0].y] + clash[0][a[0].y]; }""",
    "a.geom.hlsl": """Texture2D other : register(t5); struct V { float4 p : SV_Position; };
        [maxvertexcount(1)] void main(point V v[1], inout PointStream<V> o) {
            v[0].p = other[v[0].p.xy]; o.Append(v[0]); }""",
    "a.frag.hlsl": """float4 tint; Texture2D both : register(t0), clash[2] : register(t4);
        float4 main(float4 p : SV_Position) : SV_Target { return tint + both[p.xy] + clash[0][p.xy]; }""",
    "moved.comp.hlsl": """RWBuffer<float> first, second;
        [numthreads(1, 1, 1)] void main() { second[0] = 1; if (PLANES) first[0] = 1; }""",
    "signed.comp.hlsl": """RWByteAddressBuffer sum : register(u0);
        #if PLANES
        [RootSignature("SRV(t0), UAV(u0)")]
        #else
        [RootSignature("UAV(u0)")]
        #endif
        [numthreads(1, 1, 1)] void main() { sum.Store(0, 1); }""",
    "names.comp.hlsl": """struct Light { float3 colour; float2 fade; }; struct Spot { float3 at; };
        cbuffer Scene { Light lights[2]; float rad1; Spot spots[2]; };
        cbuffer Halves { float16_t3 h; };
        StructuredBuffer<Light> more; StructuredBuffer<Spot> many; RWBuffer<float> sum;
        [numthreads(1, 1, 1)] void main() {
            sum[0] = rad1 + h.z; if (PLANES) sum[1] = more[0].fade.x + many[0].at.x; }""",
}
AWKWARD_SETTINGS = """targets = ["d3d12"]
emit = ["cpp", "cpp-layout", "cpp-pack"]
hlsl = { shader_model = "6.2", types_16bit = true }
[sets.game]
pipelines.draw = ["a.vert.hlsl", "a.geom.hlsl", "a.frag.hlsl"]
pipelines.moved = ["moved.comp.hlsl"]
pipelines.resigned = ["signed.comp.hlsl"]
pipelines.kept = ["names.comp.hlsl"]
rules = [{ match = "*.comp.hlsl", variants.PLANES = [0, 1] }]
"""
AWKWARD_NAMES = """
using namespace game::d3d12;
using shader_assets::find_binding;
namespace with = layout::names_comp_hlsl_main_PLANES_1;
constexpr auto& draw = pipelines::draw::named_bindings;
constexpr auto& inputs = pipelines::draw::vertex_input::attributes;
// These compile only if the header has no such names.
namespace game::d3d12::pipelines { int moved, resigned; }
namespace game::d3d12::layout::names_comp_hlsl_main_PLANES_1 { using Light = int; using Spot = int; }
"""
AWKWARD_FACTS = """
draw.size() == 6 && !find_binding(draw, "$Globals") && !find_binding(draw, "clash")
draw[0].visibility == D3D12_SHADER_VISIBILITY_VERTEX && draw[1].visibility == D3D12_SHADER_VISIBILITY_PIXEL
find_binding(draw, "both")->visibility == D3D12_SHADER_VISIBILITY_ALL
draw[3].visibility == D3D12_SHADER_VISIBILITY_VERTEX && draw[4].visibility == D3D12_SHADER_VISIBILITY_PIXEL
inputs[0].semantic_index == 0 && inputs[1].semantic_index == 2 && inputs[1].offset == 16
inputs[2].semantic_index == 1 && inputs[3].semantic_index == 3 && inputs[3].format == DXGI_FORMAT_R32G32_FLOAT
find_binding(pipelines::moved_PLANES_1::named_bindings, "second")->shader_register == 1
find_binding(pipelines::resigned_PLANES_1::named_bindings, "sum")->root_parameter == 1
find_binding(pipelines::kept::named_bindings, "many")->shader_register == 1
sizeof(with::Light_structured) == 20 && offsetof(with::Light_cbuffer, fade) == 16
sizeof(types::Spot_structured) == 12 && sizeof(types::Spot_cbuffer) == 16
with::descriptors::Halves::size == 8 && sizeof(types::type_Halves) == 8
offsetof(types::type_Scene, rad1_) == 56 && int(variants::names_comp_hlsl_main::PLANES_::_1) == 1
"""


def test_nothing_that_differs_between_stages_variants_or_buffers_gets_one_name(project):
    built = project(AWKWARD, AWKWARD_SETTINGS)
    built.build_well()
    text = D3D12 + "#define PLANES 14\n#define rad1 0x0420\n"  # as <windows.h> does
    text += "".join(f'#include "{header}"\n' for header in sorted(built.out.glob("d3d12/*.h")))
    text += AWKWARD_NAMES + "".join(
        f"static_assert({fact});\n" for fact in AWKWARD_FACTS.strip().splitlines()
    )
    (built.top / "tables.cpp").write_text(text)
    run(built.top, "g++", *FLAGS, "-fsyntax-only", "tables.cpp")


CPP = """
#include <d3d12/game_pack.h>
#include <d3d12/game_reload.h>
#include <d3d12/game_spirv.h>
#include <vulkan1.3/plain_spirv.h>
#include <cstdio>
using namespace game::d3d12;
void show(const char* how, const void* bytes, std::size_t size) {
    std::printf("%s ", how);
    for (std::size_t n = 0; n < size; ++n) std::printf("%02x", static_cast<const unsigned char*>(bytes)[n]);
    std::puts("");
}
int main(int, char** arguments) {
    show("array", lit_hlsl_ps_FOG_1, lit_hlsl_ps_FOG_1_byte_size);
    const Module* module = variants::lit_hlsl_ps::find_by_values(1);
    show("lookup", module->words, module->byte_size);
    const pack::Pack opened("d3d12/game.pack");
    const auto* packed = pack::variants::lit_hlsl_ps::find_by_values(opened, 1);
    show("pack", packed->words, packed->byte_size);
    Reloader reloader(arguments[1], modules);
    const auto changes = reloader.poll();
    for (const auto* taken : changes.modules) show(taken->name, taken->words, taken->byte_size);
    for (const auto& kept : changes.kept) std::printf("%s kept\\n", kept.name.c_str());
    return plain::vulkan1_3::a_comp[0] != 0x07230203;
}
"""
RUST = """
mod game { include!(concat!(env!("OUT_DIR"), "/d3d12/game.rs")); }
mod pack { include!(concat!(env!("OUT_DIR"), "/d3d12/game_pack.rs")); }
mod reload { include!(concat!(env!("OUT_DIR"), "/d3d12/game_reload.rs")); }
fn show(how: &str, words: &[u32], size: usize) {
    let bytes = words.iter().flat_map(|word| word.to_ne_bytes()).take(size);
    println!("{how} {}", bytes.map(|byte| format!("{byte:02x}")).collect::<String>());
}
fn main() {
    show("array", &game::lit_hlsl_ps_FOG_1, game::lit_hlsl_ps_FOG_1_byte_size);
    let module = game::variants::lit_hlsl_ps::find_by_values(1).unwrap();
    show("lookup", module.words, module.byte_size);
    let opened = pack::Pack::open("d3d12/game.pack", pack::system_zstd!()).unwrap();
    let packed = pack::variants::lit_hlsl_ps::find_by_values(&opened, 1).unwrap().unwrap();
    show("pack", &packed.words, packed.byte_size);
    let mut reloader = reload::Reloader::new(std::env::args().nth(1).unwrap());
    game::modules.iter().for_each(|module| reloader.hold(module.name, module.words));
    let changes = reloader.poll();
    changes.modules.iter().for_each(|taken| show(&taken.name, &taken.words, taken.byte_size));
    changes.kept.iter().for_each(|kept| println!("{} kept", kept.name));
    let found = game::shader_assets::find_binding(&game::pipelines::lit::named_bindings, "albedo");
    assert_eq!(found.map(|row| (row.shader_register, row.root_parameter)), Some((2, 3)));
}
"""
TWO_SETS = """sets.plain.sources = ["a.comp"]
[sets.game]
sources = ["lit.hlsl"]
targets = ["d3d12"]
emit = ["cpp", "cpp-pack", "cpp-reload", "rust", "rust-pack", "rust-reload"]
variants.FOG = [1]
pipelines.lit = ["lit.hlsl:vs", "lit.hlsl:ps"]
"""
CMAKE = """cmake_minimum_required(VERSION 3.21)
project(game CXX)
add_compile_options(-Wall -Wextra -Werror)
find_package(ShaderAssets REQUIRED)
shader_assets_add_library(shaders PROJECT shaders)
add_executable(game main.cpp)
target_link_libraries(game shaders)
shader_assets_copy_packs(game shaders)
"""


def test_programs_of_cmake_and_cargo_embed_unpack_and_reload_dxil(tmp_path, dxc):
    shaders = {"shaders/lit.hlsl": LIT, "shaders/a.comp": compute()}
    shaders["shaders/shaders.toml"] = f"tools.dxc = '{dxc}'\n{TWO_SETS}"
    crate = '[package]\nname = "game"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
    write(tmp_path, shaders | {"CMakeLists.txt": CMAKE, "main.cpp": CPP, "Cargo.toml": crate})
    write(tmp_path, {"build.rs": snippet("rust file=build.rs", "guides/cargo.md"), "src/main.rs": RUST})
    package = run(tmp_path, "shader-assets", "cmake").strip()
    run(tmp_path, "cmake", "-B", "build", "-GNinja", f"-DShaderAssets_DIR={package}")
    run(tmp_path, "ninja", "-C", "build")
    assert "warning" not in run(tmp_path, "cargo", "build", "--offline", "--target-dir", "target")
    out, name = tmp_path / "build/shaders.shaders/out", "lit.hlsl.ps.FOG-1"
    file = out / f"d3d12/game/{name}.dxil"

    def printed():
        programs = tmp_path / "build/game", tmp_path / "target/debug/game"
        from_cpp, from_rust = (run(tmp_path / "build", program, out) for program in programs)
        assert from_cpp == from_rust
        return dict(line.split() for line in from_cpp.splitlines())

    def edit(old, new):
        write(tmp_path, {"shaders/lit.hlsl": LIT.replace(old, new)})
        run(tmp_path, "ninja", "-C", "build", "shaders_build")

    first = file.read_bytes()
    assert printed() == dict.fromkeys(["array", "lookup", "pack"], first.hex())
    assert read_pack(out / "d3d12/game.pack")[name] == first
    edit("0.25", "0.5")
    second = file.read_bytes()
    assert printed()[name] == second.hex() != first.hex()

    # A container with private data can end within a word.
    odd = second[:24] + (len(second) + 1).to_bytes(4, "little") + second[28:] + b"\7"
    index = out / "d3d12/game.reload"
    lines = index.read_bytes().partition(b"\n")[2]
    lines = lines.replace(*(hashlib.sha256(data).hexdigest().encode() for data in (second, odd)))
    index.write_bytes(f"{INDEX_START}{hashlib.sha256(lines).hexdigest()}\n".encode() + lines)
    file.write_bytes(odd)
    assert printed()[name] == odd.hex()

    edit("register(t2)", "register(t3)")
    assert printed()[name] == "kept"
