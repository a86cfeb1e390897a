"""The `host_types` setting."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from shader_assets import ConfigError
from tests.outputs.hosts import built, cpp_errors, run_cpp, run_rust
from tests.outputs.test_random_blocks import RandomBlock
from tests.support.gpu import run_compute
from tests.support.projects import compute
from tests.support.tools import compile_glsl

USING = "using namespace demo::vulkan1_3; using namespace layout;"
SCENE = compute(
    head="""
    layout(binding = 0) uniform Scene {
        mat4 view; mat3 spin; vec3 sun; float haze; vec3 corners[2]; layout(row_major) mat4 rows; ivec2 size;
        vec2 jitter;
    };
    layout(binding = 1) buffer Out { vec4 seen[]; };""",
    body="seen[0] = view[3] + vec4(spin[1] + sun + corners[1], size.y) + vec4(rows[2][1]);",
)
SEEN = (1 + 10 + 100 + 1000 + 7, 2 + 20 + 200 + 2000 + 7, 3 + 30 + 300 + 3000 + 7, 4 + 50 + 7)


def _seen(spirv, uniforms):
    return struct.unpack(
        "<4f", run_compute(spirv, {(0, 0): uniforms, (0, 1): bytes(16)}, uniforms=[(0, 0)])[0, 1]
    )


def _fields(folder, file="demo_layout.h"):
    """Each member's declaration, without its comment."""
    lines = (folder / file).read_text().partition("layout {")[2].splitlines()
    return {line.partition("//")[0].strip(" ,;").removeprefix("pub ") for line in lines}


@pytest.fixture(scope="module")
def glam(tmp_path_factory):
    """Flags that give rustc the stand-in."""
    library = tmp_path_factory.mktemp("glam") / "libglam.rlib"
    source = Path(__file__).parent / "programs" / "glam.rs"
    subprocess.run(["rustc", "--edition=2021", "--crate-type=lib", source, "-o", library], check=True)
    return ["--extern", f"glam={library}"]


def test_a_shader_reads_what_glm_and_glam_wrote(workspace, glam):
    folder = built(workspace, 'host_types = ["glm", "glam"]', {"a.comp": SCENE})
    from_cpp = f"""{USING} types::Scene scene{{}};
        scene.view = glm::mat4(glm::vec4(0), glm::vec4(0), glm::vec4(0), glm::vec4(1, 2, 3, 4));
        scene.spin = glm::mat3(glm::vec3(0), glm::vec3(10, 20, 30), glm::vec3(0));
        scene.sun = glm::vec3(100, 200, 300);
        scene.corners[1].value = glm::vec3(1000, 2000, 3000);
        scene.rows[1].z = 7;
        scene.size = glm::ivec2(0, 50);
        static_assert(std::is_same_v<a_comp::Out_seen, glm::vec4>);
        std::fwrite(&scene, sizeof scene, 1, stdout);"""
    from_rust = """use glam::*; let mut scene = demo::types::Scene::default();
        scene.view = Mat4::from_cols_array_2d(&[[0.0; 4], [0.0; 4], [0.0; 4], [1.0, 2.0, 3.0, 4.0]]);
        scene.spin = Mat3A::from_cols_array_2d(&[[0.0; 3], [10.0, 20.0, 30.0], [0.0; 3]]);
        scene.sun = Vec3::from_array([100.0, 200.0, 300.0]);
        scene.corners[1] = Vec3A::from_array([1000.0, 2000.0, 3000.0]);
        scene.rows[1] = Vec4::from_array([0.0, 0.0, 7.0, 0.0]);
        scene.size = IVec2::from_array([0, 50]);
        std::io::Write::write_all(&mut std::io::stdout(), &scene.to_bytes()).unwrap();"""
    spirv = workspace.module("a.comp", shader_set="demo")
    assert _seen(spirv, run_cpp(folder, from_cpp)) == SEEN
    assert _seen(spirv, run_rust(folder, from_rust, flags=glam)) == SEEN


