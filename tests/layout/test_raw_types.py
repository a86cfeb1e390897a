"""A change to a type that is loaded from a raw buffer, or stored in one, is breaking."""

import ctypes

import pytest

from shader_assets.compilers.slang import api
from shader_assets.layout import manifest
from shader_assets.layout.diff import compare
from shader_assets.source.raw_types import raw_types

HEAD = "RWByteAddressBuffer data; struct P { float3 at; uint id; }; struct Other { int n; };"
P = {"P": [("at", "float3"), ("id", "uint")]}


def found(code, head=HEAD, entry=None):
    return raw_types(f"{head}\n{code}", "column_major", False, entry)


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


@pytest.mark.parametrize("value", ["h", "all[i + 1].h", "half4(c.xyz, 1)", "(half4)c"])
def test_a_built_in_type_that_store_infers(value):
    code = f"void f(int i, half4 h, float4 c) {{ data.Store(i, {value}); data.Store(8, floatBits(c.x)); }}"
    assert found(code) == {"half4": []}


LOAD = "{ return data.Load<P>(0); }"


@pytest.mark.parametrize(
    ("head", "use"),
    [
        (f"P get() {LOAD} P twice() {{ return get(); }}", "twice();"),
        (f"namespace fx {{ struct Pool {{ P read(int i); }}; P Pool::read(int i) {LOAD} }}", "pool.read(0);"),
        ("template <class T> T get() { return data.Load<T>(0); } P first() { return get<P>(); }", "first();"),
    ],
)
def test_a_function_counts_only_if_the_entry_point_may_call_it(head, use):
    assert found(f"{head} void main() {{ {use} }}", entry="main") == P
    assert found(f"{head} void main() {{}} void other() {{ {use} }}", entry="main") == {}


@pytest.mark.parametrize(
    "head",
    [
        f"struct Pool {{ P operator[](int i) {LOAD} }};",
        f"struct Pool {{ P operator()(int i) {LOAD} }};",
        f"struct Pool {{ __subscript(int i) -> P {{ get {LOAD} }} }};",
        f"struct Pool {{ public __init(int i) {LOAD} }};",
        f"struct Pool {{ property P first {{ get {LOAD} }} }};",
        f"P get() {LOAD} static P first = get();",
        f'P edges() {LOAD} [patchconstantfunc("edges")]',
        f"[BackwardDerivativeOf(f)] P back() {LOAD}",
    ],
)
def test_a_function_that_is_called_without_its_name(head):
    assert found(f"{head} void main() {{}}", entry="main") == P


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


def precompiled(source):
    """Returns the `.slang-module` that slangc would write for a module called `types`."""
    with api._request(
        ["types.slang", "-o", "types.slang-module"], {"types.slang": source.encode()}.get
    ) as made:
        assert made[1], made[2]
        code, size = api._library().spGetCompileRequestCode, ctypes.c_size_t()
        code.restype = ctypes.c_void_p
        return ctypes.string_at(code(ctypes.c_void_p(made[0]), ctypes.byref(size)), size.value)


def test_a_type_from_a_precompiled_module_changes_with_that_file(workspace):
    light = "public struct Light { public float a; public float range; };"
    loads = """public Light first(ByteAddressBuffer b) { return b.Load<Light>(0); }
        public T get<T>(ByteAddressBuffer b) { return b.Load<T>(0); }"""
    main = """import types; ByteAddressBuffer lights; RWStructuredBuffer<float> result;
        struct Own { float range; };
        [shader("compute")] [numthreads(1, 1, 1)] void main() { result[0] = USE.range; }"""
    cases = {
        "plain": (light, "lights.Load<Light>(0)"),
        "changed": (light.replace("float a", "int a"), "lights.Load<Light>(0)"),
        "inside": (light + loads, "first(lights)"),
        "generic": (light + loads, "get<Own>(lights)"),
        "none": (light, "Light(1, 2)"),
    }
    for name, (module, use) in cases.items():
        workspace.write({f"{name}/a.slang": main.replace("USE", use)})
        (workspace.root / name / "types.slang-module").write_bytes(precompiled(module))
    workspace.build_well()
    types = {name: workspace.manifest(f"{name}/a.slang.main")["raw_types"] for name in cases}
    names = [[kind["name"] for kind in kinds] for kinds in types.values()]
    assert names == [["Light"], ["Light"], ["Light"], ["Light", "Own"], []]
    assert types["plain"] != types["changed"]
