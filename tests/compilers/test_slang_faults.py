"""Code that Slang 2026.12 compiles wrongly is repaired or refused.

Each test also shows that Slang alone is wrong, and so fails once a newer version needs no help.
docs/reference/tool-faults.md has the reports.
"""

import re

import pytest

from tests.support.slang import MAIN, bare, computed
from tests.support.tools import disassemble


def shader(declarations, body, kind="float"):
    return f"RWStructuredBuffer<{kind}> io;\n{declarations}\n{MAIN} {{\n{body}\n}}"


def built(workspace, source, settings=""):
    workspace.write({"a.slang": source}).configure(settings).build_well()
    return workspace.module("a.slang.main")


def refused(workspace, source, settings=""):
    (error,) = workspace.write({"a.slang": source}).configure(settings).errors()
    return error


VECTOR = "float4 v = float4(io[0], 2, 3, 4);\n%s; io[0] = v.y; io[1] = v.w;"
SET = "void set(out float x) { x = 9; }"


@pytest.mark.parametrize(
    ("declarations", "statement", "place"),
    [
        ("", "v.zw.y = 9", "a.slang:5"),
        (SET, "set((v.zw).y)", "a.slang:5"),
        ("", "v.y = 8; io[1] = ++v.zw.y * 2", "a.slang:5"),
        ("struct S { float4 r; };", "S s = { v }; s.r.zw.y = 9; v = s.r", "a.slang:5"),
        ("#define LAST v.zw", "LAST.y = 9", "a.slang:1"),
        ("struct S { float2 zw; };", "S s; s.zw.y = 9; v.zw.y = s.zw.y", "a.slang:5"),
    ],
)
def test_writing_through_a_swizzle_of_a_swizzle_is_refused(workspace, declarations, statement, place):
    source = shader(declarations, VECTOR % statement)
    assert computed(bare(source), [1, 0]) == [9, 4]
    assert re.fullmatch(rf"{place}: error: .*; for `\.zw\.y` write `\.w`", refused(workspace, source))


def test_members_with_such_names_may_be_written_and_swizzles_read(workspace):
    workspace.write(
        {"edge.slang": "public struct E { float2 a; [mutating] public void f() { this.a.x = 1; } }"}
    )
    declarations = f"import edge; struct S {{ float2 zw; }}; {SET}"
    source = shader(
        declarations,
        VECTOR
        % "S s; set(s.zw.y); s.zw.x = max(v.zw.x, 0); float2x2 m = 0; m._11_22.yx.xy = s.zw; v.yw = m._22_11",
    )
    assert computed(built(workspace, source), [1, 0]) == [3, 9]
    assert refused(workspace, source.replace("v.yw =", "v.wy.yx =")).startswith(
        "a.slang:5: error: Slang writes"
    )


LAYER = """static const int INPUTS = 5, OUTPUTS = 2;
[Differentiable] float weight(int row, int column) { return no_diff io[row + column]; }
[Differentiable] float[OUTPUTS] layer(float x[INPUTS]) {
    float y[OUTPUTS];
    [MaxIters(OUTPUTS)] for (int row = 0; row < OUTPUTS; row++) {
        float sum = 0;
        [MaxIters(INPUTS)] for (int at = 0; at < INPUTS; at++) sum += weight(row, at) * x[at];
        y[row] = sum;
    }
    return y;
}
[Differentiable] float loss(float x[INPUTS]) { let y = layer(x); return y[0] + 2 * y[1]; }"""


def test_a_gradient_through_nested_loops_of_unequal_length(workspace):
    body = """float x[INPUTS] = {}; var pair = diffPair(x); bwd_diff(loss)(pair, 1.0);
        for (int i = 0; i < INPUTS; i++) io[i] = pair.d[i];"""
    source, weights, right = shader(LAYER, body), [1, 2, 3, 4, 5, 6], [5, 8, 11, 14, 17, 6]
    assert computed(bare(source), weights) != right
    assert computed(built(workspace, source), weights) == right
    assert "with -obfuscate it cannot" in refused(workspace, source, "compiler_args.slang = ['-obfuscate']")


MEAN = """[Differentiable] float mean(float2 x) {
    float2 sum = 0; %s total = 0;
    [MaxIters(2)] for (int i = 0; i < 2; i++) { sum += x * x.y; total += x.y; }
    float2 result = sum / total;
    return result.x + result.y;
}"""


