import struct

import pytest

from tests.edits.support import edit, refusal, run, shader
from tests.support.tools import disassemble

TEXT = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 9) in;
layout(constant_id = 0) const int TAPS = 3;
layout(constant_id = 1) const float GAIN = 1.5;
layout(constant_id = 2) const bool FLIP = false;
layout(constant_id = 3) const double FINE = 0.25;
layout(constant_id = 4) const int16_t SMALL = 1s;
layout(constant_id = 5) const uint64_t BIG = 1ul;
layout(constant_id = 6) const float16_t HALF = 1.0hf;
const int TWICE = TAPS * 2;
layout(binding = 0) buffer B { float n[]; };
void main() {
    float taps[TWICE];
    n[0] = taps.length(); n[1] = GAIN; n[2] = FLIP ? 1 : 0; n[3] = float(FINE);
    n[4] = SMALL; n[5] = float(BIG >> 32); n[6] = HALF; n[8 + gl_LocalInvocationID.x] = gl_WorkGroupSize.x;
}
"""
ZEROS = [0.0] * 12
VALUES = {
    "TAPS": 5,
    "GAIN": -2,
    "FLIP": True,
    "FINE": 0.125,
    "SMALL": -7,
    "BIG": 3 << 32,
    "HALF": 0.5,
    "9": 2,
}
EXPECTED = [10, -2, 1, 0.125, -7, 3, 0.5, 0, 2, 2, 0, 0]


@pytest.mark.parametrize("target", ["vulkan1.1", "vulkan1.3"])
@pytest.mark.parametrize("freeze", [False, True])
def test_a_set_value_acts_as_if_the_host_had_given_it(target, freeze):
    before = shader(TEXT, target=target)
    after = edit(before, {"pass": "set-constants", "values": VALUES, "freeze": freeze}, env=target)
    formats = zip([0, 1, 2, 3, 4, 5, 6, 9], "ifIdhQeI", VALUES.values(), strict=True)
    given = {spec_id: struct.pack(f"<{code}", value) for spec_id, code, value in formats}
    assert run(after, ZEROS) == run(before, ZEROS, specialization=given) == EXPECTED
    assert ("SpecId" in disassemble(after)) != freeze


def test_only_the_named_constants_freeze():
    after = edit(shader(TEXT), "set-constants:freeze=TAPS")
    given = {0: struct.pack("<i", 9), 1: struct.pack("<f", 4)}
    assert run(after, ZEROS, specialization=given)[:2] == [6, 4]
    assert "OpSpecConstantOp %int IMul" not in disassemble(after)


def test_freeze_alone_freezes_every_constant_at_its_default():
    after = edit(shader(TEXT), "set-constants:freeze=true")
    assert "SpecId" not in disassemble(after)
    assert run(after, ZEROS) == run(shader(TEXT), ZEROS)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ("TAPS=1.5", "`TAPS` is a whole number from -2147483648 to 2147483647, not 1.5"),
        ("SMALL=32768", "`SMALL` is a whole number from -32768 to 32767, not 32768"),
        ("BIG=-1", "`BIG` is a whole number from 0 to"),
        ("FLIP=2", "`FLIP` is true or false, not 2"),
        ("GAIN=true", "`GAIN` cannot be set to true"),
        ("HALF=1e9", "`HALF` is a 16-bit float, which cannot hold"),
        ("TWICE=4", "the module has no specialization constant `TWICE`; it has"),
        ("TAPS=4:values.0=5", "`0` and `TAPS` are the same constant"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(values, reason):
    assert reason in refusal(shader(TEXT), f"set-constants:values.{values}")
