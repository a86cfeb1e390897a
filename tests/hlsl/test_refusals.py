"""What Slang would compile with another meaning is an error that has the line, the construct and advice."""

import pytest

from tests.hlsl.support import Built

_RESULT = "RWStructuredBuffer<float> o; RWByteAddressBuffer raw;"


def compute(second_line, body="", rule=""):
    return f"{_RESULT}\n{second_line}\n[numthreads(1, 1, 1)] void main() {{ {body}; }}\n", rule


def in_body(second_line, head="", rule=""):
    return f"{_RESULT} {head} [numthreads(1, 1, 1)] void main() {{\n{second_line};\n}}\n", rule


def stage(second_line, third_line="", rule=""):
    return f"// The first line.\n{second_line}\n{third_line}\n", rule


_PAIR = "struct S { float2 a; float3 b; };"
_BITS = "struct B { uint a : 3; };"
_NEXT = "static int count; int next() { return ++count; }"
_POKED = "void poke(); struct S { float a; float get() { poke(); return a; } }; static S s;"
_SUBPASS = "[[vk::input_attachment_index(0)]] SubpassInput<float> t;"
_RETURNS = "float4 main(S s) : SV_Target { return s.a; }"
_HULL = """[domain("tri")] [partitioning("integer")] [outputtopology("point")] [outputcontrolpoints(1)]
[patchconstantfunc("constants")] float4 main() : SV_Position { return 0; }"""
REFUSED = {
    "heap.comp": (in_body("Texture2D t = ResourceDescriptorHeap[0]"), "`ResourceDescriptorHeap`"),
    "inline.comp": (compute("[[vk::ext_instruction(1)]] void nothing();"), "`vk::ext_instruction`"),
    "address.comp": (in_body("o[0] = vk::RawBufferLoad<float>(8)"), "`vk::RawBufferLoad`"),
    "helpers.comp": (compute("[WaveOpsIncludeHelperLanes]"), "`WaveOpsIncludeHelperLanes`"),
    "slangs-format.comp": (compute('[format("rgba8")] RWTexture2D<float4> t;'), "`format`"),
    "format.comp": (
        compute('[[vk::image_format("bgra8")]] RWTexture2D<float4> t;', "t[0.xx] = 1"),
        "`bgra8`",
    ),
    "push-macro.comp": (compute('#pragma push_macro("A")'), "`#pragma push_macro`"),
    "pack-matrix.comp": (compute("#pragma pack_matrix(ORDER)"), "`#pragma pack_matrix`"),
    "pragma-and-more.comp": (compute("#pragma pack_matrix(row_major);"), "`#pragma pack_matrix`"),
    "has-include.comp": (compute("#if defined(__has_include)\n#endif"), "`__has_include`"),
    "resources.comp": (compute("struct M { Texture2D t; }; M material;"), "`material`"),
    "namesakes.comp": (compute("namespace A { Texture2D t; } namespace B { Texture2D t; }"), "`t`"),
    "binding.comp": (compute("[[vk::binding((int)2)]] Texture2D t;"), "`( int ) 2`"),
    "counters.comp": (
        compute("RWStructuredBuffer<int> p;", "o.IncrementCounter(); p.IncrementCounter()"),
        "`p`",
    ),
    "integer-matrix.comp": (compute("cbuffer C { int2x2 m; };", "o[0] = m[0][1]"), "`m`"),
    "bit-fields.comp": (compute("cbuffer C { struct { uint a : 4; int b : 4; } s; };", "o[0] = s.b"), "`b`"),
    "empty-struct.comp": (compute("struct E {}; cbuffer C { float a; E e; float b; };", "o[0] = b"), "`C`"),
    "intrinsic.comp": (compute("float saturate(float x) { return 7; }"), "`saturate`"),
    "struct-cast.comp": (in_body("S s = (S)o[1]", _PAIR), "to `S`"),
    "local-cast.comp": (in_body("struct L { float a, b; }; L l = (L)3"), "to `L`"),
    "local-typedef-cast.comp": (in_body("typedef float A[2]; A a = (A)3"), "to `A`"),
    "sum-cast.comp": (in_body("S s = (S)(0 + 3)", _PAIR), "to `S`"),
    "unary-cast.comp": (in_body("S s = (S)~0", _PAIR), "to `S`"),
    "member-cast.comp": (in_body("S k = (S)0, s = (S)k.a.x", _PAIR), "to `S`"),
    "cast-in-a-cast.comp": (in_body("o[0] = (float)((S)3).b.x", _PAIR), "to `S`"),
    "namesake-cast.comp": (in_body("S s = (S)3", _PAIR + "namespace N { typedef float S; }"), "to `S`"),
    "shadow-cast.comp": (in_body("float k = 3; S s = (S)k", f"{_PAIR} static S k;"), "to `S`"),
    "array-cast.comp": (in_body("float a[2] = (float[2])1"), "to `float[2]`"),
    "size.comp": (in_body("o[0] = sizeof(bool2)"), "`sizeof(bool2)`"),
    "raw-load.comp": (in_body("o[0] = raw.Load<S>(0).b.x", _PAIR), "`Load<S>`"),
    "raw-store.comp": (in_body("raw.Store(0, s)", f"{_PAIR} static S s;"), "`Store` of `s`"),
    "raw-literal.comp": (in_body("raw.InterlockedMin(0, 5)"), "`InterlockedMin`"),
    "raw-store-of-a-call.comp": (
        in_body("raw.Store(0, get())", _PAIR + "S get() { return (S)0; }"),
        "`Store` of `get()`",
    ),
    "double.comp": (in_body("double d = o[1] > 0 ? 0.1 : 0.2"), "literals without a suffix as `double`"),
    "wide-comparison.comp": (in_body("bool b = (1 << 40) > 0"), "needs 64 bits"),
    "wide-shift.comp": (in_body("o[0] = 33u << 100"), "`33 << 100`"),
    "out-of-range.comp": (in_body("uint k = -1.5"), "-1.5 as `uint`"),
    "long-to-float.comp": (in_body("int64_t k = o[1]; o[0] = k"), "`int64_t` as `float`"),
    "later-global.comp": (
        compute(
            "static int k = 1; namespace N { int f() { return k; }\nstatic int k = 2; }", "o[0] = N::f()"
        ),
        "`k`, which is declared again",
    ),
    "later-function.comp": (
        compute(f"{_NEXT} namespace N {{ int f() {{ return next(); }}\n{_NEXT} }}", "o[0] = N::f()"),
        "`next`, which is declared again",
    ),
    "later-local.comp": (
        in_body("int sum = k, k = sum + 5", "static int k;"),
        "`k`, which is declared again",
    ),
    "wide-enumerator.comp": (compute("enum E { A = 0x80000000 };"), "`A`"),
    "wide-atomic.comp": (in_body("raw.InterlockedMin(0, 5ll)"), "`InterlockedMin` with a `int64_t`"),
    "integer-matrices.comp": (in_body("int2x2 m = 1; m = mad(m, m, m)"), "`mad` of the matrix type"),
    "base-or-global.comp": (
        compute(
            f"{_NEXT} struct B {{ int count; }}; struct S : B {{ int get() {{ return count; }} }};",
            "S s; s.get()",
        ),
        "two scopes have that name",
    ),
    "used-namespace.comp": (
        in_body(
            "o[0] = f(1)",
            "namespace N { int f(int x) { return 1; } } using namespace N; int f(float x) { return 2; }",
        ),
        "two scopes have that name",
    ),
    "arguments-namespace.comp": (
        in_body(
            "N::S s = (N::S)0; f(s, 1)",
            f"namespace N {{ {_PAIR} void f(S s, int k) {{}} }} void f(N::S s, float k) {{}}",
        ),
        "two scopes have that name",
    ),
    "intrinsic-in-a-namespace.comp": (
        compute(
            "namespace N { int abs(float x) { return 7; } int f() { return abs(1.5); } }", "o[0] = N::f()"
        ),
        "the intrinsic `abs`",
    ),
    "half-argument.comp": (
        in_body("o[0] = f((half)1)", "int f(int64_t x) { return 1; } int f(bool3 x) { return 2; }"),
        "whose overload `half` or `min16` may decide",
    ),
    "half-parameter.comp": (
        in_body("o[0] = f(o[1])", "int f(half x) { return 1; } int f(float3 x) { return 2; }"),
        "whose overload `half` or `min16` may decide",
    ),
    "bool-swizzle.comp": (
        in_body("b[0].m.zx = true", "struct S { bool3 m; }; RWStructuredBuffer<S> b;"),
        "the swizzle `zx` of bools",
    ),
    "short-vector.comp": (
        in_body("float3 v = select((int1)o[1], o[2].xxx, 1)"),
        "a vector with one component",
    ),
    "derived-items.comp": (
        in_body("D d[2] = {(D)0, {1, 2}}", "struct B { int a; }; struct D : B { int b; };"),
        "a list that fills a derived struct",
    ),
    "folded-away.comp": (
        in_body("int k = 0; o[0] = 1 || k++", rule="hlsl.version = 2018"),
        "a constant and a `||`",
    ),
    "literal-sign.comp": (in_body("o[0] = sign(~32)"), "`sign` of literals"),
    "assigned-bit-field.comp": (in_body("B b; o[0] = b.a = 12", _BITS), "a change to a bit field"),
    "counted-bit-field.comp": (in_body("B b = (B)0; o[0] = (int)--b.a", _BITS), "a change to a bit field"),
    "shift-by-size.comp": (in_body("o[0] = -40 >> ~sizeof(int)"), "shifted by a `sizeof`"),
    "short-bits.comp": (
        in_body("o[0] = countbits((int16_t)o[1])", rule="hlsl.types_16bit = true"),
        "`countbits` of a `int16_t`",
    ),
    "raw-bools.comp": (in_body("S s = (S)0; raw.Store(0, s)", "struct S { bool2 a; };"), "`Store` of `s`"),
    "indexed-cast.comp": (in_body("o[0] = ((float3)uint3(1u, 2, 3))[2]"), "a subscript of a cast"),
    "short-constant.comp": (in_body("o[0] = -(min16uint)7"), "more than 16 bits"),
    "later-type.comp": (in_body("T a = -1; typedef uint T; o[0] = a < 0", "typedef int T;"), "`T`"),
    "both-sides.comp": (in_body("int k = 1; o[k++] = k"), "changes and uses `k`"),
    "both-sides-by-calls.comp": (in_body("o[next()] = next()", _NEXT), "changes and uses `count`"),
    "both-sides-by-prototype.comp": (
        (in_body("o[count] = f()", f"{_NEXT} int f();")[0] + "int f() { return next(); }", ""),
        "changes and uses `count`",
    ),
    "changing-initializer.comp": (
        compute(f"{_NEXT} static int k = next();"),
        "initialiser that changes `count`",
    ),
    "changed-object.comp": (
        (in_body("o[0] = s.get()", _POKED)[0] + "void poke() { s.a = 5; }", ""),
        "a method of `s.a`",
    ),
    "static-in-a-block.comp": (compute("cbuffer C { static const float k = 2; float b; };"), "`static`"),
    "raw-array.comp": (in_body("A a = raw.Load<A>(0)", "typedef float3 A[2];"), "`Load<A>`"),
    "subpass.frag": (
        stage(f"{_SUBPASS} float4 main() : SV_Target {{ return t.SubpassLoad(); }}"),
        "subpass input",
    ),
    "doubling-structs.comp": (
        compute("struct S0 { int a; };" + "".join(f"struct S{n + 1} {{ S{n} a, b; }};" for n in range(60))),
        "100,000 members",
    ),
    "target-changed.comp": (in_body("count += next()", _NEXT), "changes and uses `count`"),
    "scaled-vector.comp": (in_body("float2 v = next() * float2(next(), 1)", _NEXT), "uses `count`"),
    "same-element.comp": (
        in_body("int a[2] = {1, 2}; f(a[raw.Load(0)], a[0])", "void f(inout int a, inout int b) {}"),
        "two `out` arguments",
    ),
    "call-in-a-branch.comp": (
        in_body("o[0] = o[1] > 0 ? next() : 1", _NEXT, "hlsl.version = 2018"),
        "`?:` that changes `count`",
    ),
    "deep-brackets.comp": (in_body(f"o[0] = {'(' * 5000}1{')' * 5000}"), "limit of 100"),
    "deep-calls.comp": (in_body(f"o[0] = {'raw.Load(' * 5000}1{')' * 5000}"), "limit of 100"),
    "deep-blocks.comp": (in_body("for (;;) {" * 5000 + "}" * 5000), "limit of 100"),
    "deep-structs.comp": (compute("struct S {" * 5000 + "};" * 5000), "limit of 100"),
    "deep-condition.comp": (compute(f"#if {'(' * 5000}1{')' * 5000}\n#endif"), "limit of 100"),
    "deep-macros.comp": (
        (f"#define F(x) x\n{'F(' * 200}1{')' * 200}\n{compute('')[0]}", ""),
        "limit of 100",
    ),
    "many-tokens.comp": (
        (f"#define F(x) {'x ' * 200}\nF(F(F(F(F(1)))))\n{compute('')[0]}", ""),
        "limit of 2,000,000 tokens",
    ),
    "branches.comp": (in_body("int k = 0; o[0] = o[1] > 0 ? k++ : 1", rule="hlsl.version = 2018"), "`?:`"),
    "syntax.comp": (compute("float4 tint = ;"), "syntax error"),
    "in-a-macro.comp": (compute("static half3 h = half3(1, 2, 3, 4, 5);"), "E3"),
    "some-locations.frag": (
        stage("struct S { [[vk::location(1)]] float a : A; float b : B; };", _RETURNS),
        "`b`",
    ),
    "in-out.vert": (stage("void main(in out float4 p : SV_Position) { p *= 2; }"), "`in out`"),
    "derived.frag": (stage("struct B { float a : A; }; struct S : B { float b : B; };", _RETURNS), "`S`"),
    "built-in.frag": (
        stage('struct S { [[vk::builtin("HelperInvocation")]] bool a : A; };', _RETURNS),
        "Helper",
    ),
    "patch.tesc": (stage("float constants(uint id : SV_PrimitiveID) : A { return 0; }", _HULL), "`id`"),
}
CRASHES = "[numthreads(1, 1, 1)] bool helper() { return true; }", "o[0] = helper()"
INVALID = "RWStructuredBuffer<bool3> flags;", "flags[0] = true"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sources = {f"{name}.hlsl": source for name, (source, _) in REFUSED.items()}
    sources |= {"crashes.comp.hlsl": compute(*CRASHES), "invalid.comp.hlsl": compute(*INVALID)}
    return Built(tmp_path_factory.mktemp("refusals"), sources)


