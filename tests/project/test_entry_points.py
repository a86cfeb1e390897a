"""Entry points that a file's own text does not show, with Slang as the compiler of both languages."""

import psutil
import pytest

from shader_assets.builder import Builder
from shader_assets.project import discovery
from shader_assets.project.model import Settings
from shader_assets.rebuilder import Rebuilder

BUFFER = "[[vk::binding(0)]] RWStructuredBuffer<uint> dst;\n"
KERNEL = '#define KERNEL(n) [shader("compute")] [numthreads(n, 1, 1)] void k##n() { dst[0] = n; }\n'


def kernel(name, size=1, attribute='[shader("compute")]'):
    return f"{attribute} [numthreads({size}, 1, 1)] void {name}() {{ dst[0] = {size}; }}\n"


PASSES = {
    "passes.slang": f"module passes;\n__include\n  parts.blur_pass;\n{BUFFER}{kernel('clear')}",
    "parts/blur-pass.slang": f'\ufeffimplementing "../passes";\r\n__include "deep";\r\n{kernel("blur", 2)}',
    "parts/deep.slang": f'implementing "../passes";\n{kernel("deep", 3)}',
}


def modules(workspace):
    return {path.name.removesuffix(".spv") for path in workspace.out.rglob("*.spv")}


def entries(planned):
    return {shader.path: dict(shader.entries) for shader in planned.project.sets[0].shaders}


def plan(workspace):
    return Builder(workspace.root, cache=workspace.cache, jobs=1).plan()


@pytest.fixture
def no_processes(monkeypatch):
    return lambda: monkeypatch.setattr("shader_assets.engine.process.start", pytest.fail)


@pytest.mark.parametrize("setting", ["", 'entries = ["clear", "blur", "deep"]'])
def test_entry_points_in_parts_belong_to_the_module(workspace, setting):
    workspace.write(PASSES).configure(f'{setting}\n[sets.shaders]\npipelines.p = "passes.slang:blur"')
    assert workspace.build_well().diagnostics == []
    sizes = {name: workspace.workgroup(name) for name in modules(workspace)}
    assert sizes == {"passes.slang.clear": 1, "passes.slang.blur": 2, "passes.slang.deep": 3}


def test_classify_knows_a_module_from_its_parts():
    files = {path: text.encode() for path, text in PASSES.items()}
    found = [discovery.classify(path, Settings(), files.get) for path in files]
    assert [each and list(dict(each.entries)) for each in found] == [["clear", "blur", "deep"], None, None]


def test_entry_points_from_macros_includes_and_other_attributes(workspace):
    vertex = "float4 vs() : SV_Position { return 1; }"
    workspace.write(
        {
            "lib/kernel.h": BUFFER + KERNEL,
            "lib/body.h": BUFFER + kernel("body"),
            "macro.slang": '#include "lib/kernel.h"\nKERNEL(1) KERNEL(2)',
            "macro.hlsl": '#include "lib/kernel.h"\n#ifdef __spirv__\nKERNEL(4)\n#endif',
            "threads.hlsl": "#define THREADS [numthreads(8, 8, 1)]\nTHREADS void CS() {}",
            "named.slang": BUFFER + kernel("GIVEN"),
            "stage.slang": f'#define STAGE "vertex"\n[shader(STAGE)] {vertex}',
            "between.slang": '#define N(n) [numthreads(n, 1, 1)]\n[shader("compute")] N(2) void cs() {}',
            "branches.slang": '[shader("compute")]\n#if defined(A)\nvoid a()\n#else\nvoid b()\n#endif\n{}',
            "include.slang": '#include "lib/body.h"\n#ifdef NO\n#include "lib/kernel.h"\nKERNEL(9)\n#endif',
            "by_name.hlsl": '#define BODY "lib/body.h"\n#include BODY',
            "built_name.hlsl": '#define SAME(x) x\n#include SAME("lib/body.h")',
            "alone.slang": f"{BUFFER}[NumThreads(4)] func cs() -> void {{ dst[0] = 1; }}",
            "spelled.slang": f'[[sha\\\nder("ver" "tex")]] {vertex}',
            "method.slang": "namespace a::b { struct K { [numthreads(1, 1, 1)] static void cs() {} }; }",
            "both.vert.hlsl": BUFFER + vertex.replace("vs", "main") + kernel("cs", attribute=""),
        }
    )
    workspace.configure('defines = { GIVEN = "given" }').build_well()
    assert modules(workspace) == {
        *("macro.slang.k1", "macro.slang.k2", "macro.hlsl.k4", "threads.hlsl.CS", "named.slang.given"),
        *("stage.slang.vs", "between.slang.cs", "branches.slang.b", "include.slang.body"),
        *("by_name.hlsl.body", "built_name.hlsl.body", "alone.slang.cs", "spelled.slang.vs"),
        *("method.slang.a.b.K.cs", "both.vert.hlsl.main", "both.vert.hlsl.cs"),
    }


