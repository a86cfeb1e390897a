import pytest

from shader_assets.layout.model import Builtin, Mode
from tests.layout.shaders import compute_module, glsl, layout_of


def places(variables):
    return [(v.name, v.location, v.component, v.type) for v in variables]


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize(
    ("qualifiers", "size", "ids"),
    [
        ("local_size_x=8, local_size_y=4", (8, 4, 1), None),
        ("local_size_x=64, local_size_x_id=5, local_size_y=2, local_size_z_id=3", (64, 2, 1), (5, None, 3)),
    ],
)
def test_workgroup_size_however_it_is_declared(target, qualifiers, size, ids):
    (entry,) = glsl(f"layout({qualifiers}) in;", target=target).entry_points
    assert (entry.workgroup_size, entry.workgroup_size_ids) == (size, ids)
    assert entry.spec_ids == ((3, 5) if ids else ())


def test_the_workgroup_size_constant_overrides_the_mode():
    spirv = compute_module(
        """%three = OpTypeVector %uint 3
        %n = OpSpecConstant %uint 4
        %square = OpSpecConstantOp %uint IMul %n %n
        %size = OpSpecConstantComposite %three %square %n %n""",
        "OpDecorate %size BuiltIn WorkgroupSize OpDecorate %n SpecId 1",
    )
    (entry,) = layout_of(spirv).entry_points
    assert (entry.workgroup_size, entry.workgroup_size_ids, entry.spec_ids) == (
        (16, 4, 4),
        (None, 1, 1),
        (1,),
    )


def test_blocks_and_structs_are_flattened_by_location():
    text = """
        struct Pair { dvec3 wide; float narrow; };
        layout(location=0, component=2) out vec2 high;
        layout(location=0) out float low;
        layout(location=1) out Block { mat3 frame; vec2 uv[2]; layout(location=20) int far; int next; } block;
        layout(location=8) out Pair pairs[2];
        layout(location=14) out Nameless { vec3 bare; };
    """
    assert places(glsl(text, "vert").entry_points[0].outputs) == [
        ("low", 0, 0, "float32"),
        ("high", 0, 2, "float32x2"),
        ("block.frame", 1, 0, "float32x3x3"),
        ("block.uv", 4, 0, "float32x2[2]"),
        ("pairs[0].wide", 8, 0, "float64x3"),
        ("pairs[0].narrow", 10, 0, "float32"),
        ("pairs[1].wide", 11, 0, "float64x3"),
        ("pairs[1].narrow", 13, 0, "float32"),
        ("bare", 14, 0, "float32x3"),
        ("block.far", 20, 0, "int32"),
        ("block.next", 21, 0, "int32"),
    ]


def test_per_vertex_arrays_take_no_locations():
    text = """
        layout(vertices=3) out;
        layout(location=0) out Corner { vec2 uv; vec3 normal; } corners[];
        layout(location=2) patch out float levels[2];
        layout(location=4) patch out Whole { float area; } whole;
        void main() { gl_out[gl_InvocationID].gl_Position = vec4(0); }
    """
    (entry,) = glsl(text, "tesc").entry_points
    assert [(v.name, v.location, v.type, v.arrayed, v.patch) for v in entry.outputs] == [
        ("corners.uv", 0, "float32x2[3]", True, False),
        ("corners.normal", 1, "float32x3[3]", True, False),
        ("levels", 2, "float32[2]", False, True),
        ("whole.area", 4, "float32", False, True),
    ]
    assert {Builtin("output", "Position", "float32x4[3]"), Builtin("input", "InvocationId", "int32")} <= {
        *entry.builtins
    }
    assert entry.modes == (Mode("OutputVertices", (3,)),)


def test_fragment_qualifiers_and_modes():
    text = """
        layout(early_fragment_tests) in;
        layout(location=0) noperspective centroid in vec2 uv;
        layout(location=0, index=1) out vec4 second;
        layout(location=0) out vec4 first;
    """
    (entry,) = glsl(text, "frag").entry_points
    assert entry.inputs[0].interpolation == ("noperspective", "centroid")
    assert [(v.name, v.index) for v in entry.outputs] == [("first", 0), ("second", 1)]
    assert [mode.name for mode in entry.modes] == ["EarlyFragmentTests", "OriginUpperLeft"]
    assert entry.workgroup_size is None