def test_a_matrix_is_mapped_only_where_its_columns_are_known_to_be_stored_whole(workspace):
    members = "float3x4 tall; row_major float4x4 rows;"
    main = """[shader("compute")] [numthreads(1, 1, 1)]
        void main() { seen[0] = float4(mul(b.tall, float4(0, 0, 0, 1)), b.rows[1][2]); }"""
    source = f"""struct B {{ {members} }};
        [[vk::binding(0)]] ConstantBuffer<B> b; [[vk::binding(1)]] RWStructuredBuffer<float4> seen; {main}"""
    prebuilt = compile_glsl(compute(head="layout(binding = 0) uniform B { mat4 unknown; };"))
    settings = 'sources = ["*.slang", "*.hlsl", "*.spv"]\nscalar_layout = true\nhost_types = "glm"'
    folder = built(workspace, settings, {"a.slang": source, "b.hlsl": source, "c.spv": prebuilt})
    assert {"::glm::mat4x3 tall", "::glm::vec4 rows[4]", "::glm::vec4 unknown[4]"} <= _fields(folder)
    header = (folder / "demo_layout.h").read_text()
    for module in ("a.slang.main", "b.hlsl.main"):
        space = module.replace(".", "_")
        name = re.search(
            r"(?:struct|using) ((?:type_ConstantBuffer_)?B\w*)", header.partition(f"namespace {space} ")[2]
        )[1]
        body = f"""{USING} {space}::{name} b{{}};
            b.tall = glm::mat4x3(glm::vec3(0), glm::vec3(0), glm::vec3(0), glm::vec3(1, 2, 3));
            b.rows[1].z = 4;
            std::fwrite(&b, sizeof b, 1, stdout);"""
        assert _seen(workspace.module(module, shader_set="demo"), run_cpp(folder, body)) == (1, 2, 3, 4)


def test_an_aligned_type_is_used_only_where_nothing_would_move(workspace, glam):
    scalar = "#extension GL_EXT_scalar_block_layout : require\nstruct Shared { vec4 nested; };\n"
    shaders = {
        "a.comp": f"{scalar} layout(binding = 0, scalar) buffer A {{ vec4 fits; Shared aligned; }};",
        "b.comp": f"{scalar} layout(binding = 0, scalar) buffer B {{ float x; Shared askew; vec3 y; }};",
        "c.comp": f"{scalar} layout(binding = 0, scalar) buffer C {{ float x; vec4 runs[]; }};",
        "d.comp": "layout(push_constant) uniform D { mat4 odd_size; uint index; };",
    }
    shaders = {name: compute(head=head) for name, head in shaders.items()}
    folder = built(workspace, 'scalar_layout = true\nhost_types = "glam"', shaders)
    kept = {"nested: [f32; 4]", "type C_runs = [f32; 4]", "odd_size: [[f32; 4]; 4]"}
    assert {"fits: ::glam::Vec4", "y: ::glam::Vec3", *kept} <= _fields(folder, "demo.rs")
    assert run_rust(folder, 'print!("{}", size_of::<demo::types::D>());', flags=glam) == b"68"


def test_random_blocks_keep_every_size_and_offset(workspace, glam):
    rules = ("std140", "std430", "scalar")
    shaders = {f"{rule}{n}.comp": RandomBlock(n, rule).source for rule in rules for n in range(12)}
    folder = built(workspace, "scalar_layout = true", shaders)

    def asserts():
        lines = ((folder / "demo_layout.h").read_text() + (folder / "demo.rs").read_text()).splitlines()
        return [line for line in lines if "assert" in line and not re.search("::gla?m::", line)]

    before = asserts()
    names = ["Vec2", "Vec3", "IVec2", "IVec3", "IVec4", "UVec2", "UVec3", "UVec4"]
    types = [f'{name.lower()} = "glam::{name}"' for name in names]
    types += [
        f'{name.lower()} = {{ name = "glam::{name}", align = 16 }}' for name in ("Vec4", "Mat2", "Mat4")
    ]
    # glam's own preset has doubles too, and the stand-in does not.
    settings = "\n".join(
        ["scalar_layout = true", 'host_types.cpp = "glm"', "[sets.demo.host_types.rust]", *types]
    )
    built(workspace, settings, {})
    assert asserts() == before
    assert len(set(re.findall(r"::glm::\w+", (folder / "demo_layout.h").read_text()))) > 20
    assert run_cpp(folder, "") == run_rust(folder, "", flags=glam) == b""


