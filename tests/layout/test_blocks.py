import pytest

from shader_assets.layout.model import Range
from shader_assets.spirv.type_names import TypeName, parse_type
from shader_assets.toolchain import spirv_tools
from tests.layout.shaders import case, glsl, layout_of, named, offsets
from tests.support.tools import CASES, compile_file


def test_std140_padding():
    (scene,) = case("std140-padding/scene.frag").descriptors
    assert [(m.name, m.offset, m.size, m.type, m.array_stride) for m in scene.members] == [
        ("sun", 0, 12, "float32x3", None),
        ("haze", 12, 4, "float32", None),
        ("sky", 16, 12, "float32x3", None),
        ("spin", 32, 48, "float32x3x3", None),
        ("steps", 80, 48, "float32[3]", 16),
        ("corners", 128, 32, "float32x3[2]", 16),
        ("lit", 160, 4, "uint32", None),
        ("skew", 176, 32, "float32x2x2", None),
        ("jitter", 208, 8, "float32x2", None),
    ]
    assert (scene.size, scene.type_name) == (216, "Scene")
    assert scene.unused_members == ("sky", "corners", "skew", "jitter")


def test_runtime_arrays():
    pool, totals, sheets, ramps = case("runtime-arrays/sim.comp").descriptors
    sparks = pool.members[1]
    assert (pool.size, pool.count, offsets(pool)) == (16, 1, {"live": 0, "sparks": 16})
    assert (sparks.type, sparks.type_name, sparks.array_stride, sparks.size) == ("struct[]", "Spark", 32, 0)
    assert offsets(sparks) == {"at": 0, "age": 12, "drift": 16}
    assert (totals.size, totals.count) == (12, 1)
    assert [(d.set, d.binding, d.count) for d in (sheets, ramps)] == [(1, 0, None), (2, 0, 3)]


def test_buffer_references_that_point_at_each_other():
    layout = case("buffer-reference-cycle/walk.comp")
    (roots,) = layout.push_constants
    assert layout.descriptors == ()
    assert (roots.size, offsets(roots)) == (24, {"count": 0, "first": 8, "second": 16})
    assert [(m.type, m.size, m.type_name) for m in roots.members[1:]] == [("pointer", 8, "Branch")] * 2
    branch, leaf = layout.referenced
    assert offsets(branch) == {"kids": 0, "leaf": 16, "depth": 24}
    assert (branch.members[0].type, branch.members[0].array_stride) == ("pointer[2]", 8)
    assert (leaf.name, offsets(leaf)) == ("Leaf", {"owner": 0, "weight": 8})
    assert leaf.members[0].type_name == "Branch"


@pytest.mark.parametrize(
    ("name", "members", "start"),
    [("offset", {"rgb": 64, "fade": 76, "mode": 80}, 64), ("unordered", {"late": 24, "early": 8}, 8)],
)
def test_a_push_range_runs_from_its_first_byte_to_its_last(name, members, start):
    layout = case(f"push-constant-range/{name}.frag")
    (block,) = layout.push_constants
    assert (offsets(block), block.offset, block.size) == (members, start, 20)
    assert layout.entry_points[0].push_constant_range == Range(start, 20)


def test_names_that_are_keywords_elsewhere_stay_as_written():
    (fields,) = case("names-and-keywords/fields.comp").descriptors
    names = ["type", "self", "self_", "delete", "near", "_pad0", "errno", "match"]
    assert offsets(fields) == dict(zip(names, [0, 4, 8, 12, 16, 20, 24, 32], strict=True))
    assert fields.size == 48


def test_an_unused_binding_is_listed_and_stripping_leaves_distinct_names():
    spirv = compile_file(CASES / "optimised-layout/grade.frag")
    grade, lut = layout_of(spirv).descriptors
    assert (offsets(grade), grade.size) == ({"lift": 0, "gamma": 16, "gain": 32, "spare": 48}, 52)
    assert (grade.used, lut.name, lut.used) == (True, "unused_lut", False)
    stripped = layout_of(spirv_tools.optimize(spirv, ["--strip-debug"], "vulkan1.3")[0])
    assert [d.name for d in stripped.descriptors] == ["set0_binding0", "set0_binding1"]
    assert offsets(stripped.descriptors[0]) == {"member0": 0, "member1": 16, "member2": 32, "member3": 48}
    assert stripped.entry_points[0].outputs[0].name == "output0"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("std140", [(0, 32, 16, ()), (32, 48, 16, ()), (80, 96, None, (48, 16)), (176, 12, None, ())]),
        ("std430", [(0, 32, 16, ()), (32, 24, 8, ()), (56, 24, None, (12, 4)), (80, 12, None, ())]),
        ("scalar", [(0, 24, 12, ()), (24, 24, 8, ()), (48, 24, None, (12, 4)), (72, 12, None, ())]),
    ],
)
def test_matrices_and_arrays_of_arrays_under_each_rule(rule, expected):
    fields = "mat2x3 a; layout(row_major) mat2x3 b; int c[2][3]; vec3 d;"
    text = f"layout(binding=0, {rule}) buffer B {{ {fields} }};"
    members = glsl(text, extensions="EXT_scalar_block_layout").descriptors[0].members
    assert [(m.offset, m.size, m.matrix_stride, m.strides) for m in members] == expected
    assert [(m.type, m.matrix_layout) for m in members[:3]] == [
        ("float32x2x3", "column-major"),
        ("float32x2x3", "row-major"),
        ("int32[2][3]", None),
    ]


def test_narrow_and_wide_types():
    text = "layout(binding=0) buffer B { uint8_t a; int16_t b; f16vec2 c; int64_t d; dvec3 e; };"
    (block,) = glsl(text, extensions="EXT_shader_explicit_arithmetic_types").descriptors
    assert [(m.type, m.offset, m.size) for m in block.members] == [
        ("uint8", 0, 1),
        ("int16", 2, 2),
        ("float16x2", 4, 4),
        ("int64", 8, 8),
        ("float64x3", 32, 24),
    ]


def test_a_shader_record_is_no_descriptor():
    text = "layout(shaderRecordEXT) buffer Material { vec3 tint; uint index; } material;"
    layout = glsl(text, "rchit", "EXT_ray_tracing")
    assert layout.descriptors == ()
    assert offsets(named(layout.shader_records)["material"]) == {"tint": 0, "index": 12}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("float32x4x3[2][]", TypeName("float32", 32, 3, 4, (2, None))),
        ("uint8x2", TypeName("uint8", 8, 2, 1, ())),
        ("boolx3", TypeName("bool", 32, 3, 1, ())),
        ("float8e4m3x4", TypeName("float8e4m3", 8, 4, 1, ())),
        ("pointer[2]", TypeName("pointer", 64, 1, 1, (2,))),
        ("struct", TypeName("struct", 0, 1, 1, ())),
    ],
)
def test_type_strings_come_apart_and_go_back_together(text, parts):
    assert parse_type(text) == parts
    assert str(parts) == text
