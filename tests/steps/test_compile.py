import resource
import struct

import pytest

from shader_assets import limits
from tests.support.projects import compute, fragment
from tests.support.tools import CONTRACTS, compile_glsl

SLANG = """
import lib.shade;
[[vk::binding(0, 0)]] Texture2D albedo;
[[vk::binding(1, 0)]] SamplerState linear;
struct Varyings { float4 at : SV_Position; float2 uv : TEXCOORD0; };
[shader("vertex")] Varyings vs(float3 at : POSITION) { return { float4(at, 1), at.xy }; }
[shader("fragment")] float4 fs(Varyings input) : SV_Target { return BODY; }
"""


def test_all_failures_are_reported_and_the_rest_still_builds(workspace):
    good = {"a.frag": fragment(), "b.frag": fragment("GAIN", '#include "lib/outer.h"'), "c.comp": compute()}
    workspace.write(
        good | {"lib/outer.h": '\n#include "inner.h"\n', "lib/inner.h": "const float GAIN = 1;\n"}
    )
    workspace.build_well()
    before = workspace.outputs()

    workspace.write(
        {"a.frag": fragment("oops"), "lib/inner.h": "\n\nfloat GAIN = nope;\n", "c.comp": compute(2)}
    )
    done = workspace.cli("build")
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "a.frag:4: error: 'oops' : undeclared identifier",
        "lib/inner.h:3: error: 'nope' : undeclared identifier",
        "lib/outer.h:2: note: included from here",
        "b.frag:2: note: included from here",
    ]
    changed = {path for path, data in workspace.outputs().items() if before[path] != data}
    assert changed == {"vulkan1.3/shaders/c.comp.spv", "vulkan1.3/shaders/c.comp.json"}
    assert workspace.outputs().keys() == before.keys()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.comp": compute(1, '#include "No.h"'), "no.h": ""},
            "a.comp:2: error: cannot find the include 'No.h'",
        ),
        (
            {
                "a.comp": compute(1, '#include "x.h"'),
                "x.h": '#include "y.h"\n',
                "y.h": '#include "x.h"\n' * 2,
            },
            "error: include cycle: x.h -> y.h -> x.h",
        ),
        (
            {"a.comp": compute(1, '#include "0.h"')}
            | {f"{n}.h": f'#include "{n + 1}.h"\n' for n in range(70)},
            "error: includes nest deeper than the limit of 64",
        ),
        (
            {"a.comp": compute(1, '#include "0.h"'), "40.h": ""}
            | {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(40)},
            "error: includes pass the limit of 20000 inclusions",
        ),
        (
            {"a.comp": compute().encode("utf-32")},
            "a.comp:1: error: the file holds NUL bytes, so it is UTF-16",
        ),
        (
            {"a.slang": SLANG.encode("utf-16-le")},
            "a.slang:1: error: the file holds NUL bytes, so it is UTF-16",
        ),
        (
            {"a.comp": compute(1, '#include "w.h"'), "w.h": "x".encode("utf-16-be")},
            "w.h:1: error: the file holds NUL",
        ),
        (
            {"a.glsl": "\n#pragma shader_stage(pixels)"},
            "a.glsl:2: error: 'pixels' is not a stage; the stages are",
        ),
        ({"a.comp": ""}, "a.comp:1: error: #version"),
        ({"a.spvasm": "OpCapability Shader\nOpNope"}, "a.spvasm:2: error: Invalid Opcode name 'OpNope'"),
        ({"a.spvasm": "OpCapability Shader"}, "a.spvasm:1: error: not valid for vulkan1.3"),
        (
            {"a.spv": b"\x03\x02\x23\x07\0", "shaders.toml": "[sets.s]\nsources = '*.spv'"},
            "malformed SPIR-V at word 1",
        ),
        ({"a\nb.comp": compute()}, "error: the file's name holds a control character"),
        (
            {"a.slang": "", "shaders.toml": "library = true"},
            "a.slang:1: error: Slang cannot write a SPIR-V library",
        ),
    ],
)
def test_bad_input_gets_a_message_with_its_place(workspace, files, message):
    assert message in workspace.write(files).errors()[0]


