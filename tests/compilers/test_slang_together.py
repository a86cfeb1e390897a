"""Entry points that share a check, and files that share imports, against each entry point compiled alone."""

import gc
import itertools
import weakref
from functools import partial

import pytest
from msgspec import structs

from shader_assets.compilers.slang import api as slang_api
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.slang import imports
from shader_assets.compilers.slang.batches import compile_units
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.layout.declared import with_unused_declarations
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from shader_assets.steps.compile import _batches

DRAW = {"vs": "vertex", "fs": "fragment"}
RUN = {"run": "compute"}
ALONE = "compiler_args.slang = ['-O1']"
"""Slang's default, but any argument gives each entry point a compile of its own."""


def drawing(head="", vertex="at", fragment="v.colour", parameters=""):
    return f"""{head}
        struct Varyings {{ float4 at : SV_Position; float4 colour : COLOR; }};
        [shader("vertex")] Varyings vs(float4 at : POSITION) {{ return {{ {vertex}, at }}; }}
        [shader("fragment")] float4 fs(Varyings v{parameters}) : SV_Target {{ return {fragment}; }}
    """


def computing(head, value):
    main = f'[shader("compute")] [numthreads(1, 1, 1)] void run() {{ results[0] = {value}; }}'
    return f"{head}\nRWStructuredBuffer<float> results;\n{main}\n"


GLOBALS = """
    struct Camera { float4x4 view; }; struct Material { Texture2D map; float4 tint; };
    struct Push { float4 p; };
    ConstantBuffer<Camera> camera; Sampler2D picture; ParameterBlock<Material> material; uniform float gain;
    RWTexture2D<float4> idle; AppendStructuredBuffer<int> list; [[vk::push_constant]] Push push;
    [[vk::constant_id(3)]] const int COUNT = 2; [[vk::input_attachment_index(0)]] SubpassInput before;
"""
SOURCES = {
    "globals": drawing(GLOBALS, "mul(camera.view, at)", "picture.Sample(v.colour.xy) * COUNT"),
    "unused input": drawing(GLOBALS, fragment="1"),
    "own uniform": drawing("Sampler2D idle;", fragment="v.colour * k", parameters=", uniform float k"),
    "unused own uniform": drawing(parameters=", uniform float k"),
    "unused own texture": drawing(parameters=", uniform Texture2D map"),
    "own texture": drawing("Sampler2D idle;", fragment="v.colour + t[0]", parameters=", uniform Texture2D t"),
    "global input": drawing("in float4 extra : EXTRA;"),
    "raw buffer": drawing("ByteAddressBuffer raw;", "at * raw.Load(0)"),
    "pointer": drawing("struct N { float4 v; }; uniform uint64_t address;", "((N*)address).v"),
    "atomic image": drawing(
        "RWTexture2D<uint> hits; uint hit() { uint n; InterlockedAdd(hits[0], 1, n); return n; }",
        fragment="v.colour * hit()",
    ),
    "bit fields": drawing("struct B { uint a : 3; uint b : 5; }; ConstantBuffer<B> bits;", "at * bits.b"),
    "second target": drawing("Sampler2D idle;").replace("SV_Target", "SV_Target1"),
}


def units_of(path, entries, target="vulkan1.3", **options):
    unit = Unit(path, None, target, CompileOptions(**options), language="slang")
    return [structs.replace(unit, entry=entry, stage=stage) for entry, stage in entries.items()]


def reading(files, look_ups, path):
    look_ups.add(path)
    return files[path].encode() if path in files else None


def seen(compiled):
    """All that later steps take from it."""
    real, declared = (reflect(Module.parse(m), compiled.facts) for m in (compiled.spirv, compiled.declared))
    return compiled.spirv, compiled.warnings, with_unused_declarations(real, declared)


