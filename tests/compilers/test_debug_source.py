"""`debug = "source"`: what a debugger is told, read back from spirv-dis's text."""

import pytest

from tests.support import debugged
from tests.support.debug_info import DebugInfo
from tests.support.projects import compute, fragment

SOURCE = 'debug = "source"\n'


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("lit.frag", 'optimize = "performance"'),
        ("lit.slang", ""),
        ("lit.hlsl", 'hlsl.compiler = "slang"'),
    ],
)
def test_variables_are_read_back_alike_from_any_checkout(tmp_path, name, settings):
    debugged.check(tmp_path, name, settings)


def test_glslangs_library_and_its_program_give_the_same_bytes(tmp_path):
    by_program = debugged.check(tmp_path / "by-program", "lit.frag", 'compiler_args.glslang = ["--quiet"]')
    assert debugged.check(tmp_path / "by-library", "lit.frag") == by_program


@pytest.mark.parametrize("debug", ["true", "false"])
def test_glslangs_own_argument_is_valid_and_not_cancelled(workspace, debug):
    body = "Light light = scene.light; color = vec4(light.direction, 1);"
    head = '#include "light.h"\nlayout(binding = 0) uniform S { Light light; } scene;'
    source = f"#version 450\n{head}\nlayout(location = 0) out vec4 color;\nvoid main() {{ {body} }}\n"
    workspace.write({"a.frag": source, "light.h": debugged.LIGHT.replace("float3", "vec3")})
    workspace.configure(f'debug = {debug}\ncompiler_args.glslang = ["-gVS"]').build_well()
    assert DebugInfo(workspace.module("a.frag")).declared("DebugLocalVariable") == {"a.frag:5: Light light"}


ODD = {
    "list.comp": """#version 460
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; int value; };
layout(push_constant) uniform Start { Node first; };
void main() { Node node = first.next; node.value = 1; }
""",
    "list.slang": """struct Node { Node* next; int value; };
StructuredBuffer<uint64_t> first;
[shader("compute")] [numthreads(1, 1, 1)] void main() { Node* node = (Node*)first[0]; node.next.value = 1; }
""",
    "clip.slang": """struct In { float clip : SV_ClipDistance0; uint view : SV_ViewportArrayIndex;
float4 c : C; };
[shader("fragment")] float4 main(In given) : SV_Target { return given.c; }
""",
    "heap.comp": """#version 460
#extension GL_EXT_descriptor_heap : require
#extension GL_EXT_nonuniform_qualifier : require
layout(descriptor_heap) buffer Data { uint value; } data[];
void main() { data[gl_LocalInvocationIndex].value = 1; }
""",
    "matrix.comp": """#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define TILE coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
void main() { TILE tile = TILE(0.0); }
""",
    "lines.comp": "#version 450\n#line 500\nstruct S { int a; };\n"
    'void main() { S s;\n#line 7 "/made/up.x"\ns.a = 1; }',
    "macro.comp": "#version 450\n#define S struct Long { int first_member; int second_member; }\nS;\n"
    "void main() { Long a; a.first_member = 1; }\n",
    "long.comp": "#version 450\n" + "// é and so on\n" * 20_000 + "void main() { int last = 1; }\n",
}


def test_unusual_shaders_are_valid_and_need_no_more_of_a_device(workspace):
    modules = [f"{name}.main" if name.endswith(".slang") else name for name in ODD]

    def manifests(settings):
        workspace.configure(settings).build_well()
        return [workspace.manifest(name) | {"spirv_sha256": ""} for name in modules]

    workspace.write(ODD)
    assert manifests('optimize = "performance"') == manifests(f'{SOURCE}optimize = "performance"')
    assert manifests("") == manifests(SOURCE)
    assert DebugInfo(workspace.module("lines.comp")).files().keys() == {"lines.comp", "external/up.x"}
    info = DebugInfo(workspace.module("long.comp"))
    assert info.files() == {"long.comp": ODD["long.comp"]}
    assert info.declared("DebugLocalVariable") == {"long.comp:20002: int last"}


def test_outside_files_of_one_name_stay_apart(workspace):
    workspace.write({"../a/x.h": "int one() { return 1; }\n", "../b/x.h": "int two() { return 2; }\n"})
    head = '#include "../a/x.h"\n#include "../b/x.h"\n'
    workspace.write({"a.comp": f"#version 450\n{head}void main() {{ one(); two(); }}\n"})
    workspace.configure(SOURCE).build_well()
    functions = DebugInfo(workspace.module("a.comp")).places("DebugFunction")
    assert functions == {"a.comp:4: main", "external/x.h:1: one", "external-2/x.h:1: two"}


def test_every_target_builds_and_strip_leaves_no_source(workspace):
    targets = ["vulkan1.0", "vulkan1.2", "opengl4.5", "webgpu"]
    settings = f'{SOURCE}targets = {targets}\nemit = ["glsl", "hlsl", "msl"]\n'
    workspace.write({"a.frag": fragment(head="// secret"), "b.comp": compute()}).configure(
        settings
    ).build_well()
    assert [name for name in targets if b"secret" not in workspace.module("a.frag", name)] == ["opengl4.5"]
    assert workspace.manifest("a.frag", "vulkan1.2")["extensions"] == ["SPV_KHR_non_semantic_info"]
    workspace.configure(f"{settings}strip = true").build_well()
    assert not any(b"secret" in workspace.module("a.frag", name) for name in targets)


def test_passes_leave_the_debug_information_right(workspace):
    library = """#version 450
float pick(float values[5]) { return values[1]; }
float w_pick(float values[5]) { return pick(values); }
float twice(float value) {
    float doubled = 2.0 * value;
    return doubled;
}
"""
    workspace.write({"a.comp": library}).configure(f"""{SOURCE}library = true
        targets = ["vulkan1.2"]
        edits = [
            {{ pass = "unwrap-exports", wrappers = {{ w_pick = "pick" }} }},
            {{ pass = "specialize-length", arrays = ["pick.values"], id = 0, default = 9 }},
            "by-value",
            {{ pass = "keep-capabilities", capabilities = ["Shader", "Linkage"] }},
        ]""").build_well()
    info = DebugInfo(workspace.module("a.comp", "vulkan1.2"))
    assert "a.comp:5: doubled" in info.places("DebugLocalVariable")  # Its line was the arrays' length too.
    assert "SpecId 0" in info.text


def test_another_word_is_refused(workspace):
    done = workspace.write({"a.comp": compute()}).configure('debug = "full"').cli("build")
    assert """shaders.toml:1: error: debug: expected true, false or "source", not 'full'""" in done.stderr


def test_glsl_has_pointer_types_only_for_buffer_references(workspace):
    """Old validation layers refuse most pointer types."""
    head = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Far { vec4 v; };
        layout(binding = 0) buffer B { Far far; vec4 o; };"""
    workspace.write({"a.comp": compute(head=head, body="vec4 copy = far.v; o = copy;")})
    workspace.configure('debug = "source"').build_well()
    assert DebugInfo(workspace.module("a.comp")).text.count("DebugTypePointer") == 1
