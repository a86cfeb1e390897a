"""HLSL's options and messages, without a DXC."""

import codecs

import pytest

from tests.hlsl.support import run
from tests.layout.shaders import layout_of
from tests.support.tools import disassemble

REGISTERS = """
cbuffer Frame : register(b0) { float4 tint; };
Texture2D albedo : register(t0);
SamplerState nearest : register(s0);
float4 main(float2 uv : UV) : SV_Target { return albedo.Sample(nearest, uv) * tint; }
"""
SHIFTS = "shifts = { t = 0, s = 128, b = 256, u = 384 }"
POSITION = '[shader("vertex")] float4 VSMain(float4 at : AT) : SV_Position { return at; }'
SIZED = "[numthreads(SIZE, 1, 1)] void main() {}\n"


def test_the_clash_of_plain_registers_names_the_setting_that_mends_it(workspace):
    errors = workspace.write({"a.frag.hlsl": REGISTERS}).errors()
    assert errors
    assert all(SHIFTS in error for error in errors)
    workspace.configure(f"[hlsl]\n{SHIFTS}").build_well()
    assert [each["binding"] for each in workspace.manifest("a.frag.hlsl.main")["descriptors"]] == [
        0,
        128,
        256,
    ]


def test_init_adds_the_shifts_and_says_so(workspace):
    done = workspace.write({"a.frag.hlsl": REGISTERS}).cli("init", env={"PATH": "", "VULKAN_SDK": ""})
    assert f"added [hlsl] {SHIFTS}" in done.stdout + done.stderr
    workspace.build_well()


def test_two_buffers_that_land_on_one_binding_get_a_warning(workspace):
    source = """StructuredBuffer<float> a : register(t0); RWStructuredBuffer<float> b : register(u0);
        [numthreads(1, 1, 1)] void main() { b[0] = a[1]; }"""
    (warning,) = workspace.write({"a.comp.hlsl": source}).build_well().diagnostics
    assert "both `a` and `b`" in warning.text
    assert SHIFTS in warning.text
    assert not workspace.configure(f"[hlsl]\n{SHIFTS}").build_well().diagnostics


def test_the_table_merges_by_name_and_leaves_other_languages_alone(workspace):
    workspace.write({"a.frag.hlsl": REGISTERS, "b.slang": POSITION})
    rule = '[[rules]]\nmatch = "a.*"\nhlsl.shifts.b = 7\n'
    workspace.configure(f"hlsl.shifts = {{ s = 1, b = 2 }}\n{rule}").build_well()
    assert [each["binding"] for each in workspace.manifest("a.frag.hlsl.main")["descriptors"]] == [0, 1, 7]
    assert workspace.configure(f"hlsl.shifts.s = 3\n{rule}").build_well().compiled == ["a.frag.hlsl"]


@pytest.mark.parametrize(
    "setting", ["shifts.t = -1", "shifts.c = 1", 'packing = "std140"', "version = 2020", "shader_model = 5.1"]
)
def test_a_wrong_value_is_refused_with_its_line(workspace, setting):
    done = workspace.write({"a.frag.hlsl": REGISTERS}).configure(f"[hlsl]\n{setting}").cli("build")
    assert done.returncode == 2
    assert "shaders.toml:2: error: hlsl." in done.stderr


@pytest.mark.parametrize(
    ("extension", "setting", "name"),
    [
        ("hlsl", "", "VSMain"),
        ("hlsl", 'entry_name = "main"', "main"),
        ("slang", "", "main"),
        ("slang", 'entry_name = "source"', "VSMain"),
    ],
)
def test_the_entry_points_name(workspace, extension, setting, name):
    workspace.write({f"a.{extension}": POSITION}).configure(setting).build_well()
    assert workspace.manifest(f"a.{extension}.VSMain")["entry_points"][0]["name"] == name


@pytest.mark.parametrize("setting", ['dxc = ["-O3", "-Vd", "-fvk-invert-y"]', 'slang = ["-fvk-invert-y"]'])
def test_an_argument_that_both_compilers_have_is_honoured(workspace, setting):
    workspace.write({"a.hlsl": POSITION}).configure(
        f'entry_name = "main"\ncompiler_args.{setting}'
    ).build_well()
    module = workspace.module("a.hlsl.VSMain")
    assert run(module, layout_of(module)) == [(1, -2, 3, 4)]


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ('dxc = ["-fvk-auto-shift-bindings"]', "Slang cannot honour -fvk-auto-shift-bindings"),
        ('slang = ["-matrix-layout-row-major"]', "see the [hlsl] table"),
        ('slang = ["-DA=1"]\ndefines.A = 2', "sets the macro A"),
        ('slang = ["-no-such-option"]', "-no-such-option"),
    ],
)
def test_an_argument_that_slang_cannot_honour_is_an_error(workspace, setting, text):
    assert (
        text
        in workspace.write({"a.hlsl": POSITION})
        .configure(f'entry_name = "main"\ncompiler_args.{setting}')
        .errors()[0]
    )


