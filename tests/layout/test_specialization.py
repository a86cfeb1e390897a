import msgspec
import pytest

from shader_assets.layout.model import Layout
from tests.layout.shaders import case, compute_module, glsl, layout_of, named


def test_lengths_that_specialization_can_change():
    layout = case("spec-constant-array/taps.comp")
    assert [(c.id, c.name, c.type, c.size, c.default) for c in layout.spec_constants] == [
        (7, "TAPS", "int32", 4, 5),
        (9, "MIRROR", "bool", 4, True),
    ]
    layers, kernel = layout.descriptors
    weights = kernel.members[1]
    assert (layers.count, layers.spec_ids, kernel.size) == (5, (7,), 48)
    assert (weights.offset, weights.array_stride, weights.type, weights.spec_ids) == (
        4,
        4,
        "float32[11]",
        (7,),
    )


@pytest.mark.parametrize(
    ("expression", "length", "ids"),
    [
        ("A / 2 + 10", 7, (0,)),
        ("(A >> 1) + 10", 6, (0,)),
        ("uint(A) >> 28", 15, (0,)),
        ("(B << 2 | 1u) ^ 2u", 15, (1,)),
        ("~A & 7", 6, (0,)),
        ("-A", 7, (0,)),
        ("B % 2u + B / 2u", 2, (1,)),
        ("B - 4u > 5u ? 8 : 9", 8, (1,)),
        ("A < 0 && !C ? 2 : 3", 3, (0, 2)),
        ("ivec3(A, B, 4).zy.y", 3, (0, 1)),
        ("(ivec2(A, 1) * ivec2(A, 2)).x", 49, (0,)),
    ],
)
def test_lengths_that_are_expressions(expression, length, ids):
    layout = glsl(f"""
        layout(constant_id=0) const int A = -7;
        layout(constant_id=1) const uint B = 3;
        layout(constant_id=2) const bool C = true;
        layout(binding=0) uniform sampler many[{expression}];
    """)
    assert (layout.descriptors[0].count, layout.descriptors[0].spec_ids) == (length, ids)


def test_defaults_of_every_width_survive_json_and_msgpack():
    layout = glsl(
        """
        layout(constant_id=6) const float ENDLESS = -1.0 / 0.0;
        layout(constant_id=0) const int8_t TINY = int8_t(-3);
        layout(constant_id=1) const float16_t HALF = 1.5hf;
        layout(constant_id=2) const float TENTH = 0.1;
        layout(constant_id=3) const double WIDE = 0.1lf;
        layout(constant_id=4) const uint64_t HUGE = 0xFFFFFFFFFFFFFFFFul;
        layout(constant_id=5) const int64_t LOW = -5000000000l;
        layout(constant_id=7) const float NOTHING = 0.0 / 0.0;
        const vec2 PAIR = vec2(TENTH, 2.0);
        void main() { vec2 copy = PAIR; }
        """,
        extensions="EXT_shader_explicit_arithmetic_types",
    )
    assert [(c.id, c.type, c.size, c.default) for c in layout.spec_constants] == [
        (0, "int8", 1, -3),
        (1, "float16", 2, 1.5),
        (2, "float32", 4, 0.1),
        (3, "float64", 8, 0.1),
        (4, "uint64", 8, 2**64 - 1),
        (5, "int64", 8, -5_000_000_000),
        (6, "float32", 4, "-inf"),
        (7, "float32", 4, "nan"),
        (None, "float32x2", 8, (0.1, 2.0)),
    ]
    assert named(layout.spec_constants)["PAIR"].spec_ids == (2,)
    for codec in (msgspec.json, msgspec.msgpack):
        assert codec.decode(codec.encode(layout), type=Layout) == layout


def test_an_id_that_is_declared_twice_is_listed_once_by_its_name():
    layout = glsl("layout(local_size_x_id=0) in; layout(constant_id=0) const uint WIDTH = 32;")
    assert [(c.name, c.default) for c in layout.spec_constants if c.id == 0] == [("WIDTH", 32)]


def test_a_long_chain_of_expressions_and_an_undefined_one_that_nothing_needs():
    chain = "\n".join(f"%n{i + 1} = OpSpecConstantOp %int IAdd %n{i} %one" for i in range(3000))
    spirv = compute_module(
        f"""%one = OpConstant %int 1
        %n0 = OpSpecConstant %int 0
        %undefined = OpSpecConstantOp %int SDiv %one %n0
        {chain}
        %sampler = OpTypeSampler
        %array = OpTypeArray %sampler %n3000
        %pointer = OpTypePointer UniformConstant %array
        %many = OpVariable %pointer UniformConstant""",
        "OpDecorate %many Binding 0 OpDecorate %n0 SpecId 4",
    )
    layout = layout_of(spirv)
    assert (layout.descriptors[0].count, layout.spec_constants[0].name) == (3000, "constant4")
