import pytest

from shader_assets.edits.index import Index
from shader_assets.spirv.module import Module
from tests.edits.support import UNWRAP, call, edit, library, refusal, sample, signatures
from tests.support.tools import disassemble

CALL = "%w0_r = OpFunctionCall %float %ramp %w0_a %w0_b\n"


def exports(spirv):
    index = Index(Module.parse(spirv))
    return {name: index.label(target) for target, name in index.exports.items()}


def test_each_export_moves_to_the_function_that_its_wrapper_called():
    before = sample()
    after = edit(before, UNWRAP)
    assert signatures(after) == ["ramp(*x, *k)", "ramp(*x, *k)", "weight(*sites, *i)"]
    assert exports(after) == {"w000_ramp": "ramp", "w001_ramp": "ramp", "w002_weight": "weight"}
    assert "param.var.x" not in disassemble(after)
    for export in exports(before):
        assert call(after, export) == call(before, export)


def test_a_glsl_wrapper_replaces_its_callees_own_export():
    before = library(
        "float inner(inout float x, const vec2 k, out float y) { y = k.y; x *= k.x; return x + y; }\n"
        "float outer(inout float x, vec2 k, out float y) { return inner(x, k, y); }"
    )
    after = edit(before, "unwrap-exports:wrappers.outer=scale")
    assert exports(after) == {"outer": "scale"}
    assert call(after, "outer", read_back=[0, 2]) == call(before, "outer", read_back=[0, 2])


def test_a_literal_that_equals_a_wrappers_id_is_left_alone():
    wrapper = Module.parse(sample()).functions[0].id
    before = sample("%i3 = OpConstant", f"%same = OpConstant %int {wrapper}\n%i3 = OpConstant")
    assert Module.parse(before).functions[0].id == wrapper
    assert f"OpConstant %int {wrapper}\n" in disassemble(edit(before, UNWRAP))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ((CALL, "%w0_r = OpFAdd %float %w0_1 %w0_2\n"), "makes 0 calls, and must make exactly one"),
        ((CALL, CALL + CALL.replace("w0_r", "again")), "makes 2 calls, and must make exactly one"),
        (("%w0_a %w0_b\n", "%w0_b %w0_a\n"), "does not pass its own parameters, in order, to ramp"),
        (("%w0_b %w0_2", "%w0_b %f2"), "does not pass its own parameters, in order, to ramp"),
        (
            ("OpReturnValue %w0_r", "%twice = OpFMul %float %w0_r %f2\nOpReturnValue %twice"),
            "does not return the result of ramp unchanged",
        ),
        ((CALL, CALL + "OpStore %w0_k %f1\n"), "changes one of its parameters itself, which would be lost"),
        ((CALL, CALL + "OpKill\n%dead = OpLabel\n"), "does work of its own (OpKill), which would be lost"),
        (('OpDecorate %w0 LinkageAttributes "w000_ramp" Export\n', ""), "is not exported"),
        (
            ("%s_1 = OpFunctionCall %float %ramp", "%s_1 = OpFunctionCall %float %w0"),
            "is used inside the module, by OpFunctionCall",
        ),
    ],
)
def test_a_wrapper_that_does_more_than_wrap_is_refused(change, reason):
    assert refusal(sample(*change), UNWRAP) == f"unwrap-exports: the wrapper w000_ramp {reason}"


def test_a_missing_wrapper_is_refused():
    assert refusal(sample(), "unwrap-exports:wrappers.w9=f") == "unwrap-exports: the module has no wrapper w9"


def test_two_wrappers_of_one_function_are_refused():
    spirv = library("float f() { return 1; } float a() { return f(); } float b() { return f(); }")
    assert "the wrappers a and b both call f" in refusal(spirv, "unwrap-exports:wrappers.a=f:wrappers.b=f")