def as_alone(units, files):
    """Compiles them together, and holds the results and look-ups to those of each one alone."""
    look_ups = set()
    results = compile_units(units, partial(reading, files, look_ups), edited=False)
    for unit, result in zip(units, results, strict=True):
        own = set()
        assert seen(result) == seen(slang.compile_unit(unit, b"", partial(reading, files, own)))
        assert look_ups == own
    return [result.spirv for result in results]


@pytest.fixture
def linkages(monkeypatch):
    """Those made during the test, each with whether it is still open."""
    made = {}

    class Counted(slang_api.Linkage):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            made[self] = True

        def close(self):
            assert made[self]
            made[self] = False
            super().close()

    monkeypatch.setattr(slang_api, "Linkage", Counted)
    monkeypatch.setattr(imports, "_kept", {})
    return made


@pytest.mark.parametrize("name", SOURCES)
def test_modules_and_layouts(name):
    as_alone(units_of("a.slang", DRAW), {"a.slang": SOURCES[name]})


def test_ray_tracing():
    source = """
        struct Hit { float3 colour; }; RaytracingAccelerationStructure scene; RWTexture2D<float3> image;
        [shader("raygeneration")] void start() {
            Hit hit = {}; RayDesc ray = {}; TraceRay(scene, 0, 255, 0, 0, 0, ray, hit); image[0] = hit.colour;
        }
        [shader("miss")] void sky(inout Hit hit, uniform float3 blue) { hit.colour = blue; }
    """
    as_alone(units_of("a.slang", {"start": "raygen", "sky": "miss"}), {"a.slang": source})


def test_another_target_and_options():
    units = units_of("a.slang", DRAW, "vulkan1.0", entry_name="source", scalar_layout=True)
    as_alone(units, {"a.slang": SOURCES["globals"]})


def test_a_file_that_takes_pointers_is_left_to_be_compiled_alone():
    files = {"a.slang": drawing("struct P { float4 *n; }; ConstantBuffer<P> p;", "*p.n")}
    assert (
        compile_units(units_of("a.slang", DRAW), partial(reading, files, set()), edited=False) == [None] * 2
    )


def test_one_link_gives_all_entry_points_their_unused_globals_unless_passes_need_the_code():
    units, read = units_of("a.slang", DRAW), partial(reading, {"a.slang": SOURCES["globals"]}, set())
    vertex, fragment = compile_units(units, read, edited=False)
    assert vertex.declared == fragment.declared
    alone = [slang.compile_unit(unit, b"", read).declared for unit in units]
    assert [each.declared for each in compile_units(units, read, edited=True)] == alone


LIBRARY = {
    "lib/shade.slang": '#include "gain.h"\nimport base;\nstruct Light { float power; };\nSampler2D idle;\n'
    "float shade<T : IArithmetic>(T x) { return GAIN * base_level(); }",
    "lib/gain.h": "#ifndef GAIN\n#define GAIN 2\n#endif\n",
    "far/base.slang": "float base_level() { return 3; }",
}
TWICE = "extension Light {{ float twice() {{ return power * {}; }} }}"
USERS = {
    "fx/a.slang": computing(f"import shade;\n{TWICE.format(2)}", "Light(shade(1)).twice()"),
    "fx/b.slang": computing(f"import shade;\n{TWICE.format(5)}", "Light(shade(1.5)).twice()"),
    "fx/c.slang": computing('#include "c.h"\n#if 0\nimport gone;\n#endif', "shade(N)"),
    "fx/c.h": "import shade;\n#define N 1\n",
}


def user(path, **options):
    return units_of(path, RUN, include=("lib", "far"), **options)


def test_files_share_their_imports_in_any_order(linkages):
    for order in itertools.permutations(["fx/a.slang", "fx/b.slang", "fx/c.slang"]):
        for path in order:
            as_alone(user(path), LIBRARY | USERS)
        assert list(linkages.values()) == [True]
        imports._kept.popitem()[1].linkage.close()
        linkages.clear()


