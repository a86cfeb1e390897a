"""A change to a type that is loaded from a raw buffer, or stored in one, is breaking."""

import pytest

from shader_assets.layout import manifest
from shader_assets.layout.diff import compare
from shader_assets.source.raw_types import raw_types

HEAD = "RWByteAddressBuffer data; struct P { float3 at; uint id; }; struct Other { int n; };"
P = {"P": [("at", "float3"), ("id", "uint")]}


def found(code, head=HEAD):
    return raw_types(f"{head}\n{code}", "column_major", False)


@pytest.mark.parametrize(
    "code",
    [
        "void f() { Other o; float x = data.Load<P>(0).at.x; }",
        "void f() { data.Store<P>(0, (P)0); }",
        "void f() { data.Store(0, (P)0); }",
        "void f() { P a, b[2]; data.Store(min(0, 4), b[1]); }",
        "void f() { P a = {1, 2}, b = a; data.Store(0, b); }",
        "extension P { void save() { data.Store(0, this); } }",
        "void f(Other o, inout P p) { data.Store(0, p); }",
        "void f(P p, P q) { data.Store(0, (true ? p : q)); }",
        "StructuredBuffer<P> all; void f() { data.Store(0, all.Load(1)); }",
        "P make(Other o); void f() { Other o; data.Store(0, make(o)); }",
        "struct Both { P p; Other o; }; void f(Both both) { data.Store(0, both.p); }",
        "P make(); void f() { let a = make(); var b = a; data.Store(0, b); }",
        "void f() { let p = data.LoadAligned<P>(0); }",
        "template <typename T> T get() { return data.Load<T>(0); } void f() { get<P>(); }",
        "template <typename T> void put(T v) { data.Store(0, v); } void f(P p) { put(p); }",
        "template <class T> struct Pool { T at(uint i) { return data.Load<T>(i); } }; static Pool<P> pool;",
        "T get<T>() { return data.Load<T>(0); } U first<U : IPlain>() { return get<U>(); } P p = first<P>();",
        "struct Raw { template <typename T> T get() { return data.Load<T>(0); } }; P p = raw.get<P>();",
    ],
)
def test_each_way_to_name_the_type(code):
    assert found(code) == P


def test_words_and_members_are_no_types():
    code = "void f(P p) { data.Store(0, p.id); data.Store3(4, asuint(p.at)); data.Load<uint2>(0); }"
    assert found(code) == {}


def test_a_type_has_all_that_decides_its_layout():
    head = """ByteAddressBuffer data; static const uint N = 2; enum Kind : uint16_t { A, B, COUNT };
        typedef float4x3 Bone; using Pair = vector<half, N>; typedef struct { int n; } Plain;
        namespace fx { struct Base { double time; }; }
        #pragma pack_matrix(row_major)
        struct T : fx::Base {
            static const int M = N + 1; float a, b[M][COUNT] : WEIGHT; uint bits : 3; Kind kind; Bone bone;
            column_major float2x2 turn; Pair pair; Plain plain; struct { int x; } inner;
            float sum() { float local = a; return local; }
        };"""
    assert found("T t = data.Load<T>(0); half4 h = data.Load<half4>(0);", head) == {
        "Bone": [("", "row_major float4x3")],
        "Kind": [("", "uint16_t")],
        "Pair": [("", "vector<half,2>")],
        "Plain": [("n", "int")],
        "T": [
            ("", "fx::Base"),
            ("a", "float"),
            ("b", "float[3][2]"),
            ("bits", "uint:3"),
            ("kind", "Kind"),
            ("bone", "row_major Bone"),
            ("turn", "column_major float2x2"),
            ("pair", "Pair"),
            ("plain", "Plain"),
            ("inner", "unnamed"),
        ],
        "T.unnamed": [("x", "int")],
        "fx.Base": [("time", "double")],
        "half4": [],
    }


@pytest.mark.parametrize("use", ["data.Load<TYPE>(0);", "TYPE w; data.Store(0, w);"])
def test_a_templates_arguments_are_part_of_the_type(use):
    head = f"{HEAD} static const int N = 2; template <typename T, int M> struct W {{ T v[M]; }};"
    code = f"void f() {{ {use.replace('TYPE', 'W<half, N>')} }}"
    assert found(code, head) == {"W": [("v", "T[M]")], "W<half,2>": []}


def test_slangs_own_forms_and_a_struct_in_a_function():
    code = """public struct G<T, let N : int> : IThing { public var a : T[N]; [Range(0, 1)] float b = 1;
            property float c { get { return b; } } __init() { b = 2; } }
        void f() { struct Local { G<P, 2> g; }; data.Load<Local>(0); }"""
    assert found(code) == P | {"G": [("a", "T[N]"), ("b", "float")], "Local": [("g", "G<P,2>")]}


def test_a_length_without_a_plain_value_still_follows_its_constants():
    code = "const uint A = {}; const uint B = max(A, 1); struct T {{ int n[B]; }}; data.Load<T>(0);"
    assert found(code.format(2)) != found(code.format(3))


TYPES = """#define TAPS float2
    struct Inner { TAPS taps; };
    struct Light { float3 at; float range; Inner inner; };"""
MAIN = """#include "types.h"
    [[vk::binding(0)]] ByteAddressBuffer lights; [[vk::binding(1)]] RWByteAddressBuffer results;
    struct Result { float a; float b; };
    [shader("compute")] [numthreads(1, 1, 1)] void main() {
        Light light = lights.Load<Light>(0);
        Result result; result.a = light.range * 2; result.b = light.inner.taps[1];
        results.Store(0, result);
    }"""
EDITS = {
    "body": ("* 2", "* 3", "code", "the code changed"),
    "order": (
        "float3 at; float range;",
        "float range; float3 at;",
        "breaking",
        "Light, in a raw buffer, has `float range` where it had `float3 at`",
    ),
    "inner": (
        "TAPS float2",
        "TAPS int2",
        "breaking",
        "Inner, in a raw buffer, has `int2 taps` where it had `float2 taps`",
    ),
    "stored": (
        "float b;",
        "int b;",
        "breaking",
        "Result, in a raw buffer, has `int b` where it had `float b`",
    ),
}


def check_edits(workspace, suffix):
    """Builds the shader and each edit of it, checks the verdicts, and returns the shader's raw types."""
    for name, (old, new, *_) in {"same": ("", ""), **EDITS}.items():
        workspace.write(
            {f"{name}/a.{suffix}": MAIN.replace(old, new), f"{name}/types.h": TYPES.replace(old, new)}
        )
    workspace.build_well()

    def read(name):
        path = workspace.out / f"vulkan1.3/shaders/{name}/a.{suffix}.main.json"
        return manifest.decode(path.read_bytes(), name)

    for name, (_, _, change, detail) in EDITS.items():
        verdict = compare(read("same"), read(name))
        assert verdict.change == change and detail in verdict.details
    return read("same").raw_types


@pytest.mark.parametrize("suffix", ["hlsl", "slang"])
def test_verdicts(workspace, suffix):
    assert [kind.name for kind in check_edits(workspace, suffix)] == ["Inner", "Light", "Result"]


def test_a_type_from_an_imported_module(workspace):
    main = MAIN.replace('#include "types.h"', "import types;")
    workspace.write({"a.slang": main, "types.slang": TYPES}).build_well()
    assert workspace.manifest("a.slang.main")["raw_types"][0] == {
        "name": "Inner",
        "parts": [["taps", "float2"]],
    }
