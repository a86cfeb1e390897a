"""`one_module` keeps a file's entry points in one module, which runs and reads as their own modules do."""

import json
import re
import struct

import pytest

import shader_assets
from shader_assets.compilers.slang import api
from shader_assets.layout.compare_paths import compare_paths
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from tests.support import stand_ins
from tests.support.gpu import run_compute
from tests.support.kernels import measured
from tests.support.one_module import ENTRIES, SOURCE, check_manifest, check_runs
from tests.support.projects import compute
from tests.support.tools import disassemble

ON = 'one_module = true\nhlsl.compiler = "slang"\n'
KERNEL = '[shader("compute")] [numthreads(1, 1, 1)] void'
TWO = f"RWStructuredBuffer<uint> io;\n{KERNEL} a() {{ io[0] = 1; }}\n{KERNEL} b() {{ io[0] = 2; }}\n"
PIPELINES = """[sets.shaders.pipelines]
lit = ["a.slang:place", "a.slang:shade"]
plain = ["a.slang:place", "a.slang:flat"]
"""


def names(workspace, module):
    return [entry["name"] for entry in workspace.manifest(module)["entry_points"]]


def slangs_own(source, *arguments):
    words = ["a.slang", "-target", "spirv", "-profile", "spirv_1_6", "-fvk-use-entrypoint-name", *arguments]
    module, log = api.run(words, {"a.slang": source.encode()}.get)
    assert module, log
    return module


@pytest.mark.parametrize("name", ["a.slang", "a.hlsl"])
def test_the_module_runs_and_its_manifest_has_all_that_separate_ones_have(workspace, name):
    workspace.write({name: SOURCE}).configure('entry_name = "source"\nhlsl.compiler = "slang"').build_well()
    apart = [workspace.manifest(f"{name}.{entry}") for entry in ENTRIES]
    workspace.configure(ON).build_well()
    modules = [path for path in workspace.outputs() if "/shaders/" in path]
    assert sorted(modules) == [f"vulkan1.3/shaders/{name}.json", f"vulkan1.3/shaders/{name}.spv"]
    check_runs(workspace.module(name))
    check_manifest(workspace.manifest(name), apart)


@pytest.mark.parametrize(
    "settings",
    [
        'optimize = "performance"\nstrip = true',
        'debug = "source"\nsymbols_to = "symbols"\noptimize = "size"',
        'debug = true\nedits = ["robust-access"]',
    ],
)
def test_it_survives_the_edit_step(workspace, settings):
    workspace.write({"a.slang": SOURCE}).configure(ON + settings).build_well()
    check_runs(workspace.module("a.slang"))
    assert workspace.manifest("a.slang")["entry_points"][2]["inputs"][1]["semantic"] == "NORMAL0"


def test_a_slangc_gives_the_same_module(workspace):
    workspace.write({"a.slang": TWO}).configure(ON).build_well()
    expected = workspace.outputs()
    workspace.configure(f"{ON}tools.slangc = '{stand_ins.slangc(workspace.top / 'bin')}'").build_well()
    assert workspace.outputs() == expected


def test_shared_code_and_recursive_types_are_kept_once_as_in_slangs_own_module(workspace):
    source = f"""
        struct Node {{ Node* next; Leaf* leaf; }};
        struct Leaf {{ Node* parent; uint value; }};
        [[vk::push_constant]] Node* first;
        RWStructuredBuffer<uint> io;
        uint last(Node* node) {{ while (node.next != nullptr) node = node.next; return node.leaf.value; }}
        {KERNEL} a() {{ io[0] = last(first); }}
        {KERNEL} b() {{ io[1] = first.leaf.parent.leaf.value + last(first); }}"""
    workspace.write({"a.slang": source}).configure(f'{ON}compiler_args.slang = ["-O0"]').build_well()
    ours, theirs = disassemble(workspace.module("a.slang")), disassemble(slangs_own(source, "-O0"))
    for word in ("= OpFunction ", "OpTypeStruct", "OpTypeForwardPointer", "OpVariable"):
        assert ours.count(word) == theirs.count(word), word