@pytest.mark.parametrize("name", REFUSED)
def test_a_construct(built, name):
    error = built.messages(f"{name}.hlsl")[0]
    assert REFUSED[name][1] in error.text
    assert error.line == 2
    assert "`[tools] dxc`" in error.text


@pytest.mark.parametrize(("name", "text"), [("crashes", "crashed"), ("invalid", "not valid")])
def test_slangs_own_failures_get_the_advice_too(built, name, text):
    (error,) = built.messages(f"{name}.comp.hlsl")
    assert text in error.text
    assert "`[tools] dxc`" in error.text


def test_the_place_is_in_the_include_and_the_branch_that_is_taken(workspace):
    header = "#if !ON\ntemplate<typename T> T f();\n#else\n\n"
    header += "#define GENERIC template\nGENERIC<typename T> T g();\n#endif\n"
    workspace.write({"a.comp.hlsl": compute('#include "lib/a.hlsli"')[0], "lib/a.hlsli": header})
    (error,) = workspace.configure("defines.ON = 1").errors()
    assert error.startswith("lib/a.hlsli:6: error: Slang cannot compile `template`")
    assert error.endswith("a.comp.hlsl:2: note: included from here")


def test_what_is_switched_off_or_only_looks_alike_is_not_refused(workspace):
    head = f'{_PAIR}\n#if 0\ntemplate\n#pragma push_macro("A")\n#endif\n// __has_include, (S)1'
    body = "S zero = (S)0.0f, same = (S)(zero); S both[2] = {zero, (S)(0)}; same = (S)both[1 - 1];"
    body += 'o[0] = sizeof(S) * 2 + same.a.x; printf("(S)1 template")'
    workspace.write({"a.comp.hlsl": compute(head, body)[0]}).build_well()


@pytest.mark.parametrize("end", ["struct S {", "half f() { return 1;", "[[vk::binding(1,", "/* open"])
def test_a_file_that_stops_short_has_its_error_on_the_last_line(workspace, end):
    source = f"[numthreads(1, 1, 1)]\nvoid main() {{\n{end}\n\n"
    error = workspace.write({"a.comp.hlsl": source}).errors()[0]
    assert error.startswith("a.comp.hlsl:3: error: ")