def test_each_variant_gets_the_entry_points_that_it_has(workspace):
    workspace.write({"a.slang": f"{BUFFER}{KERNEL}KERNEL(1)\n#if WIDE\nKERNEL(2)\n#endif"})
    workspace.configure("variants = { WIDE = [0, 1] }").build_well()
    assert modules(workspace) == {"a.slang.k1.WIDE-0", "a.slang.k1.WIDE-1", "a.slang.k2.WIDE-1"}


def test_entries_for_a_whole_set_reach_includes_and_macros(workspace):
    body = BUFFER + kernel("cs", attribute="")
    files = {"a.hlsl": '#include "body.h"', "body.h": body, "b.hlsl": f"{BUFFER}{KERNEL}KERNEL(2)"}
    workspace.write(files | {"caller.hlsl": '#include "call.h"', "call.h": "int f() { return cs(); }"})
    found = entries(plan(workspace.configure('entries = ["cs", "k2"]')))
    assert found == {"a.hlsl": {"cs": "compute"}, "b.hlsl": {"k2": "compute"}}


def test_plain_files_are_planned_without_a_process(workspace, no_processes):
    no_processes()
    workspace.write(
        {
            "common.hlsl": f"#ifndef ONCE\n#define ONCE\n{BUFFER}{KERNEL}#define N 8\n#endif",
            "a.hlsl": f'#include "common.hlsl"\n{kernel("cs", "N")}#if X\n{kernel("x")}#endif',
            "b.comp.hlsl": '#define VALUE 1\n#include "body.hlsl"',
            "body.hlsl": BUFFER + "[numthreads(1, 1, 1)] void main() { dst[0] = VALUE; }",
            "c.slang": """
                [numthreads(1, 1, 1)] void ts() { if (true) {} DispatchMesh(1, 1, 1, payload); }
                [outputtopology("line")] [numthreads(1, 1, 1)] void ms() {}
                [RootSignature("UAV(u0); [x]"), numthreads(1, 1, 1)] void cs() {}
                [patchconstantfunc("constants")] [outputtopology("line")] Point hs() {}
            """,
            "d.frag.slang": '[shader("vertex")] float4 vs() {}\nfloat4 main() {}',
        }
    )
    planned = plan(workspace)
    assert entries(planned) == {
        "a.hlsl": {"cs": "compute", "x": "compute"},
        "b.comp.hlsl": {"main": "compute"},
        "c.slang": {"ts": "task", "ms": "mesh", "cs": "compute", "hs": "tessellation_control"},
        "d.frag.slang": {"vs": "vertex", "main": "fragment"},
    }
    assert planned.project.warnings == ()


def test_the_compilers_answer_is_cached_and_its_worker_ended(workspace, no_processes):
    before = set(psutil.Process().children())
    first = entries(plan(workspace.write(PASSES)))
    assert set(psutil.Process().children()) <= before
    no_processes()
    assert entries(plan(workspace)) == first


def test_a_file_that_cannot_be_preprocessed_fails_alone(workspace):
    files = {"a.slang": f'{KERNEL}#include "gone.h"\nKERNEL(1)', "b.slang": BUFFER + kernel("cs")}
    (error,) = workspace.write(files).errors()
    assert error.startswith("a.slang:2: error") and "gone.h" in error
    assert modules(workspace) == {"b.slang.cs"}


@pytest.mark.parametrize(
    ("files", "settings", "warning"),
    [
        ({}, 'entries = ["clear", "deep"]', "blur-pass.slang:1: warning: no module is built for blur"),
        ({}, 'entries = ["clear", "blur", "deep", "blurr"]', "no file has blurr"),
        ({"lost.slang": f"implementing passes;\n{kernel('lost')}"}, "", "no shader takes in this part"),
        ({"g.slang": "[numthreads(1, 1, 1)] void g<let N : int>() {}"}, "", "no module is built for g"),
        ({"i.slang": f"#ifndef I\n{kernel('i')}#endif"}, 'entries = ["clear", "blur", "deep"]', "for i:"),
        ({}, 'rules = [{ match = "passes.slang", entries = ["clear"] }]', None),
    ],
)
def test_an_entry_point_is_left_out_silently_only_by_a_rule_for_its_file(workspace, files, settings, warning):
    warnings = plan(workspace.write(PASSES | files).configure(settings)).project.warnings
    assert [warning in str(each) for each in warnings] == ([True] if warning else [])