def test_pointers_to_different_structs_of_one_name_stay_apart(workspace):
    source = f"""
        struct Link<T> {{ Link<T>* next; T value; }};
        RWStructuredBuffer<uint64_t> io;
        {KERNEL} a() {{ io[0] = ((Link<uint>*)io[1]).next.value; }}
        {KERNEL} b() {{ io[0] = ((Link<uint64_t>*)io[1]).next.value; }}"""
    workspace.write({"a.slang": source}).configure(ON).build_well()
    targets = workspace.manifest("a.slang")["referenced"]
    assert sorted(block["members"][1]["type"] for block in targets) == ["uint32", "uint64"]


def test_parameters_of_entry_points_have_the_bindings_of_slangs_own_module(workspace):
    source = f"""
        struct Part {{ RWStructuredBuffer<uint> inner; }};
        RWStructuredBuffer<uint> io;
        typedef RWStructuredBuffer<uint> Data;
        {KERNEL} a(uniform Data x, uniform Data idle, ParameterBlock<Part> p, uniform uint k) {{
            x[0] = k + io[0] + p.inner[0];
        }}
        {KERNEL} b(uniform Data x, ParameterBlock<Part> p, uniform uint2 j) {{ x[0] = j.y + p.inner[0]; }}"""
    workspace.write({"a.slang": source}).configure(ON).build_well()
    module, manifest = workspace.module("a.slang"), workspace.manifest("a.slang")
    uses = [
        [entry.uses for entry in reflect(Module.parse(m)).entry_points] for m in (module, slangs_own(source))
    ]
    assert uses == [[((0, 0), (0, 1), (1, 1)), ((0, 3), (2, 3))]] * 2
    assert [(d["name"], d["used_by"]) for d in manifest["descriptors"] if d["set"] == 0] == [
        ("io", [0]),
        ("a.entryPointParams.x", [0]),
        ("a.entryPointParams.idle", []),
        ("b.entryPointParams.x", [1]),
    ]
    assert [(block["size"], block["used_by"]) for block in manifest["push_constants"]] == [(4, [0]), (8, [1])]
    buffers = {(0, 3): bytes(4), (1, 1): bytes(4), (2, 3): struct.pack("I", 40)}
    assert run_compute(module, buffers, push=struct.pack("2I", 1, 2), entry="b")[0, 3] == struct.pack("I", 42)


@pytest.mark.parametrize(
    "source",
    [
        f"""ParameterBlock<Part> whole;
        {KERNEL} a() {{ whole.io[0] = 1; }}
        {KERNEL} b(uniform RWByteAddressBuffer x) {{ whole.io[0] = x.Load(0) + x.Load<uint2>(8).y; }}
        {KERNEL} c(uniform RWByteAddressBuffer x) {{ whole.io[0] = x.Load(0); }}""",
        f"""RWStructuredBuffer<RWStructuredBuffer<uint>.Handle> handles;
        {KERNEL} a(ParameterBlock<Part> p) {{ p.io[0] = handles[0][0]; }}
        {KERNEL} b(ParameterBlock<Part> p) {{ p.io[1] = handles[0][0]; }}
        {KERNEL} c() {{ handles[0][0] = 1; }}""",
    ],
    ids=["block", "heap"],
)
def test_parameters_move_other_resources_for_all_entry_points_as_in_slangs_own_module(workspace, source):
    source = f"struct Part {{ RWStructuredBuffer<uint> io; }};\n{source}"
    workspace.write({"a.slang": source}).configure(ON).build_well()
    ours, theirs = (reflect(Module.parse(m)) for m in (workspace.module("a.slang"), slangs_own(source)))
    assert [entry.uses for entry in ours.entry_points] == [entry.uses for entry in theirs.entry_points]
    listed = {(d["set"], d["binding"]) for d in workspace.manifest("a.slang")["descriptors"]}
    assert listed == {(d.set, d.binding) for d in theirs.descriptors}
    workspace.write({"b.slang": TWO}).configure(f'{ON}compiler_args.slang = ["-obfuscate"]')
    (error,) = workspace.errors()
    assert error.startswith("a.slang:") and "-obfuscate hides the names" in error