@pytest.mark.parametrize("size", [limits.SOURCE_BYTES + 1, 2**33])
def test_an_oversized_file_is_refused_under_a_memory_cap(workspace, size):
    workspace.write({"a.comp": compute(), "huge.comp": "", "b.comp": compute(1, '#include "huge.comp"')})
    with open(workspace.root / "huge.comp", "r+b") as file:
        file.truncate(size)
    done = workspace.cli("build", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)))
    assert (done.returncode, done.stdout) == (1, "compiled 1 module, wrote 2 files, 2 failed\n")
    assert "huge.comp:1: error: the file is larger than the limit" in done.stderr


def test_a_stage_that_the_target_lacks_says_what_it_needs(workspace):
    workspace.write({"a.rgen": "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}\n"})
    result = workspace.configure('targets = ["vulkan1.0"]').build()
    assert "raygen shaders need vulkan1.2 or later" in str(result.diagnostics[-1])


@pytest.mark.parametrize("settings", ["", "debug = true", "variants = { V = [0] }"])
def test_ordinary_awkward_paths_work(workspace, settings):
    (workspace.top / "shared").mkdir()
    (workspace.top / "shared/outside.h").write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n#define N 6\r\n")
    workspace.write({"-my shaders/größe.COMP": compute("N", r'#include "sub dir\ü.h"')})
    workspace.write({"-my shaders/sub dir/ü.h": "#include <outside.h>\n"})
    workspace.configure(f"include = ['{workspace.top / 'shared'}']\n{settings}").build_well()
    assert len(workspace.outputs()) == 4
    assert not any(str(workspace.top).encode() in data for data in workspace.outputs().values())


def test_slang_has_a_module_for_each_entry_point_and_follows_imports(workspace):
    workspace.write(
        {"a.slang": SLANG.replace("BODY", "shade()"), "lib/shade.slang": "float shade() { return 1; }"}
    )
    assert workspace.build_well().compiled == ["a.slang", "a.slang"]
    assert workspace.manifest("a.slang.vs")["entry_points"][0]["stage"] == "vertex"
    unread = workspace.manifest("a.slang.fs")
    assert [(d["name"], d["used"]) for d in unread["descriptors"]] == [("albedo", False), ("linear", False)]

    written = workspace.write({"lib/shade.slang": "\ufefffloat shade() { return 2; }"}).build_well().written
    assert [path for path in written if path.endswith(".spv")] == ["vulkan1.3/shaders/a.slang.fs.spv"]

    workspace.write({"a.slang": SLANG.replace("BODY", "albedo.Sample(linear, input.uv)")}).build_well()
    read = workspace.manifest("a.slang.fs")
    assert read["entry_points"][0]["uses"] == [[0, 0], [0, 1]]
    assert read["layout_fingerprint"] == unread["layout_fingerprint"]

    assert workspace.write({"lib/shade.slang": "\nfloat shade() { return nope; }"}).errors()[
        0
    ].splitlines() == [
        "lib/shade.slang:2: error: E30015: undefined identifier 'nope'.",
        "a.slang:2: note: included from here",
    ]


def test_hlsl_with_defines_and_edits_of_an_unused_binding(workspace):
    source = "[[vk::binding(3, 0)]] RWBuffer<float> spare;\n[numthreads(N, 1, 1)] void main() {}\n"
    edit = '{ pass = "decorate", target = "spare", set = { Binding = 5 } }'
    workspace.write({"a.comp.hlsl": source}).configure(
        f"defines = {{ N = 32 }}\nedits = [{edit}]"
    ).build_well()
    assert workspace.workgroup("a.comp.hlsl.main") == 32
    assert workspace.manifest("a.comp.hlsl.main")["descriptors"][0]["binding"] == 5


