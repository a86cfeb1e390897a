import pytest
from msgspec.structs import replace

from shader_assets.layout.diff import Diff, compare, compare_layouts, worst
from shader_assets.layout.files import reflect_bytes
from shader_assets.layout.model import Export
from tests.layout.shaders import glsl, spirv_of

SOURCE = """
    layout(constant_id=7) const int TAPS = 5;
    struct Light { vec4 tint; };
    layout(binding=0) uniform Scene { mat4 view; float fog; /*scene*/ } scene;
    layout(binding=1) readonly buffer Lights { Light all[]; } lights;
    layout(binding=2) uniform sampler2D maps[2];
    layout(push_constant) uniform Push { float fade; /*push*/ } push;
    layout(location=0) in vec2 uv;
    layout(location=0) out vec4 colour;
    /*more*/
    void main() { colour = vec4(scene.fog + push.fade + 1.0); }
"""


def manifest_of(text):
    return reflect_bytes(spirv_of(text, "frag"))[1]


def edited(*edits):
    text = SOURCE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return compare(manifest_of(SOURCE), manifest_of(text))


EXTRA = ("/*more*/", "layout(binding=3) uniform Extra { float extra; };")
GROWN = ("/*scene*/", "float haze;")


@pytest.mark.parametrize(
    ("edits", "change", "detail"),
    [
        ([("1.0", "2.0")], "code", "the code changed"),
        ([("1.0", "lights.all[0].tint.x")], "code", "main now uses (set 0, binding 1)"),
        ([("1.0", "dFdxFine(uv.x)")], "code", "the module now needs DerivativeControl"),
        ([EXTRA], "compatible", "Extra was added at (set 0, binding 3), and is not used"),
        ([GROWN], "compatible", "scene.haze was added at 68, and is not used"),
        ([("TAPS = 5", "TAPS = 6")], "compatible", "constant TAPS changed default from 5 to 6"),
        (
            [("/*more*/", "layout(constant_id=8) const bool B = true;")],
            "compatible",
            "constant B was added with id 8",
        ),
        ([("/*more*/", "layout(location=1) out vec4 o;")], "compatible", "output o was added at location 1"),
        ([("in vec2", "flat in vec2")], "compatible", "input uv changed interpolation from none to (flat)"),
        (
            [EXTRA, ("1.0", "extra")],
            "breaking",
            "Extra was added at (set 0, binding 3), and the host has to bind it",
        ),
        (
            [GROWN, ("1.0", "scene.haze")],
            "breaking",
            "scene.haze was added at 68, and the host has to provide it",
        ),
        ([("float fog;", "vec4 sun; float fog;")], "breaking", "scene.fog moved from 64 to 80"),
        ([("fog", "mist")], "breaking", "scene.fog was renamed to mist"),
        ([("maps", "sheets")], "breaking", "maps was renamed to sheets"),
        ([("Scene", "World")], "breaking", "scene changed type_name from Scene to World"),
        ([("float fog", "int fog")], "breaking", "scene.fog changed type from float32 to int32"),
        (
            [("mat4", "layout(row_major) mat4")],
            "breaking",
            "scene.view changed matrix_layout from column-major to row-major",
        ),
        (
            [("vec4 tint;", "vec4 tint; float r;")],
            "breaking",
            "lights.all changed array_stride from 16 to 32",
        ),
        (
            [("binding=2", "binding=4")],
            "breaking",
            "maps moved from (set 0, binding 2) to (set 0, binding 4)",
        ),
        ([("maps[2]", "maps[3]")], "breaking", "maps changed count from 2 to 3"),
        ([("sampler2D", "sampler3D")], "breaking", "maps changed image from 2D float32 to 3D float32"),
        ([("readonly", "")], "breaking", "lights changed access from read_only to read_write"),
        ([("/*push*/", "float b;")], "breaking", "push changed range from bytes 0..4 to bytes 0..8"),
        ([("id=7", "id=8")], "breaking", "constant TAPS changed id from 7 to 8"),
        ([("layout(location=0) in vec2 uv;", "")], "breaking", "input uv was removed"),
        ([("/*more*/", "layout(location=1) in vec2 b;")], "breaking", "input b was added at location 1"),
    ],
)
def test_an_edit_is_judged_and_put_in_words(edits, change, detail):
    found = edited(*edits)
    assert (found.change, found.details[0]) == (change, detail)


def test_a_comment_changes_nothing():
    assert edited(("/*more*/", "/* other */")) == Diff("none", ())


def test_a_workgroup_size_and_a_referenced_block_are_part_of_the_layout():
    text = """
        layout(local_size_x=8) in;
        layout(buffer_reference) buffer Node { int a; int b; };
        layout(push_constant) uniform P { Node root; };
    """
    other = text.replace("=8", "=16").replace("int a; int b;", "int b; int a;")
    found = compare_layouts(*(glsl(t, extensions="EXT_buffer_reference") for t in (text, other)))
    assert found == Diff(
        "breaking",
        (
            "main changed workgroup size from (8, 1, 1) to (16, 1, 1)",
            "Node.a moved from 0 to 4",
            "Node.b moved from 4 to 0",
        ),
    )


def test_exports_may_move_or_be_added_but_not_removed():
    base = replace(glsl(""), exports=(Export("ramp", 40),))
    assert compare_layouts(base, replace(base, exports=(Export("ramp", 44),))).change == "code"
    assert (
        compare_layouts(base, replace(base, exports=(*base.exports, Export("ramp", 60)))).change
        == "compatible"
    )
    assert compare_layouts(base, replace(base, exports=())) == Diff("breaking", ("export ramp was removed",))


def test_a_changed_fingerprint_is_never_only_code():
    old = manifest_of(SOURCE)
    assert compare(old, replace(old, layout_fingerprint="0" * 64)).change == "breaking"
    scene = old.descriptors[0]
    reordered = replace(
        old.layout, descriptors=(replace(scene, members=scene.members[::-1]), *old.descriptors[1:])
    )
    assert compare_layouts(old.layout, reordered) == Diff("breaking", ("the declared layout changed",))


def test_the_worst_of_several_comes_first():
    assert worst([Diff("code", ("a",)), Diff("breaking", ("b",)), Diff()]) == Diff("breaking", ("b", "a"))
    assert worst([]) == Diff()