def test_a_gradient_that_loses_a_scalar_from_a_loop_is_refused(workspace):
    body = "var x = diffPair(float2(io[0], io[1])); bwd_diff(mean)(x, 1.0); io[0] = x.d.x; io[1] = x.d.y;"
    assert computed(bare(shader(MEAN % "float", body)), [3, 2]) != [1, 1]
    assert "backward derivative of `mean`" in refused(workspace, shader(MEAN % "float", body))
    assert computed(built(workspace, shader(MEAN % "float2", body)), [3, 2]) == [1, 1]


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("float square(float x) { return x * x; }", "y = no_diff square(x)"),
        ("void square(float x, out float y) { y = x * x; }", "no_diff square(x, y)"),
    ],
)
def test_a_forward_derivative_that_loses_a_result_is_refused(workspace, function, call):
    functions = f"{function} [Differentiable] float sum(float x) {{ float y; {call}; return y + x; }}"
    body = "io[0] = fwd_diff(sum)(diffPair(io[0], 1.0)).p;"
    source = shader(f"[TreatAsDifferentiable] {functions}", body)
    assert computed(bare(source), [3]) == [3]
    assert refused(workspace, source).startswith("a.slang:4: error: in `fwd_diff`, Slang takes 0")
    assert computed(built(workspace, shader(functions, body)), [3]) == [12]


def reads_an_unset_variable(module):
    text = disassemble(module)
    variables = re.findall(r"(%\w+) = OpVariable \S+ Function\n", text)
    return "OpUndef" in text or any(f"OpStore {variable} " not in text for variable in variables)


@pytest.mark.parametrize(("head", "kind"), [("S", "S"), ("S<T>", "S<int>")])
def test_empty_braces_clear_bit_fields_beside_other_members(workspace, head, kind):
    struct = f"struct {head} {{ uint low : 10; uint high : 22; uint more; }};"
    source = shader(struct, f"{kind} s = {{}}; io[0] = s.high;", "uint")
    assert reads_an_unset_variable(bare(source))
    assert workspace.write({"a.slang": source}).build_well().diagnostics == []
    assert not reads_an_unset_variable(module := workspace.module("a.slang.main"))
    assert computed(module, [7], "I") == [0]


def test_an_atomic_load_that_would_be_an_ordinary_one_is_refused(workspace):
    source = shader("", "io[1].store(io[0].load());", "Atomic<uint>")
    assert "OpAtomic" not in disassemble(bare(source, target="vulkan1.1"))
    assert "no atomic exchange, `load` or `store`" in refused(workspace, source, "targets = ['vulkan1.1']")
    workspace.write({"a.slang": shader("", "io[1].max(io[0].or(0));", "Atomic<uint>")}).build_well()
    assert "OpAtomicLoad" in disassemble(built(workspace, source))


def test_an_exchange_that_would_be_an_ordinary_store_is_refused(workspace):
    source = shader("", "uint old;\nInterlockedExchange(io[0], 1, old);", "uint")
    assert "OpAtomic" not in disassemble(bare(source, target="vulkan1.1"))
    workspace.write({"a.slang": source, "b.hlsl": source}).configure("targets = ['vulkan1.1']")
    places = [
        error.partition(": error: for vulkan1.1, Slang has no atomic")[0] for error in workspace.errors()
    ]
    assert sorted(places) == ["a.slang:5", "b.hlsl:5"]


COUNTS_FROM = """[Differentiable] float sum(float x, int start) { float all = 0;
    [MaxIters(4)] for (int i = start; i < 4; i++) all += x * x * i; return all; }"""
FAILURES = {
    "wide.slang:5": ("", "switch (io[1]) {}\nswitch (int64_t(io[0])) { case 1: io[1] = 2; }", "64-bit"),
    "bool.slang:4": ("", "switch (io[0] > 0) { case true: io[1] = 2; break; default: io[1] = 3; }", "`bool`"),
    "loop.slang:3": (
        COUNTS_FROM,
        "var x = diffPair(2.); bwd_diff(sum)(x, io[0], 1); io[0] = int(x.d);",
        "from 0",
    ),
    "type.slang:2": ("uniform DescriptorHandle<globallycoherent RWBuffer<int>> it;", "", "qualifier"),
    "call.slang:2": ("[numthreads(2, 1, 1)] void fill() { io[0] = 1; }", "fill();", "`[numthreads]`"),
    "swap.slang:4": ("", "InterlockedExchange(io[0], 1, io[1]);", "atomic exchange"),
}


def test_a_crash_or_an_internal_error_of_slang_names_its_cause(workspace):
    workspace.write({place[:-2]: shader(*case[:2], "int") for place, case in FAILURES.items()})
    workspace.configure("rules = [{ match = 'swap.slang', targets = ['vulkan1.1'] }]")
    errors = dict(error.split(": error: ") for error in workspace.errors())
    assert errors.keys() == FAILURES.keys()
    assert all(case[2] in errors[place] for place, case in FAILURES.items())


SHARED = """struct Flags { globallycoherent uint ready; uint plain; };
struct Push { Flags* flags; globallycoherent RWTexture2D<uint>.Handle picture; };
[[vk::push_constant]] Push push;
RWStructuredBuffer<Flags> bound;
globallycoherent RWTexture2D<uint> pictures[2];
volatile RWStructuredBuffer<uint> changing;
volatile RWTexture2D<uint> flickering;
RWTexture2D<uint> ordinary;"""
USES = """bound[1].ready = bound[0].ready; push.flags[1].ready = push.flags.ready;
pictures[1][id.xy] = pictures[id.z][id.yx]; push.picture[id.xy] = push.picture[id.yx];
changing[1] = changing[0]; flickering[id.xy] = flickering[id.yx];
io[0] = bound[0].plain + push.flags.plain + ordinary[id.xy];"""