def test_prebuilt_modules_are_taken_as_they_are(workspace):
    spirv = compile_glsl(compute(5), target="vulkan1.1")
    swapped = struct.pack(f">{len(spirv) // 4}I", *struct.unpack(f"<{len(spirv) // 4}I", spirv))
    workspace.write({"a.spv": spirv, "b.spv": swapped}).configure(
        "[sets.shaders]\nsources = ['*.spv']"
    ).build_well()
    assert workspace.build_well(cache=workspace.top / "empty").compiled == []
    assert workspace.module("a.spv") == workspace.module("b.spv") == spirv
    assert "not valid for vulkan1.0" in workspace.errors(targets=["vulkan1.0"])[0]


def test_scalar_layout_and_validate_settings(workspace):
    head = "#extension GL_EXT_scalar_block_layout : require\n"
    head += "layout(binding = 0, scalar) buffer B { vec3 v[2]; };"
    assert "not valid" in workspace.write({"a.comp": compute(1, head, "v[0] = v[1];")}).errors()[0]
    assert workspace.configure("scalar_layout = true").build().ok
    assert workspace.configure("validate = false").build().ok


def test_unused_raw_buffers_are_in_the_manifest_too(workspace):
    source = """
        struct Scene { ByteAddressBuffer meshes; Texture1D ramp; };
        [[vk::binding(0)]] RWByteAddressBuffer words;
        [[vk::binding(1)]] RWStructuredBuffer<float> result;
        ParameterBlock<Scene> scene;
        [shader("compute")] [numthreads(4, 1, 1)] void cs() { result[0] = BODY; }
    """
    workspace.configure("edits = [{ pass = 'keep-capabilities', capabilities = ['Shader'] }]")
    assert workspace.write({"a.slang": source.replace("BODY", "1")}).build_well().diagnostics == []
    unread = workspace.manifest("a.slang.cs")
    assert {d["name"]: d["used"] for d in unread["descriptors"]} == {
        "words": False,
        "result": True,
        "scene.meshes": False,
        "scene.ramp": False,
    }
    workspace.write({"a.slang": source.replace("BODY", "words.Load(0) + scene.meshes.Load(4)")}).build_well()
    assert workspace.manifest("a.slang.cs")["layout_fingerprint"] == unread["layout_fingerprint"]


BINDLESS = """
    #language slang 2018
    import heap;
    [[vk::binding(5)]] cbuffer Tint : register(b5) { float4 tint; };
    struct In { float4 at : POSITION; float2 uv : UV; };
    struct Out { float4 at : SV_Position; float2 uv : UV; };
    #ifdef NEVER
    float4 fetch<T>(uint i, uint j) {
    #else
    float4 fetch<T>(uint i) {
    #endif
        return asfloat(meshes[i].Load2(4)).xyxy;
    }
    #define ENTRY(name) [shader("vertex")] Out name(In v) { Out o; o.at = BODY; o.uv = 0; return o; }
    ENTRY(vs)
"""
HEAP = """
    [[vk::binding(0, 1)]] ByteAddressBuffer meshes[];
    [[vk::binding(1)]] RWByteAddressBuffer counters[2];
    struct Counter { uint i; __init(uint n) { counters[0].Store(0, n); i = n; } }
"""


def test_slangs_manifests_list_unused_declarations_beside_arrays_of_raw_buffers(workspace):
    bodies = {"unread": "0", "read": "fetch<int>(Counter(1).i) + tint + v.at + v.uv.x"}
    workspace.write({f"{name}.slang": BINDLESS.replace("BODY", body) for name, body in bodies.items()})
    assert workspace.write({"heap.slang": HEAP}).build_well().diagnostics == []
    unread, read = (workspace.manifest(f"{name}.slang.vs") for name in bodies)
    assert [(d["name"], d["set"], d["binding"], d["used"]) for d in unread["descriptors"]] == [
        ("counters", 0, 1, False),
        ("Tint", 0, 5, False),
        ("meshes", 1, 0, False),
    ]
    assert [d["used"] for d in read["descriptors"]] == [True] * 3
    assert unread["layout_fingerprint"] == read["layout_fingerprint"]