def test_a_buffer_is_kept_once_although_slang_repeats_its_type_for_one_entry_point(workspace):
    source = f"""
        struct Item {{ uint values[3]; }};
        RWStructuredBuffer<Item> io;
        [[vk::push_constant]] Item given;
        {KERNEL} a() {{ io[0].values[0] = 1; }}
        {KERNEL} b() {{ io[0] = given; }}"""
    workspace.write({"a.slang": source}).configure(ON).build_well()
    assert [(d["name"], d["used_by"]) for d in workspace.manifest("a.slang")["descriptors"]] == [
        ("io", [0, 1])
    ]
    push = struct.pack("3I", 4, 5, 6)
    assert run_compute(workspace.module("a.slang"), {(0, 0): bytes(12)}, push=push, entry="b")[0, 0] == push


def test_counters_that_would_share_a_binding_are_an_error_without_dxc(workspace):
    source = f"""RWStructuredBuffer<uint> x;
        /**/ RWStructuredBuffer<uint> y;
        {KERNEL} a() {{ x.IncrementCounter(); }}
        {KERNEL} b() {{ y.IncrementCounter(); }}"""
    (error,) = workspace.write({"a.hlsl": source}).configure(ON).errors()
    assert "`counter.var.x` in a and `counter.var.y` in b have the same; state it with" in error
    workspace.write({"a.hlsl": source.replace("/**/", "[[vk::counter_binding(5)]]")}).build_well()
    assert [d["binding"] for d in workspace.manifest("a.hlsl")["descriptors"]] == [0, 1, 2, 5]


def test_all_get_the_memory_model_that_one_needs_as_in_slangs_own_module(workspace):
    source = f"""
        using namespace linalg;
        globallycoherent RWStructuredBuffer<float> io;
        RWStructuredBuffer<float> tiles;
        [[vk::push_constant]] float* source;
        typealias Tile = CoopMat<float, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixAccumulator>;
        {KERNEL} a() {{ io[0] = *source; }}
        {KERNEL} b() {{ Tile(1.0).Store<CoopMatMatrixLayout.RowMajor>(tiles, 0, 16); }}"""
    workspace.write({"a.slang": source}).configure(ON).build_well()
    ours, theirs = disassemble(workspace.module("a.slang")), disassemble(slangs_own(source))
    assert all("OpMemoryModel PhysicalStorageBuffer64 Vulkan" in text for text in (ours, theirs))
    assert re.search("OpStore .* MakePointerAvailable", ours)


def test_variants_conditions_entries_copies_and_packs(workspace):
    optional = f"{TWO}#if MORE\n{KERNEL} c() {{ io[0] = 3; }}\n#endif\n"
    workspace.write({"a.slang": optional, "b.slang": SOURCE, "c.comp": compute()})
    workspace.configure(f"""{ON}emit = ["pack"]
        copy_to = "copies/{{stem}}.{{entry}}.{{stage}}.{{variant}}.spv"
        rules = [
            {{ match = "a.slang", variants.MORE = [0, 1] }},
            {{ match = "b.slang", entries = ["flat", "place"], entry_name = "main" }},
        ]""").build_well()
    assert [names(workspace, f"a.slang.MORE-{n}") for n in (0, 1)] == [["a", "b"], ["a", "b", "c"]]
    assert names(workspace, "b.slang") == ["main", "main"]
    copies = sorted(path.name for path in (workspace.root / "copies").iterdir())
    assert copies == ["a.comp.MORE-0.spv", "a.comp.MORE-1.spv", "b.spv", "c.comp.comp.spv"]
    packed = shader_assets.read_pack(workspace.out / "vulkan1.3" / "shaders.pack")["a.slang.MORE-1"]
    assert run_compute(packed, {(0, 0): bytes(4)}, entry="c")[0, 0] == struct.pack("I", 3)
    assert workspace.build_well().compiled == []


