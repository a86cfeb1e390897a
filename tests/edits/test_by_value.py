import random

import pytest

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module
from tests.edits.support import (
    UNWRAP,
    apply,
    call,
    edit,
    library,
    refusal,
    run,
    sample,
    seeded,
    shader,
    signatures,
)
from tests.support.tools import assemble, compile_glsl, disassemble

LIBRARY = """
float ramp(float x, float k) { x = x * k; return x + 1; }
void bump(inout float x, float by) { x += by; }
void split(vec2 v, out float sum) { sum = v.x + v.y; v = vec2(0); }
float all(vec2 v, const float k) {
    float sum;
    bump(v.x, k);
    split(v, sum);
    for (int i = 0; i < 3; i++) sum += ramp(v.y, k);
    return sum + v.x + v.y;
}
"""
BUFFER = "layout(binding = 0) buffer B { float n[]; };\n"


def test_the_sample_gives_the_same_numbers_without_pointers():
    before = sample()
    after = edit(before, UNWRAP, "by-value:functions=ramp")
    assert signatures(after) == ["ramp(x, k)", "ramp(x, k)", "weight(sites, i)"]
    x, k = seeded(2)
    assert call(after, "w000_ramp", times=1) == [x * k + 1]
    for export in ("w000_ramp", "w001_ramp", "w002_weight"):
        assert call(after, export) == call(before, export)


def test_a_glsl_library_keeps_its_inout_and_out_parameters():
    before = library(LIBRARY)
    after, messages = apply(before, "by-value:functions=*")
    assert signatures(after) == ["ramp(x, k)", "bump(*x, by)", "split(v, *sum)", "all(v, k)"]
    assert messages == [
        "warning: by-value: bump.x stays a pointer, since it is written and a caller reads it back",
        "warning: by-value: split.sum stays a pointer, since it is written and a caller reads it back",
    ]
    for export, read_back in (("ramp", ()), ("bump", [0]), ("split", [1]), ("all", ())):
        assert call(after, export, read_back=read_back) == call(before, export, read_back=read_back)


def test_a_written_parameter_of_an_export_is_lowered_only_when_listed():
    before = library("float mix2(inout float total, float x) { x *= 2; total += x; return x; }")
    after, messages = apply(before, "by-value")
    assert signatures(after) == ["mix2(*total, *x)"]
    assert "mix2.total stays a pointer; if it is not `out` or `inout`, list it in `functions`" in messages[0]
    after = edit(before, "by-value:functions=mix2.x")
    assert signatures(after) == ["mix2(*total, x)"]
    assert call(after, "mix2", read_back=[0]) == call(before, "mix2", read_back=[0])


def test_the_comparison_notices_a_broken_inout_parameter():
    before = library("void bump(inout float x) { x += 1; }")
    wrong = edit(before, "by-value:functions=bump")
    assert call(wrong, "bump", read_back=[0]) != call(before, "bump", read_back=[0])


@pytest.mark.parametrize("debug", [False, True])
def test_a_shader_needs_no_list(debug):
    before = shader(f"{BUFFER}{LIBRARY} void main() {{ n[0] = all(vec2(n[1], n[2]), n[3]); }}", debug=debug)
    after, messages = apply(before, "by-value", env="vulkan1.3")
    assert signatures(after) == ["main()", "ramp(x, k)", "bump(*x, by)", "split(v, *sum)", "all(v, k)"]
    assert messages == []
    assert run(after) == run(before) != seeded(16)


def test_an_existing_function_type_is_reused():
    after = edit(library("float a(const float x) { return x; } float b(float x) { return x; }"), "by-value")
    assert sum(i.op == Op.TypeFunction for i in Module.parse(after).globals) == 1


def test_precision_follows_the_value():
    text = "#version 310 es\nmediump float twice(mediump float x) { return x * 2.0; }"
    after = edit(compile_glsl(text, library=True), "by-value")
    assert "OpDecorate %x RelaxedPrecision" in disassemble(after)


def test_a_buffer_reference_keeps_its_aliasing():
    before = shader(
        "#extension GL_EXT_buffer_reference : require\n"
        "layout(buffer_reference) buffer Node { float v; };\n"
        "layout(push_constant) uniform P { Node node; };\n"
        "void clear(Node n) { n.v = 0; } void main() { clear(node); }"
    )
    after = edit(before, "by-value", env="vulkan1.3")
    assert "OpDecorate %n Aliased\n" in disassemble(after)


def test_a_name_that_the_module_lacks_is_refused():
    assert (
        refusal(sample(), "by-value:functions=nope")
        == "by-value: the module has no function or parameter `nope`"
    )