def test_a_slang_shader_whose_unused_declarations_cannot_be_listed_is_an_error(workspace):
    source = """
        ByteAddressBuffer meshes[];
        RWStructuredBuffer<uint2> result;
        static uint2 first = meshes[0].Load2(0);
        [shader("compute")] [numthreads(1, 1, 1)] void cs() { result[0] = first; }
    """
    (error,) = workspace.write({"a.slang": source}).errors()
    assert error.startswith("a.slang:1: error: Slang compiles this shader, but fails when asked to keep")


def test_slang_builds_for_vulkan_1_0(workspace):
    workspace.write({"a.slang": (CONTRACTS / "faset/overlay.slang").read_bytes()})
    workspace.build_well(targets=["vulkan1.0"])
    assert workspace.manifest("a.slang.vertexMain", "vulkan1.0")["extensions"] == [
        "SPV_KHR_shader_draw_parameters"
    ]


def test_unused_declarations_are_listed_although_slang_crashes_on_keeping_them(workspace):
    source = """
        struct Places { float4x4 *view; };
        [[vk::binding(3)]] Texture2D idle;
        [shader("vertex")]
        float4 vs(float4 at : POSITION, float2 uv : UV, uniform Places places, uniform float scale)
            : SV_Position { return BODY; }
    """
    bodies = {"unread": "0", "read": "mul(*places.view, at)"}
    workspace.write({f"{name}.slang": source.replace("BODY", body) for name, body in bodies.items()})
    assert workspace.build_well().diagnostics == []
    unread, read = (workspace.manifest(f"{name}.slang.vs") for name in bodies)
    assert [(d["name"], d["used"]) for d in read["descriptors"]] == [("idle", False)]
    assert [variable["name"] for variable in read["entry_points"][0]["inputs"]] == ["at", "uv"]
    assert [(m["name"], m["offset"]) for m in read["push_constants"][0]["members"]][-1] == ("scale", 8)
    assert unread["layout_fingerprint"] == read["layout_fingerprint"]


@pytest.mark.parametrize("settings", ["defines = { N = 4 }", "variants = { N = [4] }"])
def test_a_macro_for_a_whole_number_can_be_swizzled(workspace, settings):
    workspace.write({"a.frag": fragment("N.xxx, 1.5.r", '#include "empty.h"'), "empty.h": ""})
    assert workspace.configure(settings).errors() == []


@pytest.mark.parametrize("name", ["a.hlsl", "a.slang"])
@pytest.mark.parametrize("comment", [b"// caf\xe9\n", b"// \xf0\xee\xf1\xf2\n", b"/* gr\xf6\xdf*/\n"])
def test_an_8_bit_comment_does_not_swallow_the_code_after_it_in_slang(workspace, name, comment):
    fallback = b'#ifndef N\n#define N 1\n#endif\n[shader("compute")] [numthreads(N, 1, 1)] void run() {}\n'
    workspace.write({name: comment + b'#include "n.h"\n' + fallback, "n.h": comment + b"#define N 8\n"})
    assert not workspace.build_well().diagnostics
    assert workspace.workgroup(f"{name}.run") == 8


@pytest.mark.parametrize("settings", ["", "debug = true", "variants = { A = [0] }"])
@pytest.mark.parametrize("test", ["ifdef", "ifndef"])
def test_includes_work_whether_or_not_their_extension_line_is_live(workspace, settings, test):
    head = f'#{test} VULKAN\n#extension GL_ARB_shading_language_include : require\n#endif\n#include "n.h"'
    workspace.write({"a.comp": compute("N", head), "n.h": "#define N 8\n"})
    assert workspace.configure(settings).errors() == []