def test_vulkan_1_0_warns_of_packing_that_needs_an_extension(workspace):
    source = "cbuffer C { float a; float3 b; }; float4 main() : SV_Target { return b.x; }"
    workspace.write({"a.frag.hlsl": source}).configure('targets = "vulkan1.0"')
    (warning,) = workspace.build_well().diagnostics
    assert "VK_KHR_relaxed_block_layout" in warning.text
    assert not workspace.configure('targets = "vulkan1.0"\nhlsl.packing = "gl"').build_well().diagnostics


def test_a_translation_that_cannot_have_dxcs_packing_names_the_setting(workspace):
    source = "cbuffer C { float a; float3 b; }; float4 main() : SV_Target { return b.x; }"
    (error,) = workspace.write({"a.frag.hlsl": source}).configure('emit = "essl"').errors()
    assert 'hlsl.packing = "gl"' in error
    workspace.configure('emit = "essl"\nhlsl.packing = "gl"').build_well()


def test_precise_arithmetic_is_not_contracted(workspace):
    source = "float4 main(float4 p : P) : SV_Target { %s float q = p.x * p.y + p.z; return q; }"
    workspace.write({"a.frag.hlsl": source % "precise", "b.frag.hlsl": source % ""}).build_well()
    assert "NoContraction" in disassemble(workspace.module("a.frag.hlsl.main"))
    assert "NoContraction" not in disassemble(workspace.module("b.frag.hlsl.main"))


@pytest.mark.parametrize(
    ("head", "outer"),
    [
        ('#include "../lib/outer.hlsli"', '#include "size.hlsli"'),
        ('#include "../lib/outer.hlsli"', '#define A B\n#define B "size.hlsli"\n#include A'),
        ('#include "../lib/outer.hlsli"', '#include "names.hlsli"\n#include SIZES'),
        ('#include "../lib/outer.hlsli"', "#include GIVEN"),
        ('#define OUTER "../lib/outer.hlsli"\n#include OUTER', '#include "size.hlsli"'),
    ],
)
def test_an_include_is_found_beside_any_includer_before_the_include_folders(workspace, head, outer):
    files = {
        "fx/a.comp.hlsl": f"{head}\n{SIZED}",
        "lib/outer.hlsli": f"{outer}\n",
        "lib/names.hlsli": '#define SIZES "size.hlsli"\n',
    }
    workspace.write(files | {"far/size.hlsli": "#define SIZE 3\n"})
    workspace.configure("""include = "far"\ndefines.GIVEN = '"size.hlsli"'\n""").build_well()
    assert workspace.workgroup("fx/a.comp.hlsl.main") == 3
    workspace.write({"fx/size.hlsli": "#define SIZE 2\n"}).build_well()
    assert workspace.workgroup("fx/a.comp.hlsl.main") == 2


def test_a_teams_own_define_outranks_a_predefined_macro(workspace):
    workspace.write({"a.comp.hlsl": SIZED.replace("SIZE", "__HLSL__ + __spirv__")})
    assert not workspace.configure("defines = { __HLSL__ = 4, __spirv__ = 2 }").build_well().diagnostics
    assert workspace.workgroup("a.comp.hlsl.main") == 6


def test_a_file_as_windows_saves_it_gives_the_same_module(workspace):
    source = "#pragma pack_matrix( row_major ) // rows\ncbuffer C { float3x4 m; };\n"
    source += "float4 main() : SV_TARGET { return m[1]; }\n"
    saved = codecs.BOM_UTF8 + source.replace("\n", "\r\n").encode()
    workspace.write({"a.frag.hlsl": source, "my fx/é.frag.hlsl": saved}).configure("emit = []").build_well()
    assert workspace.module("my fx/é.frag.hlsl.main") == workspace.module("a.frag.hlsl.main")


def test_a_file_that_imports_is_slang_and_says_so(workspace):
    files = {"a.comp.hlsl": f"import sizes;\n{SIZED}", "sizes.slang": "public static const int SIZE = 5;"}
    (warning,) = workspace.write(files).build_well().diagnostics
    assert "is Slang and not HLSL" in warning.text
    assert workspace.workgroup("a.comp.hlsl.main") == 5
    assert "[hlsl] cannot apply" in workspace.configure('hlsl.packing = "dx"').errors()[0]


def test_fasets_manifest_is_refused_where_slangs_reflection_would_be_wrong(workspace):
    source = (
        "struct P { float a; %s b; }; [[vk::push_constant]] P p; float4 main() : SV_Target { return p.b.x; }"
    )
    workspace.write({"a.frag.hlsl": source % "float4"}).configure('emit = "faset"').build_well()
    (error,) = workspace.write({"a.frag.hlsl": source % "float2"}).errors()
    assert "than DXC gives this HLSL" in error