def test_a_file_does_not_see_what_an_earlier_one_declared(linkages):
    files = LIBRARY | USERS | {"fx/d.slang": computing("import shade;", "Light(1).twice()")}
    as_alone(user("fx/a.slang"), files)
    assert compile_units(user("fx/d.slang"), partial(reading, files, set()), edited=False) == [None]
    assert list(linkages.values()) == [False]


@pytest.mark.parametrize(
    "change",
    [
        {"lib/shade.slang": LIBRARY["lib/shade.slang"].replace("GAIN *", "GAIN +")},
        {"lib/gain.h": "#define GAIN 7\n"},
        {"far/base.slang": "float base_level() { return 4; }"},
        {"lib/base.slang": "float base_level() { return 5; }"},
        {"fx/shade.slang": "float shade(float x) { return 11; }"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_no_changed_or_nearer_file_is_served_from_memory(linkages, change):
    units, files = user("fx/c.slang"), LIBRARY | USERS
    first = as_alone(units, files)
    assert as_alone(units, files | change) != first
    assert as_alone(units, files) == first
    assert list(linkages.values()) == [False, False, True]


@pytest.mark.parametrize(
    "change",
    [
        {"fx/c.slang": USERS["fx/c.slang"].replace("shade(N)", "shade(N) + 1")},
        {"fx/c.h": "import shade;\n#define N 1) + (1\n"},
        {"fx/c.h": '#pragma once\n#include "c.h"\nimport shade;\n#define N 1) + (2\n'},
    ],
)
def test_an_edit_of_the_importing_file_keeps_the_imports_and_is_seen(linkages, change):
    units, files = user("fx/c.slang"), LIBRARY | USERS
    first = as_alone(units, files)
    assert as_alone(units, files | change) != first
    assert as_alone(units, files) == first
    assert list(linkages.values()) == [True]


def test_a_struct_of_the_importing_file_is_not_remembered_by_its_name(linkages):
    for member in ("float a;", "float4 before; float a;", "int a;"):
        head = f"import shade;\nstruct S {{ {member} }}; ConstantBuffer<S> s;"
        as_alone(user("fx/s.slang"), LIBRARY | {"fx/s.slang": computing(head, "shade(s.a) + s.a")})
    assert list(linkages.values()) == [True]


@pytest.mark.parametrize("gone", LIBRARY)
def test_a_deleted_import_is_missed(linkages, gone):
    units, files = user("fx/c.slang"), LIBRARY | USERS
    first = as_alone(units, files)
    left = {path: text for path, text in files.items() if path != gone}
    assert compile_units(units, partial(reading, left, set()), edited=False) == [None]
    assert as_alone(units, files) == first


def test_a_finished_compile_does_not_hold_its_files():
    read = partial(reading, {"a.slang": computing("", 1)}, set())
    held = weakref.ref(read)
    gc.disable()
    try:
        assert slang_api.run(slang.arguments(units_of("a.slang", RUN)[0]), read)[0]
        del read
        assert held() is None
    finally:
        gc.enable()


def test_other_defines_and_folders_have_their_own_modules(linkages):
    files = LIBRARY | USERS | {"ui/c.slang": computing("import shade;", "shade(1)")}
    files["ui/shade.slang"] = "float shade(float x) { return 11; }"
    groups = [user("fx/c.slang"), user("fx/c.slang", defines=(("GAIN", "9"),)), user("ui/c.slang")]
    assert len({as_alone(units, files)[0] for units in groups * 2}) == len(linkages) == 3


def test_imports_of_an_included_part_of_the_module_are_recorded(linkages):
    files = LIBRARY | {"fx/m.slang": computing("module m;\nimport base;\n__include part;", "part()")}
    files["fx/part.slang"] = "implementing m;\nimport shade;\nfloat part() { return shade(1); }"
    assert as_alone(user("fx/m.slang"), files) == as_alone(user("fx/m.slang"), files)


def test_an_import_with_a_warning_is_tried_once_until_it_is_mended(linkages):
    files = LIBRARY | USERS | {"far/base.slang": "float base_level() { int x = 1.5; return x; }"}
    for path in ("fx/a.slang", "fx/b.slang"):
        assert compile_units(user(path), partial(reading, files, set()), edited=False) == [None]
    as_alone(user("fx/b.slang"), LIBRARY | USERS)
    assert list(linkages.values()) == [False, True]


def test_what_a_worker_keeps_is_bounded(linkages, monkeypatch):
    monkeypatch.setattr(imports, "FILES_IN_A_LINKAGE", 2)
    read = partial(reading, LIBRARY | USERS, set())
    for _ in range(5):
        assert all(compile_units(user("fx/a.slang"), read, edited=False))
    assert list(linkages.values()) == [False, False, True]
    for gain in range(imports.LINKAGES_KEPT + 2):
        assert all(compile_units(user("fx/a.slang", defines=(("GAIN", str(gain)),)), read, edited=False))
    assert sum(linkages.values()) == imports.LINKAGES_KEPT


def test_each_module_counts_as_compiled_once(workspace):
    workspace.write({"a.slang": drawing(fragment="v.colour * N")}).configure("variants = { N = [1, 2] }")
    assert workspace.build_well().compiled == ["a.slang"] * 4
    assert workspace.configure("variants = { N = [1, 2, 3] }").build_well().compiled == ["a.slang"] * 2


def test_a_file_is_checked_at_most_eight_times_however_many_entry_points_it_has():
    for count, sizes in {3: [3], 20: [8, 8, 4], 64: [8] * 8, 100: [13] * 7 + [9]}.items():
        units = units_of("a.slang", {f"k{number}": "compute" for number in range(count)})
        assert list(map(len, batches := _batches(units))) == sizes
        assert list(itertools.chain(*batches)) == units


def test_a_pass_can_name_the_entry_point(workspace):
    rule = "edits = [{ pass = 'rename-entry', from = 'main', to = 'draw' }]"
    workspace.write({"a.slang": SOURCES["globals"]}).configure(rule).build_well()
    assert workspace.manifest("a.slang.fs")["entry_points"][0]["name"] == "draw"


def test_messages_and_outcomes_are_those_of_each_entry_point_alone(workspace):
    files = {
        "good.slang": SOURCES["globals"],
        "syntax.slang": drawing(fragment="v."),
        "one_wrong_stage.slang": drawing(vertex="ddx(at)"),
        "one_fails_to_link.slang": drawing("extern float4 elsewhere();", "elsewhere()"),
        "one_warns.slang": drawing().replace("float4 at : SV_Position", "float4 at : WHERE"),
        "one_crashes.slang": drawing(
            "struct P { float4x4 *p; };", fragment="mul(*own.p, v.colour)", parameters=", uniform P own"
        ),
        "helper_crashes.slang": drawing("[numthreads(1, 1, 1)] float4 helper() { return 1; }", "helper()"),
        "calls.slang": drawing(fragment="vs(v.colour).colour"),
        "generic.slang": drawing("interface I { float4 f(); }; type_param T : I; uniform T t;", "t.f()"),
        "swallowed.slang": b"// \x83\\\n\n" + drawing().encode(),
        "missing.slang": drawing("import gone;"),
        "warning_import.slang": drawing("import warns;"),
        "warns.slang": "int half_of(int x) { int y = 1.5; return x * y; }",
        "bad_text.slang": drawing("import utf16;"),
        "utf16.slang": "int x;".encode("utf-16-le"),
    }
    together = workspace.write(files).build()
    outputs = workspace.outputs()
    alone = workspace.configure(ALONE).build()
    assert {"syntax.slang", "one_wrong_stage.slang", "one_fails_to_link.slang"} <= set(alone.failed)
    assert sorted(map(str, together.diagnostics)) == sorted(map(str, alone.diagnostics))
    assert (together.failed, together.compiled) == (alone.failed, alone.compiled)
    assert outputs == workspace.outputs()
