"""Sources whose manifests need more than the module says. Slang and DXC are both tested against these."""

import struct

from tests.support.gpu import run_compute

_SETS_EACH_FIELD = """%s
[[vk::binding(0)]] RWStructuredBuffer<S> s; [[vk::binding(1)]] RWStructuredBuffer<int> negative;
[shader("compute")] [numthreads(1, 1, 1)] void main() { int ones = negative[99]; %s }
"""
BIT_FIELDS = {
    "words": (
        "struct S { uint a : 20; uint b : 12; uint c : 30; uint d : 3; float x; int e : 5; };",
        "a b c d e",
    ),
    "declarators": (
        "struct S { int a : 3, b : 0x4; vector<float, 2> v : V; uint c : 1u, x, d : 010; };",
        "a b c d",
    ),
    "typedefs": (
        "typedef int I; typedef I J; typedef uint integer; struct S { J a : 3; float x; integer b : 3; };",
        "a b",
    ),
    "macros": (
        "#define FIELD(name, bits) uint name : bits\n"
        "struct S { FIELD(a, 3); FIELD(b, 4); /* int c : 2; */ };",
        "a b",
    ),
    "constant-as-a-semantic": ("static const int N = 3; struct S { uint x : N; uint a : 3; };", "a"),
    "methods": ("struct S { uint a : 3; uint get() { return a > 1 ? a : 1; } uint b : 4; };", "a b"),
    "conditional-constant": (
        "struct S { static const int K = true ? 1 : 2; uint a : 3; uint b : 4; };",
        "a b",
    ),
    "namesakes": (
        "namespace A { struct T { uint a : 3; uint b : 4; }; } namespace B { struct T { int c : 9; }; }"
        "struct T { uint d : 5; uint e : 2; }; struct S { B::T x; T y; A::T z; };",
        "x.c y.d y.e z.a z.b",
    ),
    "nested": (
        "struct S { struct T { uint a : 3; uint b : 4; } t; uint c : 2; uint d : 2; };",
        "t.a t.b c d",
    ),
    "anonymous": ("typedef struct { uint a : 3; uint b : 4; } S;", "a b"),
    "derived": ("struct B { float x; }; struct S : B { uint b : 4; uint c : 4; };", "b c"),
}
"""The declaration of `S`, and its bit fields in order."""
MIXED_BIT_FIELDS = {
    "signs": ("struct S { uint a : 3; int b : 4; uint c : 5; };", "a b c"),
    "typedef-in-a-word": ("typedef uint U; struct S { U a : 3; uint b : 4; };", "a b"),
    "statics": ("struct S { uint a : 20; static const int K = 1; uint b : 8; uint c : 20; };", "a b c"),
}
"""Slang and DXC pack these differently."""


def bit_field_sources(cases, extension):
    sources = {}
    for name, (head, fields) in cases.items():
        body = "".join(
            f"s[{i}].{field} = ones; negative[{i}] = (float)s[{i}].{field} < 0 ? 1 : 0;"
            for i, field in enumerate(fields.split())
        )
        sources[f"{name}.{extension}"] = (_SETS_EACH_FIELD % (head, body), "")
    return sources


def _listed(members, start=0):
    for member in members:
        offset = start + member.offset
        yield from _listed(member.members or (), offset)
        for each in member.bit_fields:
            yield each.name, (2**each.width - 1) << (8 * offset + each.shift), each.signed


def check_bit_fields(built, name, fields):
    """The manifest has the bits that the shader sets for each field, and the sign that it reads."""
    (elements,) = built.layout(name).descriptors[0].members
    stride, names = elements.array_stride, [field.rpartition(".")[2] for field in fields.split()]
    after = run_compute(built.module(name), {(0, 0): bytes(1024), (0, 1): struct.pack("100i", *[-1] * 100)})
    words = [int.from_bytes(after[0, 0][i * stride : (i + 1) * stride], "little") for i in range(len(names))]
    signs = map(bool, struct.unpack_from(f"{len(names)}i", after[0, 1]))
    assert list(_listed(elements.members)) == list(zip(names, words, signs, strict=True))


_VERTEX = '[shader("vertex")]'
_OUT = "struct Out { float4 p : SV_Position; float2 uv : TEXCOORD0; };"
_COPIES = f"{_VERTEX} Out main(In i) {{ Out o; o.p = 0; o.uv = i.uv; return o; }}"
SEMANTICS = {
    "spelling": (
        f"{_OUT} struct In {{ float2 uv : TexCoord; float a : color01; }}; {_COPIES.replace('= 0', '= i.a')}",
        "TEXCOORD0 COLOR1 > TEXCOORD0",
    ),
    "inputs-only": (
        f"{_OUT} struct In {{ [[vk::location(2)]] float2 uv : TEXCOORD0; }}; {_COPIES}",
        "TEXCOORD0@ > TEXCOORD0",
    ),
    "through-a-macro": (
        f"#define AT(n) [[vk::location(n)]]\n{_OUT} struct In {{ AT(2) float2 uv : UV; }}; {_COPIES}",
        "UV0@ > TEXCOORD0",
    ),
    "switched-off": (
        f"{_OUT} struct Other {{ [[vk::location(1)]] float2 uv : UV; }}; struct In {{\n"
        "#ifdef VULKAN\n[[vk::location(2)]]\n#endif\n"
        f"/* [[vk::location(3)]] */ float2 uv : UV; }}; {_COPIES}",
        "UV0 > TEXCOORD0",
    ),
    "nested-typedef": (
        f"{_OUT} struct A {{ [[vk::location(2)]] float2 uv : UV; }}; typedef A B; struct In {{ B b; }};"
        + _COPIES.replace("i.uv", "i.b.uv"),
        "UV0@ > TEXCOORD0",
    ),
    "parameters": (
        f"{_VERTEX} float4 main(float a : A, [[vk::location(3)]] out float b : A) : SV_Position"
        "{ b = a; return 0; }",
        "A0 > A0@",
    ),
    "result": (
        "struct T { [[vk::location(1)]] float4 c : SV_Target; };"
        '[shader("pixel")] T main(float a : A) { T t; t.c = a; return t; }',
        "A0 > SV_TARGET0@",
    ),
    "on-a-struct": (
        "struct T { float a; float b; };"
        '[shader("pixel")] float4 main(T t : TEXCOORD3) : SV_Target1 { return t.a + t.b; }',
        "TEXCOORD3 TEXCOORD4 > SV_TARGET1",
    ),
    "stream": (
        f"{_OUT} struct G {{ float4 p : SV_Position; [[vk::location(4)]] float2 uv : TEXCOORD0; }};"
        '[shader("geometry")] [maxvertexcount(1)] void main(point Out i[1], inout PointStream<G> s)'
        "{ G g; g.p = i[0].p; g.uv = i[0].uv; s.Append(g); }",
        "TEXCOORD0 > TEXCOORD0@",
    ),
}
"""Each with its inputs and outputs. An `@` marks one that has a `vk::location`."""


def semantic_sources(extension):
    return {f"{name}.{extension}": (text, "") for name, (text, _) in SEMANTICS.items()}


def semantics(built, name):
    (entry,) = built.layout(name).entry_points
    sides = (entry.inputs, entry.outputs)
    return " > ".join(" ".join(f"{each.semantic}{'@' * each.located}" for each in side) for side in sides)
