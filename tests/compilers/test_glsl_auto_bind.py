import pytest

from shader_assets.compilers.glslang.auto_bind import assigned
from shader_assets.toolchain import install
from tests.support.tools import run_tool

BLIT = """#version 330 core
in vec2 uv;
out vec4 colour;
uniform sampler2D image;
uniform Look { vec4 tint; };
void main() { colour = texture(image, uv) * tint; }
"""


@pytest.mark.parametrize(
    ("settings", "module", "arguments"),
    [
        ("", "blit.frag", []),
        ("variants.V = [1]", "blit.frag.V-1", []),
        ("debug = true", "blit.frag", ["-g"]),
        ("tools.glslang = '{glslang}'", "blit.frag", []),
    ],
)
def test_every_route_assigns_as_the_program_does(workspace, settings, module, arguments):
    settings = settings.format(glslang=install.program("glslang"))
    workspace.write({"blit.frag": BLIT}).configure(f"auto_bind = true\n{settings}").build_well()
    words = ["-V", "--target-env", "vulkan1.3", "--amb", "--aml", *arguments, "blit.frag", "-o", "../own.spv"]
    run_tool("glslang", *words, cwd=workspace.root)
    assert workspace.module(module) == (workspace.top / "own.spv").read_bytes()
    found = [
        (each["name"], each["binding"], each["assigned"])
        for each in workspace.manifest(module)["descriptors"]
    ]
    assert found == [("image", 0, True), ("Look", 1, True)]


def test_opengl(workspace):
    workspace.write({"blit.frag": BLIT}).configure('auto_bind = true\ntargets = "opengl4.5"').build_well()
    assert [each["binding"] for each in workspace.manifest("blit.frag", "opengl4.5")["descriptors"]] == [0, 1]


def test_the_errors_name_the_setting(workspace):
    errors = workspace.write({"blit.frag": BLIT}).errors()
    assert len(errors) == 4 and all("or set `auto_bind = true`" in each for each in errors)
    errors = workspace.configure("auto_bind = true\nlibrary = true").errors()
    assert "`auto_bind` does not reach a library" in errors[0]


def test_an_unused_resource_that_shares_a_binding_is_named(workspace):
    workspace.write({"a.frag": BLIT.replace("out vec4", "uniform sampler2D spare;\nout vec4")})
    (warning,) = workspace.configure("auto_bind = true").build_well().diagnostics
    assert warning.text.endswith("do not bind `spare`")


def test_what_counts_as_assigned():
    code = """#version 450
    layout(triangles) in;
    layout(location = 3) in vec2 fixed;
    void f(in float x, out float y) { y = x; }
    flat in int a, b[2];
    out Data { vec3 n; float w[2]; };
    in Data { vec3 n; } data[];
    layout(set = 1) uniform sampler2D maps[4];
    layout(binding = 2) uniform Camera { mat4 m; } camera;
    layout(std430) buffer Values { float v[]; } values;
    """
    assert assigned(code) == {
        "input a": "a",
        "input b": "b",
        "input data": "Data",
        "output n": "Data.n",
        "output w": "Data.w",
        "resource maps": "maps",
        "resource Values": "Values",
    }


def linked(workspace, vertex, fragment):
    stages = {"a.vert": vertex, "a.frag": f"layout(location = 0) out vec4 colour;\n{fragment}"}
    workspace.write({name: f"#version 450\n{text}\n" for name, text in stages.items()})
    workspace.configure('auto_bind = true\n[sets.s]\nemit = []\npipelines.p = ["a.vert", "a.frag"]')
    return [(each.level, each.text.partition(";")[0]) for each in workspace.build().diagnostics]


def test_pipelines_catch_locations_that_do_not_agree(workspace):
    main = "\nvoid main() {}"
    blocks = "out A { vec3 v; } a; out B { vec3 v; } b;" + main
    assert linked(workspace, blocks, "in A { vec3 v; } first; in B { vec3 v; };" + main) == []
    assert linked(workspace, blocks, "in B { vec3 v; } a;" + main) == [
        (
            "error",
            "pipeline p: location 0: input `a.v` reads output `a.v` of a.vert, whose `b.v` is at location 1",
        )
    ]
    assert linked(workspace, "out vec3 normal, tint;" + main, "in vec3 tint;" + main)[0][0] == "error"
    assert linked(workspace, "out vec3 outTint;" + main, "in vec3 inTint;" + main)[0][0] == "warning"
    written = "layout(location = 0) out vec3 x;" + main, "layout(location = 0) in vec3 y;" + main
    assert linked(workspace, *written) == []


def test_pipelines_catch_bindings_that_do_not_agree(workspace):
    vertex = "uniform Camera { vec4 eye; };\nvoid main() { gl_Position = eye; }"
    assert linked(workspace, vertex, "uniform Camera { vec4 eye; } c;\nvoid main() { colour = c.eye; }") == []
    assert linked(workspace, vertex, "uniform Look { vec4 tint; };\nvoid main() { colour = tint; }") == [
        ("error", "pipeline p: (set 0, binding 0) is `Look` here, but `Camera` in a.vert")
    ]
    apart = "layout(binding = 4) uniform Camera { vec4 eye; };\nvoid main() { colour = eye; }"
    assert [level for level, _ in linked(workspace, vertex, apart)] == ["warning"]
