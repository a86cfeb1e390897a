import json

from tests.support.projects import compute, fragment

FOGGY = """#version 450
layout(location = 0) out vec4 colour;
void main() {
    colour = vec4(LIGHTS);
#if FOG
    colour *= 0.5;
#endif
    colour.a = 1.0;
}
"""
AXES = "variants = { LIGHTS = [1, 4], FOG = [0, 1], IDLE = [false, true] }"


def modules(workspace, target="vulkan1.3"):
    return sorted(path.name for path in (workspace.out / target / "shaders").glob("*.spv"))


def test_axes_multiply_and_exclusions_subtract(workspace):
    workspace.write({"a.frag": FOGGY})
    workspace.configure(
        f"{AXES}\nexclude_variants = [{{ IDLE = true }}, {{ FOG = 0, LIGHTS = [4] }}]"
    ).build_well()
    names = ["FOG-0.IDLE-0.LIGHTS-1", "FOG-1.IDLE-0.LIGHTS-1", "FOG-1.IDLE-0.LIGHTS-4"]
    assert modules(workspace) == [f"a.frag.{name}.spv" for name in names]
    assert workspace.manifest(f"a.frag.{names[2]}")["variant"] == {"FOG": "1", "IDLE": "0", "LIGHTS": "4"}


def test_equal_variants_are_compiled_edited_and_embedded_once(workspace):
    result = workspace.write({"a.frag": FOGGY}).configure(AXES).build_well()
    assert (len(modules(workspace)), len(result.compiled)) == (8, 4)
    assert [job for outcome in result.outcomes for job in outcome.ran].count("EditModule") == 4
    assert workspace.outputs()["vulkan1.3/shaders_spirv.cpp"].count(b"0x07230203") == 4


def test_an_edit_inside_a_condition_recompiles_only_the_variants_that_see_it(workspace):
    workspace.write({"a.frag": FOGGY}).configure(AXES).build_well()
    result = workspace.write({"a.frag": FOGGY.replace("0.5;", "0.5;\n    colour += 0.1;")}).build_well()
    assert len(result.compiled) == 2
    assert all("FOG-1" in path for path in result.written if "a.frag" in path)


def test_a_failure_names_its_variants_and_its_true_line(workspace):
    workspace.write({"a.frag": FOGGY.replace("0.5", "nope")}).configure(AXES)
    assert workspace.errors() == ["a.frag:6: error: 'nope' : undeclared identifier [FOG-1]"]
    assert workspace.outputs() == {}


def test_a_warning_follows_its_line_although_the_code_is_equal(workspace):
    source = compute(
        1, "#extension GL_EXT_scalar_block_layout : warn\nlayout(binding = 0, scalar) buffer B { int v; };"
    )
    workspace.configure("variants = { V = [0] }")
    assert {d.line for d in workspace.write({"a.comp": source}).build_well().diagnostics} == {3}
    moved = workspace.write({"a.comp": source.replace("\n", "\n\n\n", 1)}).build_well()
    assert ({d.line for d in moved.diagnostics}, moved.written) == ({5}, [])


def test_named_variants_have_their_own_defines_targets_and_optimisation(workspace):
    workspace.write({"a.comp": compute("N", body="float unused = 1.0;")}).configure("""
        defines = { N = 1 }
        variants = [
            { name = "plain" },
            { name = "small", optimize = "size" },
            { name = "wide", defines = { N = 64 }, target = "vulkan1.1" },
        ]
    """).build_well()
    assert modules(workspace) == ["a.comp.plain.spv", "a.comp.small.spv"]
    assert len(workspace.module("a.comp.small")) < len(workspace.module("a.comp.plain"))
    assert modules(workspace, "vulkan1.1") == ["a.comp.wide.spv"]
    assert workspace.workgroup("a.comp.wide", "vulkan1.1") == 64


def test_pipelines_pair_variants_by_the_axes_that_change_layouts(workspace):
    varying = "#if FOG\nlayout(location = 0) {} float depth;\n#endif"
    vertex = f"#version 450\n{varying.format('out')}\nvoid main() {{}}\n"
    workspace.write({"a.vert": vertex, "a.frag": fragment("LIGHTS", varying.format("in"))})
    workspace.configure(f"{AXES}\n[sets.s]\npipelines = {{ lit = ['a.vert', 'a.frag'] }}").build_well()
    linked = json.loads(workspace.outputs()["vulkan1.3/s_pipelines.json"])
    assert list(linked["pipelines"]) == ["lit.FOG-0", "lit.FOG-1"]

    workspace.write({"a.vert": vertex.replace("float", "vec2").replace("if FOG", "if FOG && LIGHTS == 4")})
    errors = workspace.errors()
    assert [error.split(": ")[2] for error in errors] == [
        "pipeline lit.FOG-1.LIGHTS-1",
        "pipeline lit.FOG-1.LIGHTS-4",
    ]


def test_a_pipeline_that_fails_in_many_variants_has_one_error(workspace):
    own = "layout(binding = LIGHTS) uniform sampler2D map;\n"
    own += "#if FOG\nlayout(location = 0) in float depth;\n#endif"
    workspace.write({"a.vert": "#version 450\nvoid main() {}\n"})
    workspace.write(
        {"a.frag": fragment("1", own).replace("main() {", "main() {\n#if FOG\ndepth + 1;\n#endif\n")}
    )
    (error,) = workspace.configure(f"{AXES}\n[sets.s]\npipelines = {{ lit = ['a.vert', 'a.frag'] }}").errors()
    assert "error: pipeline lit.FOG-1: " in error
