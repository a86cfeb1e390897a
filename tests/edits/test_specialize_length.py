import struct

import pytest

from shader_assets.edits.index import Index
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, Module
from tests.edits.support import apply, call, edit, library, refusal, run, sample, seeded, shader
from tests.support.tools import disassemble

SITES = "specialize-length:arrays=w002_weight.0,weight.sites:id=5:name=capacity:default=8"
BUFFER = "layout(binding = 0) buffer B { float n[]; };\n"


def test_the_length_becomes_a_named_constant_with_its_default():
    text = disassemble(edit(sample(), SITES))
    assert "%capacity = OpSpecConstant %uint 8" in text
    assert "OpDecorate %capacity SpecId 5" in text
    assert "OpTypeArray %v4float %capacity" in text


@pytest.mark.parametrize("source", ["dxc", "glsl"])
def test_the_array_is_resized_at_specialization(source):
    if source == "dxc":
        before = sample()
    else:
        before = library(
            "float weight(vec4 sites[9], int i) { return sites[i].w * 2 + 1; }\n"
            "float w002_weight(vec4 s[9], int i) { return weight(s, i); }"
        )
    after = edit(before, SITES, "by-value")
    nine, twenty = ({5: struct.pack("<I", length)} for length in (9, 20))
    assert call(after, "w002_weight", length=9, specialization=nine) == call(before, "w002_weight")
    sites = [float(n) for n in range(80)]
    last = call(after, "w002_weight", numbers=[*sites, 19], times=1, length=20, specialization=twenty)
    assert last == [sites[-1] * 2 + 1]


def test_a_shared_array_grows():
    before = shader(
        BUFFER + "shared float tile[4];\n"
        "void main() { int count = int(n[0]); for (int i = 0; i < count; i++) tile[i] = n[i];"
        " for (int i = 0; i < count; i++) n[i] = tile[count - 1 - i]; }"
    )
    after = edit(before, "specialize-length:arrays=tile:id=0", env="vulkan1.3")
    assert run(after, [4, 1, 2, 3]) == run(before, [4, 1, 2, 3]) == [3, 2, 1, 4]
    numbers = [12, *seeded(11)]
    assert run(after, numbers, specialization={0: struct.pack("<I", 12)}) == numbers[::-1]


def test_a_literal_that_equals_the_length_id_is_no_use_of_it():
    length = next(i for i in Module.parse(sample()).globals if i.op == Op.TypeArray).words[2]
    before = sample(
        *("OpStore %t_b %f2", f"%extra = OpConvertUToF %float %same\nOpStore %t_b %extra\n"
          f"OpSelectionMerge %end None\nOpSwitch %t_i %end {length} %end\n%end = OpLabel"),
        *("%t_ramp = ", f"%same = OpConstant %uint {length}\n%t_ramp = "),
    )  # fmt: skip
    assert Index(Module.parse(before)).definitions[length].words[2] == 9
    after = edit(before, SITES)
    assert call(after, "w002_weight", length=9, specialization={5: struct.pack("<I", 9)}) == call(
        before, "w002_weight"
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("%pf = ", "%other = OpTypeArray %float %u9\n%pf = "), "another array type"),
        (
            ("%t_w = ", "%count = OpConvertUToF %float %u9\n%t_w = "),
            "OpConvertUToF in weight uses the same constant",
        ),
        (
            ("%sites %t_i", "%sites %i8", "%u9 = ", "%i8 = OpConstant %int 8\n%u9 = "),
            "uses element 8, which an array of 8 lacks",
        ),
        (("%u9 = OpConstant", "%u9 = OpSpecConstant"), "is a specialization constant already"),
        (
            ("%f1 = OpConstant", "%f1 = OpSpecConstant", "%float = ", "OpDecorate %f1 SpecId 5\n%float = "),
            "SpecId 5 already belongs to",
        ),
    ],
)
def test_a_length_that_cannot_change_alone_is_refused(change, reason):
    assert reason in refusal(sample(*change), SITES)


@pytest.mark.parametrize(
    ("text", "arrays", "reason"),
    [
        (
            "float f(float x) { return x; }",
            "f.x",
            "f.x is not an array of fixed length: its type is OpTypeFloat",
        ),
        ("float f(float a[2], float b[3]) { return a[0]; }", "f.a,f.b", "f.a, f.b do not share one length"),
        ("float f(float a[2]) { a = float[](1, 2); return a[0]; }", "f.a", "lists its elements one by one"),
        ("float f(float a[2]) { return a[0]; }", "f.1", "the module has no array `f.1`"),
        (
            "layout(binding = 0) buffer B { float a[2]; float b; }; float f() { return b; }",
            "B.a",
            "a member of B follows it at a fixed offset",
        ),
    ],
)
def test_an_array_that_cannot_be_resized_is_refused(text, arrays, reason):
    assert reason in refusal(library(text), f"specialize-length:arrays={arrays}:id=0")


def test_an_unknown_instruction_that_may_use_the_length_is_refused():
    module = Module.parse(sample())
    length = next(i for i in module.globals if i.op == Op.TypeArray).words[2]
    module.functions[-1].instructions.insert(-2, Instruction(0xFFF0, [length]))
    assert "opcode 65520 in weight uses" in refusal(module.to_bytes(), SITES, validate=False)


def test_an_unlisted_array_of_the_same_type_is_reported():
    spirv = library("float f(float a[3], float b[3]) { return a[0] + b[0]; }")
    _, messages = apply(spirv, "specialize-length:arrays=f.a:id=0")
    assert messages == ["warning: specialize-length: f.b has the same type as f.a, and is resized with it"]