def test_a_watch_plans_again_when_another_file_changes_the_entry_points(workspace):
    files = {"a.slang": f'#include "h.h"\n{kernel("cs")}', "lib/h.h": BUFFER, "b.slang": '#include "h.h"'}
    workspace.write(files).configure('include = ["lib"]')
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        rebuilder = Rebuilder(builder)

        def after(files):
            workspace.write(files)
            return rebuilder.plan(rebuilder.files.recorder.changes())

        def names(files):
            return {path: list(found) for path, found in entries(after(files)).items()}

        assert after({}) is after({"lib/h.h": f"{BUFFER}int helper() {{ return 1; }}"})
        optional = f'{BUFFER}#include "on.h"\n#if ON\n{kernel("more")}#endif'
        assert names({"lib/h.h": optional, "lib/on.h": "#define ON 0"}) == {"a.slang": ["cs"]}
        assert names({"lib/on.h": "#define ON 1"}) == {"a.slang": ["cs", "more"], "b.slang": ["more"]}
        assert names({"h.h": BUFFER}) == {"a.slang": ["cs"]}
        assert names({"c.slang": BUFFER + kernel("own", attribute="")})["c.slang"] == ["own"]
        assert names({"b.slang": '#include "c.slang"'}) == {"a.slang": ["cs"], "b.slang": ["own"]}


def test_a_file_that_may_hide_entry_points_and_cannot_be_preprocessed_is_an_error(workspace):
    workspace.write(
        {"h.slang": "#define SAME(x) x\n#include SAME(0)", "m.hlsl": '#include "gone.h"\nKERNEL(1)'}
    )
    first, second = workspace.errors()
    assert "cannot tell whether h.slang has" in first and "cannot tell whether m.hlsl has" in second
    workspace.configure("exclude = ['h.slang', 'm.hlsl']").build_well()


CAT = "#define CAT(a, b) a##b\n"
ASSEMBLED = {
    "a.slang": f'{CAT}[CAT(sha, der)("compute")] [CAT(num, threads)(2, 1, 1)] void run() {{}}',
    "b.hlsl": "#define COUNT(what) [num##what(2, 1, 1)]\nCOUNT(threads) void run() {}",
    "c.hlsl": f"{CAT}#define SIZE_2 [numthreads(2, 1, 1)]\nCAT(SIZE_, 2) void run() {{}}",
    "d.hlsl": "#define WITH(name, n) [name(n, 1, 1)]\nWITH(numthreads, 2) void run() {}",
    "e.slang": "#define MARK(text) [text]\nMARK(numthreads(2, 1, 1)) void run() {}",
    "f.hlsl": '#include "cat.h"\n#define JOIN(a, b) CAT(a, b)\n[JOIN(HEAD, threads)(2, 1, 1)] void run() {}',
    "h.hlsl": "#define WITH(name, n) [name(n, 1, 1)]\n#define TWO WITH(numthreads, 2)\nTWO void run() {}",
    "named/g.hlsl": f"{CAT}[numthreads(2, 1, 1)] void CAT(r, un)() {{}}",
}


def test_a_variable_with_an_attributes_name_makes_no_shader_of_a_header(workspace):
    head = "#ifndef T\n#error Define T first.\n#endif\n#define PI 3\n"
    headers = {
        "a.hlsl": "T reduce(uint numThreads) { return min(numThreads, 1); }",
        "b.hlsl": "#define GROUPS(n, numThreads) max(n / numThreads, 1)\nT f() { return GROUPS(9, 8); }",
        "c.slang": "T shade(Material shader, uint n) { return 1; }",
    }
    workspace.write({path: head + text for path, text in headers.items()})
    assert workspace.write({"d.slang": BUFFER + kernel("cs")}).errors() == []


def test_an_attribute_or_a_name_that_macros_put_together(workspace):
    settings = "defines.HEAD = 'num'\nrules = [{ match = 'named/*', entries = ['run'] }]"
    workspace.write(ASSEMBLED | {"cat.h": CAT}).configure(settings).build_well()
    assert {workspace.workgroup(f"{path}.run") for path in ASSEMBLED} == {2}


def test_pasting_that_cannot_give_an_attribute_starts_no_compiler(workspace, no_processes):
    no_processes()
    head = f"{CAT}Texture2D image : register(CAT(t, 3));\nstatic float s, h, a, d, e, r, num, threads;\n"
    workspace.write({"a.slang": head + BUFFER + kernel("run")})
    assert entries(plan(workspace)) == {"a.slang": {"run": "compute"}}