def test_a_shift_jis_comment_that_swallows_a_line_is_a_warning_in_hlsl_too(workspace):
    main = '#include "lib/n.h"\n[shader("compute")] [numthreads(1, 1, 1)] void run() {}\n'
    workspace.write(
        {"a.hlsl": main, "lib/n.h": "\r\n// 表示\r\n// 表\r\n#define N 8\r\n".encode("shift_jis")}
    )
    found = workspace.build_well().diagnostics
    assert [(each.path, each.line, each.level) for each in found] == [("lib/n.h", 3, "warning")]


def test_the_stage_may_come_from_a_pragma_in_an_include(workspace):
    files = {"a.glsl": compute(2, '#include "common.glsl"'), "common.glsl": '#include "stage.h"\n'}
    result = workspace.write(files | {"stage.h": "#pragma shader_stage(compute)\n"}).build_well()
    assert (result.compiled, workspace.workgroup("a.glsl")) == (["a.glsl"], 2)


def test_pragmas_that_disagree_need_a_setting(workspace):
    head = "#ifdef VERTEX\n#pragma shader_stage(vertex)\n#else\n#pragma shader_stage(fragment)\n#endif"
    workspace.write({"a.glsl": fragment(head=head)})
    assert workspace.errors() == [
        "a.glsl:5: error: pragmas name both vertex and fragment; choose with the `stage` setting"
    ]
    assert workspace.configure('stage = "fragment"').errors() == []


def test_a_newcomers_first_errors_say_what_to_do(workspace):
    sources = {
        "a.frag": "void main() {}",
        "b.vert": "#version 450\nuniform mat4 mvp;\nvoid main() {}",
        "c.comp": "#version 450\nvoid helper() {}",
        "d.comp": '#version 450\n#include "fog.glsl"\nvoid main() {}',
    }
    assert [error.rpartition("; ")[2] for error in workspace.write(sources).errors()] == [
        "start the file with a line such as `#version 450`",
        "move it into a uniform block or a push constant block",
        "add a `main` function, or list the file under `exclude` if it is only an include",
        "check its spelling and letter case, or add its folder to `include` in shaders.toml",
    ]


def test_a_missing_include_gets_the_same_advice_in_hlsl_and_slang(workspace):
    main = '\n[shader("compute")] [numthreads(1, 1, 1)] void main() {}'
    starts = {"a.hlsl": '#include "x.h"', "b.slang": '#include "x.h"', "c.slang": "import x;"}
    errors = workspace.write({name: start + main for name, start in starts.items()}).errors()
    advice = "check its spelling and letter case, or add its folder to `include` in shaders.toml"
    assert [error.partition("; ")[2] for error in errors] == [advice] * 3


def test_a_listed_file_without_a_stage_is_told_from_a_missing_one(workspace):
    workspace.write({"a.glsl": "void helper() {}"}).configure("sets.fx.sources = ['a.glsl', 'b.glsl']")
    without_stage, missing = (warning.text for warning in workspace.build_well().diagnostics)
    assert "since a.glsl counts as an include; a shader needs a stage in its name" in without_stage
    assert missing.endswith("no shader matches")


def test_a_main_with_no_stage_is_warned_of_unless_a_shader_includes_it(workspace):
    files = {
        "blur.glsl": "#version 450\nvoid main() {}",
        "sky.hlsl": "float4 main() : SV_Target { return 1; }",
        "gauss_blur.glsl": "void main() {}",
        "helpers.glsl": "// void main()\nfloat domain() { return 1; }",
        "body.h": '#include "gauss_blur.glsl"\n',
        "a.comp": '#version 450\n#include "body.h"\n',
    }
    warnings = workspace.write(files).build_well().diagnostics
    assert [warning.path for warning in warnings] == ["blur.glsl", "sky.hlsl"]
    assert all("has a `main` but no stage" in warning.text for warning in warnings)
    settings = "exclude = 'sky.hlsl'\nrules = [{ match = 'blur.glsl', stage = 'compute' }]"
    assert workspace.configure(settings).build_well().diagnostics == []
    [warning] = workspace.write({"body.h": "void main() {}"}).build_well().diagnostics
    assert warning.path == "gauss_blur.glsl"