def test_coherence_holds_under_the_vulkan_memory_model(workspace):
    def counts(module):
        words = ("PointerVisible", "PointerAvailable", "TexelVisible", "TexelAvailable", "Volatile")
        return [disassemble(module).count(word) for word in words]

    source, arguments = shader(SHARED, USES, "uint"), ["-capability", "vk_mem_model"]
    assert counts(bare(source, *arguments)) == [0] * 5
    assert counts(built(workspace, source, f"compiler_args.slang = {arguments}")) == [3, 3, 3, 3, 4]


def test_a_handle_and_volatile_memory_are_coherent(workspace):
    def coherent(module):
        return sorted(re.findall(r"OpDecorate %(\w+) Coherent", disassemble(module)))

    source = shader(SHARED, USES, "uint")
    assert coherent(bare(source)) == ["pictures"]
    assert coherent(built(workspace, source)) == [
        "__slang_resource_heap",
        "changing",
        "flickering",
        "pictures",
    ]


@pytest.mark.parametrize("arguments", [[], ["-capability", "vk_mem_model"]])
@pytest.mark.parametrize("flag", ["RWStructuredBuffer<uint> flag", "groupshared uint flag[2]"])
def test_a_loop_that_waits_for_volatile_memory_stays(workspace, flag, arguments):
    source = shader(f"volatile {flag};", "flag[id.x] = 1; while (flag[1] == 0) {} io[0] = 1;")
    assert "OpLoopMerge" not in disassemble(bare(source, *arguments))
    for level in ("none", "size", "performance"):
        settings = f"optimize = '{level}'\ncompiler_args.slang = {arguments}"
        assert "OpLoopMerge" in disassemble(built(workspace, source, settings)), level


def test_each_read_of_volatile_groupshared_memory_stays(workspace):
    source = shader("volatile groupshared float flag;", "flag = 1; io[0] = flag; io[1] = flag;")
    assert "OpLoad" not in disassemble(bare(source))
    assert disassemble(built(workspace, source)).count("OpLoad %float %flag") == 2


def test_a_linked_list_may_be_precise(workspace):
    node = "struct Node { Node* next; precise float value; }; uniform Node* head;"
    source = shader(node, "for (Node* at = head; at; at = at.next) at.value = at.value * io[0] + 1;")
    assert disassemble(built(workspace, source)).count("NoContraction") == 2


@pytest.mark.parametrize(
    "own", ["#define NonUniformResourceIndex(at) at", "uint NonUniformResourceIndex(uint at) { return at; }"]
)
def test_a_source_may_turn_the_non_uniform_mark_off(workspace, own):
    source = shader(
        f"{own}\nStructuredBuffer<float> rows[4];", "io[0] = rows[NonUniformResourceIndex(id.x)][0];"
    )
    assert built(workspace, source) == bare(source)


def test_a_repaired_shader_keeps_its_non_uniform_marks_and_its_strings(workspace):
    body = (
        """precise float x = rows[NonUniformResourceIndex(id.x) + 1][0] * io[0]; printf("%f", io[1] = x);"""
    )
    text = disassemble(built(workspace, shader("StructuredBuffer<float> rows[4];", body)))
    assert all(word in text for word in ("NoContraction", " NonUniform", '"%f"'))


def test_a_non_uniform_handle_keeps_its_mark_through_a_function(workspace):
    def marked_stores(module):
        text = disassemble(module)
        return [f"{pointer} NonUniform" in text for pointer in re.findall(r"OpStore (%\w+)", text)]

    clear = "void clear(RWStructuredBuffer<uint>.Handle row) { row[0] = 0; }"
    source = shader(clear, "clear(nonuniform(io[id.x])); clear(io[0]);", "RWStructuredBuffer<uint>.Handle")
    assert marked_stores(bare(source)) == [False, False]
    assert marked_stores(built(workspace, source)) == [True, False]
    own = "uint nonuniform(uint at) { return at + 1; }\n" + clear
    source = shader(own, "clear(io[nonuniform(id.x)]);", "RWStructuredBuffer<uint>.Handle")
    assert built(workspace, source) == bare(source)


def test_a_pointer_in_a_push_constant_builds_with_the_unused_declarations(workspace):
    source = """struct Node { int value; };
struct Start { Node* first; };
[vk::push_constant] Start start;
[vk::binding(3)] Texture2D unused;
[shader("compute")] [numthreads(1, 1, 1)] void main() { start.first.value = 1; }
"""
    assert workspace.write({"a.slang": source}).build_well().diagnostics == []
    manifest = workspace.manifest("a.slang.main")
    assert [(found["name"], found["binding"]) for found in manifest["descriptors"]] == [("unused", 3)]
    assert [block["size"] for block in manifest["push_constants"]] == [8]