def test_a_pipeline_takes_only_the_entry_points_that_it_lists(workspace):
    def tables():
        found = json.loads((workspace.out / "vulkan1.3" / "shaders_pipelines.json").read_text())["pipelines"]
        return found, [[stage.pop("module") for stage in one["stages"]] for one in found.values()]

    workspace.write({"a.slang": SOURCE}).configure(f'entry_name = "source"\n{PIPELINES}').build_well()
    apart = tables()[0]
    workspace.configure(f'{ON}emit = ["cpp-layout", "cpp-reload", "rust"]\n{PIPELINES}').build_well()
    assert tables() == (apart, [["a.slang", "a.slang"]] * 2)

    workspace.write({"a.slang": SOURCE.replace("scaled(io[0])", "scaled(io[0]) + flags[0].low")})
    workspace.build_well(out=workspace.top / "new")
    assert compare_paths(workspace.out, workspace.top / "new")[0].change == "code"
    workspace.write(
        {"a.slang": SOURCE.replace("flat()", "flat(\nint4 odd : COLOR1)").replace(" 7;", " odd;")}
    )
    (error,) = workspace.errors()
    line = SOURCE[: SOURCE.index("flat()")].count("\n") + 2
    assert error.startswith(f"a.slang:{line}: error: pipeline plain: location 0") and "a.slang:place" in error


def test_each_entry_point_is_measured_in_its_pipelines_or_else_alone(workspace):
    workspace.write({"a.slang": SOURCE}).configure(f'{ON}gpus = ["navi21"]\n{PIPELINES}')
    found = measured(workspace.build_well())["a.slang"].measurements
    assert {(one.pipeline, one.entry) for one in found if one.figures} == {
        *(("lit", "place"), ("lit", "shade"), ("plain", "place"), ("plain", "flat")),
        *((None, "twice"), (None, "snap")),
    }


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("entry_variants.b.N = [1, 2]", "b has variants of its own, by `entry_variants`"),
        ('entry_name = "main"', "a and b would both be the compute shader `main`"),
        ('targets = ["webgpu"]', "a module for webgpu has one entry point, and `one_module` would give it"),
        ('emit = ["wgsl"]', "a translation has one entry point, and `one_module` gives this module 2"),
        ('emit = ["faset"]', "`one_module = false`"),
        (
            'edits = [{ pass = "rename-entry", from = "b", to = "c" }]\n'
            'sets.shaders.pipelines.p = ["a.slang:b"]',
            "pipeline p: no module of a.slang has b",
        ),
    ],
)
def test_what_one_module_rules_out_is_an_error(workspace, settings, words):
    errors = workspace.write({"a.slang": TWO}).configure(ON + settings).errors()
    assert errors and all(error.startswith("a.slang:") and words in error for error in errors)


def test_a_translation_takes_the_only_entry_point_or_the_chosen_one(workspace):
    workspace.write({"a.slang": TWO, "b.slang": TWO.rpartition(KERNEL)[0]})
    workspace.configure(f'{ON}emit = ["wgsl"]\nrules = [{{ match = "a.slang", cross.wgsl.entry = "b" }}]')
    workspace.build_well()
    texts = [(workspace.out / "vulkan1.3" / "shaders" / f"{name}.slang.wgsl").read_text() for name in "ab"]
    assert "fn b(" in texts[0] and "fn a(" not in texts[0] and "fn a(" in texts[1]


@pytest.mark.parametrize(
    "last",
    [
        f"{KERNEL} c() {{\n io[0] = WaveActiveSum(io[1]); }}",
        '[vk::constant_id(0)] const int N = 1;\n[shader("compute")] [numthreads(N, 1, 1)] void c() {}',
        '[shader("fragment")] float4 c(\n[vk::location(0)] float u : A,\n[vk::location(0)] float v : B)'
        " : SV_Target { return u * v; }",
    ],
    ids=["code", "mode", "input"],
)
def test_an_invalid_entry_point_is_reported_at_its_line(workspace, last):
    source = TWO + last
    workspace.write({"a.slang": source}).configure(f'{ON}targets = ["vulkan1.0"]')
    together = workspace.errors()
    apart = workspace.configure('targets = ["vulkan1.0"]').errors()
    assert together and [error.split()[0] for error in together] == [error.split()[0] for error in apart]
