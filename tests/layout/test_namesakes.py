"""Under `auto_bind`, stages that share a file name are checked although no pipeline lists them."""

VERTEX = """#version 450
    out vec2 uv; out vec3 normal; layout(binding = 4) uniform View { vec4 at; };
    void main() { uv = vec2(0); normal = vec3(0); gl_Position = at; }"""
FRAGMENT = """#version 450
    in vec2 uv; in vec3 normal; out vec4 colour; uniform sampler2D map;
    void main() { colour = texture(map, uv) + normal.x; }"""
SWAPPED = FRAGMENT.replace("in vec2 uv; in vec3 normal;", "in vec3 normal; in vec2 uv;")


def test_stages_that_agree_build(workspace):
    workspace.write({"lit.vert": VERTEX, "lit.frag": FRAGMENT, "other.frag": SWAPPED, "fx/lit.frag": SWAPPED})
    assert workspace.configure("auto_bind = true").build_well().diagnostics == []


def test_two_resources_at_one_binding(workspace):
    workspace.write({"lit.vert": VERTEX.replace("layout(binding = 4)", ""), "lit.frag.glsl": FRAGMENT})
    [error] = workspace.configure("auto_bind = true").errors()
    assert "pipeline lit: (set 0, binding 0) is `map` here, but `View` in lit.vert" in error


def test_inputs_in_another_order_in_one_variant(workspace):
    fragment = FRAGMENT.replace("in vec2 uv;", "\n#if FOG\nin float fog;\n#endif\nin vec2 uv;")
    workspace.write({"lit.vert": VERTEX, "lit.frag": fragment})
    errors = workspace.configure("auto_bind = true\nvariants.FOG = [0, 1]").errors()
    assert len(errors) == 2 and all("pipeline lit.FOG-1: " in error for error in errors)
    assert "input `uv` reads output `normal` of lit.vert, whose `uv` is at location 0" in errors[0]
    assert "input `normal` reads no output of lit.vert, whose `normal` is at location 1" in errors[1]


def test_listing_the_real_partners_ends_the_check(workspace):
    other = VERTEX.replace("out vec2 uv; out vec3 normal;", "out vec3 normal; out vec2 uv;")
    workspace.write({"lit.vert": VERTEX, "lit.frag": SWAPPED, "other.vert": other})
    assert "list each with its real partners" in workspace.configure("auto_bind = true").errors()[0]
    pipelines = "pipelines = { depth = ['lit.vert'], lit = ['other.vert', 'lit.frag'] }"
    workspace.configure(f"auto_bind = true\n[sets.shaders]\n{pipelines}").build_well()


def test_two_shaders_of_one_stage_are_no_pipeline(workspace):
    other = FRAGMENT.replace("map", "mask")
    workspace.write({"shadow.opaque.glsl": FRAGMENT, "shadow.masked.glsl": other})
    assert workspace.configure("auto_bind = true\nstage = 'fragment'").build_well().diagnostics == []
