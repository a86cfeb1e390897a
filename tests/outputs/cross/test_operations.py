import re
from functools import cache
from pathlib import Path

import pytest

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.rewrites import operations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Capability, Op
from shader_assets.spirv.module import Instruction, Module
from shader_assets.toolchain import spirv_tools
from tests.outputs.cross.compilers import cross, module
from tests.outputs.cross.feature_runs import compile_with_dxc, compile_with_glslang, edited, skeleton
from tests.outputs.cross.operation_cases import GROUPS, SHORTS
from tests.outputs.cross.operation_runs import differences, inputs_of, module_of, run
from tests.outputs.cross.test_wgsl import same_on_both
from tests.support.tools import CASES

LANGUAGES = ("glsl", "essl", "hlsl", "wgsl")
OLDEST = {"glsl": {"version": 420}, "hlsl": {"shader_model": "5.0"}}
"""The first versions with two storage buffers. That of ESSL is its default."""
MANUAL = (CASES.parents[2] / "docs" / "reference/operations.md").read_text()
REFUSED = {
    ("doubles", "essl"): "64-bit floats",
    ("doubles", "wgsl"): "64-bit floats",
    ("double_words", "essl"): "64-bit floats",
    ("double_words", "hlsl"): "packDouble2x32",
    ("double_words", "wgsl"): "64-bit floats",
    ("longs", "essl"): "64 - bit integers|64-bit integers",
    ("longs", "wgsl"): "64-bit integers",
}
UNTRANSLATED = {
    name: "buffer references" if "Ptr" in name else name
    for name in re.findall(r"`(Op\w+)`", MANUAL.partition("### Refused")[2].partition("\n\nHLSL has")[0])
}


@cache
def reference(group):
    cases = GROUPS[group]
    spirv, inputs = module_of(cases), inputs_of(cases)
    return spirv, inputs, run(spirv, inputs)


def wrong_results(group, language, edit="plain", **settings):
    spirv, inputs, expected = reference(group)
    return differences(
        GROUPS[group], inputs, expected, run(edited(spirv, edit), inputs, language, **settings)
    )


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_each_operation_gives_lavapipes_value_or_is_refused_by_name(group, language):
    if (group, language) in REFUSED:
        with pytest.raises(ShaderError, match=REFUSED[group, language]):
            cross(reference(group)[0], language)
    else:
        assert wrong_results(group, language) == []


def _without_version(text):
    return skeleton(re.sub(r"\A#version.*|, space0", "", text))


@pytest.mark.parametrize("group", GROUPS)
def test_edits_and_the_oldest_versions_with_compute_shaders_change_no_value(group):
    spirv = reference(group)[0]
    for language in (language for language in LANGUAGES if (group, language) not in REFUSED):
        done = {_without_version(cross(spirv, language).text)}
        oldest = {} if group == "longs" else OLDEST.get(language, {})
        for edit, settings in (("strip", {}), ("plain", oldest), ("optimize", {})):
            if (text := _without_version(cross(edited(spirv, edit), language, **settings).text)) not in done:
                done.add(text)
                assert wrong_results(group, language, edit, **settings) == []


def test_16_bit_operations_are_as_signed_as_their_opcodes():
    spirv, inputs = module_of(SHORTS), inputs_of(SHORTS)
    native = {"shader_model": "6.2", "enable_16bit_types": True}
    flags = "-spirv", "-fspv-target-env=vulkan1.1"
    by_dxc = run(spirv, inputs, "hlsl", lambda text: compile_with_dxc(text, *flags, **native), **native)
    by_glslang = run(compile_with_glslang(cross(spirv, "glsl").text), inputs)
    for found in (by_dxc, by_glslang):
        assert differences(SHORTS, inputs, run(spirv, inputs), found) == []


@pytest.mark.parametrize("language", ["hlsl", "wgsl"])
def test_a_rewritten_module_is_valid(language):
    for group in GROUPS:
        spirv_tools.validate(operations.rewrite(reference(group)[0], language), "vulkan1.2")


def test_no_instruction_of_the_grammar_is_left_out():
    names = set(Path(__file__).with_name("operation_names.txt").read_text().split())
    left = names - {case.op for cases in GROUPS.values() for case in cases}
    # These need a fragment stage or compute nothing, and no module may use IMix, which is reserved.
    others = {"InterpolateAtCentroid", "InterpolateAtSample", "InterpolateAtOffset", "OpTypeMatrix", "IMix"}
    assert left - set(UNTRANSLATED) == others


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_instruction_that_the_manual_lists_as_refused_is(language):
    plain = module("void main() {}", "comp")
    for name, message in UNTRANSLATED.items():
        changed, op = Module.parse(plain), getattr(Op, name.removeprefix("Op"))
        definition = grammar.INSTRUCTIONS[op]
        changed.capabilities.append(
            Instruction(Op.Capability, [getattr(Capability, definition.capabilities[-1])])
        )
        changed.functions[0].instructions.insert(
            2, Instruction(op, [changed.new_id() for _ in definition.operands])
        )
        with pytest.raises(ShaderError, match=f"it uses {message}"):
            cross(changed.to_bytes(), language)


@pytest.mark.parametrize(
    ("value", "name"),
    [("floor(a)", "Floor"), ("mod(a, 3)", "OpFMod"), ("determinant(dmat2(a))", "Determinant")],
)
def test_what_hlsl_would_compute_with_fewer_bits_is_refused(value, name):
    body = f"layout(binding = 0) buffer B {{ double a; }}; void main() {{ a = {value}; }}"
    with pytest.raises(ShaderError, match=f"it uses {name} of 64-bit floats"):
        cross(module(body, "comp"), "hlsl")


def test_a_constant_that_would_get_an_unsigned_remainder_is_refused():
    def signed_remainder(kind):
        constants = f"layout(constant_id = 0) const {kind} N = 7; const {kind} REST = N % 3;"
        body = f"{constants} layout(binding = 0) buffer B {{ {kind} a; }}; void main() {{ a = REST; }}"
        changed = Module.parse(module(body, "comp"))
        [rest] = (constant for constant in changed.globals if constant.op == Op.SpecConstantOp)
        rest.words[2] = Op.SRem
        return changed.to_bytes()

    cross(signed_remainder("int"), "hlsl")
    with pytest.raises(ShaderError, match="OpSRem of an unsigned integer in a specialization constant"):
        cross(signed_remainder("uint"), "hlsl")


def test_a_shift_may_lose_bits_of_a_vector_that_turns_out_to_be_constant():
    body = (
        "layout(binding = 0) buffer B { ivec2 a; }; void main() { ivec2 b = ivec2(-1, 0x7001); a = b << 20; }"
    )
    same_on_both(module(body, "comp"), {(0, 0): bytes(8)})


def test_an_instruction_that_spirv_cross_would_leave_out_is_refused():
    changed = Module.parse(module("void main() {}", "comp"))
    changed.functions[0].instructions.insert(2, Instruction(4000, []))
    with pytest.raises(ShaderError, match="it uses opcode 4000, which SPIRV-Cross does not translate"):
        cross(changed.to_bytes(), "hlsl")