# Compilers copy each argument to a fresh variable. Optimisers and other passes need not.
CALLS = """
OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
OpName %bump "bump"
OpName %p "p"
OpName %pair "pair"
OpName %a "a"
OpName %b "b"
OpName %top "top"
OpName %x "x"
OpDecorate %top LinkageAttributes "top" Export
%float = OpTypeFloat 32
%bool = OpTypeBool
%one = OpConstant %float 1
%ten = OpConstant %float 10
%pf = OpTypePointer Function %float
%t1 = OpTypeFunction %float %pf
%t2 = OpTypeFunction %float %pf %pf
%t3 = OpTypeFunction %float %float
%bump = OpFunction %float None %t1
%p = OpFunctionParameter %pf
%l1 = OpLabel
%old = OpLoad %float %p
%new = OpFAdd %float %old %one
OpStore %p %new
OpReturnValue %new
OpFunctionEnd
%pair = OpFunction %float None %t2
%a = OpFunctionParameter %pf
%b = OpFunctionParameter %pf
%l2 = OpLabel
%bumped = OpFunctionCall %float %bump %a
%other = OpLoad %float %b
%product = OpFMul %float %bumped %other
OpReturnValue %product
OpFunctionEnd
%top = OpFunction %float None %t3
%x = OpFunctionParameter %float
%l3 = OpLabel
%u = OpVariable %pf Function
%v = OpVariable %pf Function
OpStore %u %x
OpStore %v %ten
{}
OpReturnValue %r
OpFunctionEnd
"""
LOOP = """
OpBranch %head
%head = OpLabel
OpLoopMerge %done %next None
OpBranch %next
%next = OpLabel
%r = OpFunctionCall %float %bump %u
%more = OpFOrdLessThan %bool %r %ten
OpBranchConditional %more %head %done
%done = OpLabel
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = OpFunctionCall %float %pair %u %v", "bump(p) pair(a, b)"),
        ("%c = OpFunctionCall %float %pair %u %v\n%r = OpLoad %float %u", "bump(*p) pair(*a, b)"),
        ("%c = OpFunctionCall %float %bump %u\nOpStore %u %c\n%r = OpLoad %float %u", "bump(p) pair(a, b)"),
        (
            "%c = OpFunctionCall %float %bump %u\nOpCopyMemory %v %u\n%r = OpLoad %float %v",
            "bump(*p) pair(a, b)",
        ),
        ("%r = OpFunctionCall %float %pair %u %u", "bump(*p) pair(*a, *b)"),
        (LOOP, "bump(*p) pair(a, b)"),
    ],
    ids=[
        "unread",
        "read through two calls",
        "overwritten first",
        "copied",
        "passed twice",
        "next turn of a loop",
    ],
)
def test_a_write_that_can_be_seen_keeps_its_pointer(body, expected):
    before = assemble(CALLS.format(body))
    after = edit(before, "by-value")
    assert " ".join(signatures(after)[:2]) == expected
    assert call(after, "top") == call(before, "top")


@pytest.mark.parametrize("seed", range(25))
def test_random_sequences_of_calls_keep_their_result(seed):
    generator, lines = random.Random(seed), ["%s0 = OpCopyObject %float %one"]
    for step in range(1, 4):
        first, second = generator.choices(["%u", "%v"], k=2)
        actions = [f"FunctionCall %float %bump {first}", f"FunctionCall %float %pair {first} {second}"]
        lines.append(f"%c{step} = Op{generator.choice([*actions, f'Load %float {first}'])}")
        lines.append(f"%s{step} = OpFAdd %float %s{step - 1} %c{step}")
        lines += [f"OpStore {name} %s{step}" for name in ("%u", "%v") if generator.random() < 0.6]
    before = assemble(CALLS.format("\n".join([*lines, "%r = OpCopyObject %float %s3"])))
    assert call(edit(before, "by-value"), "top", times=1) == call(before, "top", times=1)


def test_an_imported_function_keeps_its_type_and_counts_as_writing():
    declared = (
        "%ext = OpFunction %float None %t1\n%e = OpFunctionParameter %pf\nOpFunctionEnd\n%bump = OpFunction"
    )
    text = CALLS.format("%c = OpFunctionCall %float %pair %u %v\n%r = OpLoad %float %u")
    text = text.replace("%bump = OpFunction", declared).replace("%float %bump %a", "%float %ext %a")
    text = text.replace("%float =", 'OpDecorate %ext LinkageAttributes "ext" Import\n%float =')
    imported, _, pair, _ = signatures(edit(assemble(text), "by-value"))
    assert "(*" in imported
    assert pair == "pair(*a, b)"
