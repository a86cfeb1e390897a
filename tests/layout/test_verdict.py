"""Edits to whole projects, judged as `diff` judges two output folders."""

import json
import shutil

import pytest

from shader_assets.layout.files import read_folder
from shader_assets.layout.verdict import judge, overall_verdict
from tests.support.projects import compute, fragment

POINTERS = "\n".join(
    f"#extension GL_EXT_{name} : require"
    for name in ("buffer_reference2", "scalar_block_layout", "shader_explicit_arithmetic_types_int64")
)
ITEM = "struct Item { float mass; float charge; };\n"
ADDRESS = """layout(buffer_reference, scalar) buffer Items { Item at[]; };
layout(push_constant) uniform Push { uint64_t address; };
layout(binding = 0) buffer Out { float total; };"""
IN_HLSL = """struct Push { uint64_t address; };
[[vk::push_constant]] ConstantBuffer<Push> push;
[[vk::binding(0)]] RWStructuredBuffer<float> total;
[shader("compute")] [numthreads(1, 1, 1)] void main() { total[0] = READ.charge; }"""
CAST = {
    "a.comp": compute(1, f"{POINTERS}\n{ITEM}{ADDRESS}", "total = Items(address).at[1].charge;"),
    "a.slang": ITEM + IN_HLSL.replace("READ", "((Item*)push.address)[1]"),
    "a.hlsl": ITEM + IN_HLSL.replace("READ", "vk::BufferPointer<Item>(push.address).Get()"),
}
SCENE = "layout(binding = 0) uniform Scene { vec4 sun; } scene;"
PIPELINE = "scalar_layout = true\n[sets.s]\npipelines.lit = ['a.vert', 'a.frag']\n"


def vertex(head=SCENE, value="scene.sun"):
    return f"#version 450\n{head}\nvoid main() {{ gl_Position = {value}; }}\n"


def verdict(workspace, before, after, between=lambda old: None):
    workspace.configure("scalar_layout = true").write(before).build_well()
    old = shutil.copytree(workspace.out, workspace.top / "old")
    between(old)
    workspace.write(after).build()
    found = overall_verdict(judge(read_folder(old), read_folder(workspace.out)))
    return found.change, "\n".join(found.details)


def edited(workspace, name, text, old, new):
    assert old in text
    return verdict(workspace, {name: text}, {name: text.replace(old, new)})


@pytest.mark.parametrize("name", CAST)
def test_a_struct_behind_a_cast_address(workspace, name):
    change, details = edited(workspace, name, CAST[name], "float mass;", "float extra; float mass;")
    assert change == "breaking" and "charge moved from 4 to 8" in details


@pytest.mark.parametrize("name", CAST)
def test_reading_another_member_behind_it_is_code(workspace, name):
    assert edited(workspace, name, CAST[name], ".charge", ".mass")[0] == "code"


def test_the_first_cast_to_a_struct_is_breaking_and_the_last_ones_end_is_not(workspace):
    other = "layout(buffer_reference) buffer Count { int n; };\nvoid main"
    without = CAST["a.comp"].replace("void main", other)
    with_it = without.replace(".charge", ".charge + Count(address).n")
    change, details = verdict(workspace, {"a.comp": without}, {"a.comp": with_it})
    assert change == "breaking" and "an address is now cast to Count" in details
    assert (
        overall_verdict(judge(read_folder(workspace.out), read_folder(workspace.top / "old"))).change
        == "compatible"
    )


@pytest.mark.parametrize("step", ["bodies[gl_GlobalInvocationID.x]", "bodies[3]", "(bodies + 1)"])
def test_the_step_of_a_pointer(workspace, step):
    head = f"""{POINTERS}
        layout(buffer_reference, buffer_reference_align = 16) buffer Body {{ vec4 at; float age; }};
        layout(push_constant) uniform Push {{ Body bodies; }};"""
    change, details = edited(workspace, "a.comp", compute(1, head, f"{step}.age = 1;"), "= 16", "= 64")
    assert change == "breaking" and "Body changed its pointers' stride from 32 to 64" in details


@pytest.mark.parametrize("name", ["a.slang", "a.hlsl"])
def test_bit_fields_that_swap(workspace, name):
    text = """struct Cell { uint kind : 4; uint index : 28; };
        StructuredBuffer<Cell> cells;
        [shader("fragment")] float4 fs() : SV_Target { return cells[0].kind; }"""
    change, details = edited(workspace, name, text, "kind : 4; uint index : 28", "index : 28; uint kind : 4")
    assert change == "breaking" and "kind moved from bits 0..4 to bits 28..32" in details