def test_own_types_replace_a_presets_and_their_size_is_asserted(workspace):
    settings = """[sets.demo.host_types.cpp]
        preset = "glm"
        include = "own/math.hpp"
        vec3 = ["own::Vector<float, 3>", { name = "Scene", size = 16, align = 16 }]"""
    folder = built(workspace, settings, {"a.comp": SCENE})
    assert {"::own::Vector<float, 3> sun", "::Scene corners[2]", "::glm::mat4 view"} <= _fields(folder)
    (folder / "own").mkdir()
    math = """#pragma once
        namespace own { template <class T, int N> struct Vector { T at[N]; }; }
        struct alignas(16) Scene { float x, y, z; };"""
    (folder / "own/math.hpp").write_text(math)
    body = 'demo::vulkan1_3::types::Scene s{}; s.corners[1].z = 2; std::printf("%g", s.corners[1].z);'
    assert run_cpp(folder, body) == b"2"
    (folder / "own/math.hpp").write_text(math.replace("[N]", "[N + 1]"))
    assert "must give its size and alignment" in cpp_errors(folder, '#include "demo_layout.h"')


def test_a_set_replaces_the_tops_types_for_one_language_and_nothing_is_recompiled(workspace):
    top = 'emit = ["cpp-layout", "rust"]\nhost_types = ["glm", "glam"]\n[sets.demo]\n'
    workspace.write({"a.comp": SCENE}).configure(top).build_well()
    assert not workspace.configure(top + 'host_types.cpp = "none"').build_well().compiled
    assert b"glm" not in workspace.outputs()["vulkan1.3/demo_layout.h"]
    assert b"glam::Mat4" in workspace.outputs()["vulkan1.3/demo.rs"]


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ('host_types = "eigen"', "expected one of glm, glam"),
        ('host_types.cpp = "glam"', "expected one of glm, none"),
        ('host_types.cpp.vec5 = "V"', "no such setting"),
        ('host_types.rust.include = "a.h"', "no such setting"),
        ('host_types.cpp.vec3 = "V; int x"', "expected a type's name"),
        ('host_types.cpp.vec3 = "V<a> b<c>"', "expected a type's name"),
        ('host_types.cpp.vec3 = "V // note"', "expected a type's name"),
        ('host_types.cpp.vec3 = "A\\nB"', "control character"),
        ("host_types.cpp.include = 'a.h\" x'", "expected a header's name"),
        ('host_types.cpp.include = "<a.h"', "expected a header's name"),
        ('host_types.rust.vec3 = "Vec3"', "starts with a crate"),
        ("host_types.cpp.vec3 = { align = 4 }", "needs a `name`"),
        ('host_types.cpp.vec3 = { name = "V", size = 8 }', "a whole number from 12"),
        ('host_types.cpp.vec3 = { name = "V", align = 16 }', "a padded type needs `size`"),
        ('host_types.cpp.vec3 = ["V", "W"]', "W would never be used"),
        ('host_types.rust = { vec4 = "m::V", mat2 = "m::V" }', "only one type"),
    ],
)
def test_a_wrong_value_is_refused_with_its_line(workspace, setting, problem):
    with pytest.raises(ConfigError, match=r"shaders\.toml:2: error: host_types.*" + re.escape(problem)):
        workspace.configure(f"\n{setting}").build()