def test_an_earlier_releases_manifest_of_the_same_module_is_compatible(workspace):
    def forget(old):
        path = old / "vulkan1.3" / "shaders" / "a.comp.json"
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"referenced": [], "layout_fingerprint": "0"})
        )

    assert verdict(workspace, {"a.comp": CAST["a.comp"]}, {}, forget)[0] == "compatible"


@pytest.mark.parametrize(
    ("head", "colour", "change", "detail"),
    [
        (SCENE, "scene.sun", "code", "main now uses (set 0, binding 0)"),
        ("layout(push_constant) uniform P { vec4 tint; };", "tint", "breaking", "now uses push constants"),
        ("", "gl_PrimitiveID", "breaking", "the host now has to enable geometryShader"),
        (
            "layout(binding = 0) uniform sampler2D map;",
            "texture(map, vec2(0))",
            "breaking",
            "pipeline lit: its layout has uniform buffer for `map` at (set 0, binding 0)",
        ),
        (SCENE.replace("vec4", "ivec4"), "scene.sun", "breaking", "`scene.sun` is int32x4 at offset 0 here"),
    ],
)
def test_a_body_that_starts_to_use_something(workspace, head, colour, change, detail):
    before = {"shaders.toml": PIPELINE, "a.vert": vertex(), "a.frag": fragment("1.0", head)}
    found, details = verdict(workspace, before, {"a.frag": fragment(colour, head)})
    assert found == change and detail in details


def test_tables_with_the_flags_of_only_the_using_stages_are_held_to_them(workspace):
    def narrow(old):
        path = old / "vulkan1.3" / "s_pipelines.json"
        document = json.loads(path.read_text())
        document["pipelines"]["lit"]["sets"][0]["bindings"][0] |= {"stages": ["vertex"], "stage_flags": 1}
        path.write_text(json.dumps(document))

    before = {"shaders.toml": PIPELINE, "a.vert": vertex(), "a.frag": fragment("1.0", SCENE)}
    change, details = verdict(workspace, before, {"a.frag": fragment("scene.sun", SCENE)}, narrow)
    assert (
        change == "breaking"
        and "does not give `scene` at (set 0, binding 0) to the fragment stage" in details
    )


def test_each_variant_is_checked_against_its_own_pipeline(workspace):
    head = "#if FOG\nlayout(binding = 1) uniform Fog { vec4 fog; };\n#else\nconst vec4 fog = vec4(0);\n#endif"
    rule = "[[sets.s.rules]]\nmatch = 'a.frag'\nvariants = { FOG = [0, 1] }"
    before = {"shaders.toml": PIPELINE + rule, "a.vert": vertex(), "a.frag": fragment("1.0", head)}
    assert verdict(workspace, before, {"a.frag": fragment("fog", head)})[0] == "code"


def test_a_removed_pipeline_is_breaking(workspace):
    before = {"shaders.toml": PIPELINE, "a.vert": vertex(), "a.frag": fragment()}
    assert verdict(workspace, before, {"shaders.toml": "[sets.s]"}) == (
        "breaking",
        "pipeline vulkan1.3/s/lit was removed",
    )


def test_using_the_other_type_at_a_shared_binding(workspace):
    text = fragment("scene.sun", SCENE + "layout(binding = 0) buffer Other { vec4 moon; };")
    change, details = edited(workspace, "a.frag", text, "(scene.sun)", "(moon)")
    assert change == "breaking" and "the host may have another type at (set 0, binding 0)" in details


def test_a_geometry_stages_input_primitive(workspace):
    text = "#version 450\nlayout(points) in;\nlayout(points, max_vertices = 1) out;\nvoid main() {}\n"
    assert edited(workspace, "a.geom", text, "(points) in", "(lines) in")[0] == "breaking"


BLOCKS = "uniform Day { vec4 c; } day; uniform Night { mat4 m; vec4 c; } night;"
MAPS = "uniform sampler2D day, night;"
DAY, NIGHT = "texture(day, vec2(0))", "texture(night, vec2(0))"


def verdicts(workspace, settings, pairs):
    """Builds many edits at once, and returns the verdict on each module. `pairs` has old and new sources."""
    workspace.configure(settings).write({name: old for name, (old, _) in pairs.items()}).build_well()
    old = read_folder(workspace.out)
    workspace.write({name: new for name, (_, new) in pairs.items()}).build()
    found = judge(old, read_folder(workspace.out))
    return {path.split("/")[-1]: (diff.change, "\n".join(diff.details)) for path, diff in found.items()}


def test_under_auto_bind_another_resource_at_a_binding_is_breaking(workspace):
    one, views = "uniform sampler2D day;", "layout(binding = 0) uniform sampler2D day, night;"
    pairs = {
        "blocks.frag": (fragment("day.c", BLOCKS), fragment("night.c", BLOCKS)),
        "maps.frag": (fragment(DAY, MAPS), fragment(NIGHT, MAPS)),
        "first.frag": (fragment("1.0", MAPS), fragment(NIGHT, MAPS)),
        "added.frag": (fragment(DAY, one), fragment(NIGHT, MAPS)),
        "alone.frag": (fragment("1.0", one), fragment(DAY, one)),
        "last.frag": (fragment(DAY, MAPS), fragment("1.0", MAPS)),
        "spare.frag": (fragment(DAY, one), fragment(DAY, MAPS)),
        "views.frag": (fragment(DAY, views), fragment(NIGHT, views)),
    }
    found = verdicts(workspace, "auto_bind = true\nemit = ['cpp-layout']", pairs)
    assert {name[:-5]: change for name, (change, _) in found.items()} == {
        **dict.fromkeys(["blocks", "maps", "first", "added"], "breaking"),
        **dict.fromkeys(["alone", "last", "views"], "code"),
        "spare": "compatible",
    }
    assert "night is now used at (set 0, binding 0), where the host may have day" in found["maps.frag"][1]
    header = (workspace.out / "vulkan1.3/shaders_layout.h").read_text()
    of_maps = header.partition("namespace maps_frag {")[2].partition("\n}\n")[0]
    assert '{"night", 0, 0' in of_maps and '{"day"' not in of_maps


def test_under_auto_bind_a_binding_that_passes_to_another_stage_is_breaking(workspace):
    pairs = {
        "a.vert": (vertex("uniform sampler2D day;", DAY), vertex("uniform sampler2D day;", "vec4(0)")),
        "a.frag": (fragment("1.0", "uniform sampler2D night;"), fragment(NIGHT, "uniform sampler2D night;")),
    }
    change, details = verdicts(workspace, f"auto_bind = true\n{PIPELINE}", pairs)["a.frag"]
    assert change == "breaking" and "lit: its layout has `day` for `night` at (set 0, binding 0)" in details


def test_a_module_is_linked_with_every_variant_of_another_stage(workspace):
    # Only the variants of the old build that differ in their tables have pipelines of their own.
    block = "layout(binding = 0) uniform Scene { vec4 sun; } scene;"
    other = "layout(binding = 0) uniform Scene { ivec4 sun; } scene;"
    pairs = {
        "a.vert": (
            vertex(block, "vec4(A, B, 0, 0)"),
            vertex(block, "\n#if !A\nscene.sun +\n#endif\nvec4(B)"),
        ),
        "a.frag": (fragment("1.0", other), fragment("scene.sun", other)),
    }
    rule = "[[sets.s.rules]]\nmatch = 'a.vert'\nvariants = { A = [0, 1], B = [0, 1] }"
    change, details = verdicts(workspace, PIPELINE + rule, pairs)["a.frag"]
    assert change == "breaking" and details.count("pipeline lit: a.frag: ") == 1


def test_a_declaration_that_moves_a_slot_of_a_translation_is_breaking(workspace):
    late = "layout(binding = 1) uniform sampler2D day;"
    before, after = (f"layout(binding = {n}) uniform sampler2D night;" for n in (0, 2))
    pairs = {
        "before.frag": (fragment(DAY, late), fragment(DAY, before + late)),
        "after.frag": (fragment(DAY, late), fragment(DAY, late + after)),
    }
    found = verdicts(workspace, "emit = ['msl']", pairs)
    assert found["after.frag"][0] == "compatible" and found["before.frag"][0] == "breaking"
    assert "day in MSL moved from texture 0 to texture 1" in found["before.frag"][1]
