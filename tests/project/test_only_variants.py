"""`only_variants` builds the listed variants alone, and leaves names and enums as they are declared."""

import json
import random
from itertools import product

import pytest

from shader_assets.errors import ConfigError
from tests.outputs.hosts import built, run_cpp, run_rust
from tests.support.projects import fragment

VERTEX = "#version 450\nvoid main() {}"
SHADERS = dict.fromkeys(["lit.frag", "sky.frag", "ui.frag", "plain.frag"], fragment()) | {"lit.vert": VERTEX}
RULES = """
[[rules]]
match = "lit.frag"
variants = { FOG = [0, 1], N = [1, 4] }
[[rules]]
match = "lit.vert"
variants.FOG = [{ defined = false }, 1]
[[rules]]
match = "sky.frag"
variants.N = [1, 8]
[[rules]]
match = "ui.frag"
variants = [{ name = "low" }, { name = "high" }]
"""
LIT = "lit.frag.FOG-0.N-1 lit.frag.FOG-0.N-4 lit.frag.FOG-1.N-1 lit.frag.FOG-1.N-4"
VERT, SKY, UI = (
    "lit.vert.FOG-1 lit.vert.FOG-undefined",
    "sky.frag.N-1 sky.frag.N-8",
    "ui.frag.high ui.frag.low",
)


def modules(workspace):
    return {path.name.removesuffix(".spv") for path in workspace.out.rglob("*.spv")}


def test_what_each_kind_of_list_keeps(workspace):
    workspace.write(SHADERS)
    for value, kept in {
        "[{ FOG = 1, N = 1 }, { N = 1, FOG = true }]": f"lit.frag.FOG-1.N-1 lit.vert.FOG-1 sky.frag.N-1 {UI}",
        "[{ FOG = false }]": f"lit.frag.FOG-0.N-1 lit.frag.FOG-0.N-4 lit.vert.FOG-undefined {SKY} {UI}",
        "[{ N = [4, 8] }, 'low']": f"lit.frag.FOG-0.N-4 lit.frag.FOG-1.N-4 {VERT} sky.frag.N-8 ui.frag.low",
        "{ N = 8.0 }": f"{VERT} sky.frag.N-8 {UI}",
        "{ 'sky.frag' = [{ N = 1 }], 'lit.*' = [] }": f"sky.frag.N-1 {UI}",
        "{ '**' = [], 'ui.frag' = [{ name = 'high' }], 'lit.vert' = [{}] }": f"{VERT} ui.frag.high",
        "false": f"{LIT} {VERT} {SKY} {UI}",
    }.items():
        workspace.configure(f"warnings = 'hide'\nonly_variants = {value}\n{RULES}").build_well()
        assert modules(workspace) == {"plain.frag", *kept.split()}, value


def test_a_file_is_followed_and_a_nearer_setting_and_exclusions_win(workspace):
    more = "[[rules]]\nmatch = 'sky.frag'\nonly_variants = false\n"
    more += "[[rules]]\nmatch = 'lit.frag'\nexclude_variants = { FOG = 0 }\n"
    workspace.write(SHADERS).configure(f"warnings = 'hide'\nonly_variants = 'used.json'\n{RULES}{more}")
    workspace.write({"used.json": '[{"N": 4}, {"N": 8}, "low"]'}).build_well()
    others = {"plain.frag", "ui.frag.low", *f"{VERT} {SKY}".split()}
    assert modules(workspace) == {"lit.frag.FOG-1.N-4", *others}
    workspace.write({"used.json": '[{"N": 4, "FOG": 0}, {"FOG": 1, "N": 8}, "low"]'}).build_well()
    assert modules(workspace) == others


def test_a_profile_has_its_own_list_and_select_cannot_undo_it(workspace):
    settings = "variants.N = [1, 2]\nprofiles.release = { only_variants = [{ N = 2 }] }"
    workspace.write({"a.frag": fragment("N")}).configure(settings)
    workspace.build_well(profile="release")
    assert [path.name for path in workspace.root.glob("build-release/**/*.spv")] == ["a.frag.N-2.spv"]
    with pytest.raises(ConfigError, match="what `only_variants` leaves out"):
        workspace.build(profile="release", select=["a.frag.N-1"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"N": 1},\n{"FOGG": 1}]', "used.json:2: error: [1].FOGG: no shader that this is for has the axis"),
        (
            '[{"N": 1},\n{"N": [1, 5]}]',
            "used.json:2: error: [1].N: no variant has N = 5; the values are 1, 4",
        ),
        ('{"sky.frag":\n[{"N": 4}]}', "used.json:2: error: sky.frag[0].N: no variant has N = 4"),
        ('{"plain.frag": [{"N": 4}]}', "none has variants"),
        ('["low",\n"lo"]', "used.json:2: error: [1]: no variant has name = lo"),
        ("[]", "used.json:1: error: the list is empty"),
        ("[\n3]", "used.json:2: error: [0]: expected a table of axes and values"),
        ('[{"N": []}]', "an axis needs at least one value"),
    ],
)
def test_a_mistake_is_reported_with_its_line(workspace, text, message):
    workspace.write(SHADERS | {"used.json": text}).configure(f"only_variants = 'used.json'\n{RULES}")
    with pytest.raises(ConfigError) as error:
        workspace.build()
    assert message in str(error.value)


def test_entry_points_are_named_in_a_table(workspace):
    kernels = "".join(f"[numthreads(1, 1, 1)] void {name}() {{}}\n" for name in "abc")
    used = "{ 'k.slang:a' = [{ N = 2, M = 1 }], 'k.slang:b' = [], 'gone.frag' = [] }"
    settings = f"variants.N = [1, 2]\nentry_variants.a.M = [0, 1]\nonly_variants = {used}"
    result = workspace.write({"k.slang": kernels}).configure(settings).build_well()
    assert modules(workspace) == {"k.slang.a.M-1.N-2", "k.slang.c.N-1", "k.slang.c.N-2"}
    assert "only_variants.gone.frag: no shader matches" in str(result.diagnostics)


def test_host_code_finds_just_the_listed_among_more_variants_than_could_be_built(workspace):
    axes, pick = [f"A{n:02}" for n in range(40)], random.Random(1)
    rows = [[pick.randrange(2) for _ in axes] for _ in range(6)]
    used = {"a.frag": [dict(zip(axes, row, strict=True)) for row in rows[:4]], "b.frag": []}
    settings = "only_variants = 'used.json'\n[sets.demo.variants]\n" + "".join(
        f"{a} = [0, 1]\n" for a in axes
    )
    files = {"a.frag": fragment("+".join(axes)), "b.frag": fragment(), "used.json": json.dumps(used)}
    folder = built(workspace, settings, files)
    calls = "".join(
        f"show(variants::{shader}_frag::find_by_values({str(row)[1:-1]}));"
        for shader, row in product("ab", rows)
    )
    cpp = 'using namespace demo::vulkan1_3; auto show = [](auto m) { std::puts(m ? m->name : "none"); };'
    rust = """use demo::variants; assert_eq!(variants::b_frag::A39::_1 as u32, 1);
        let show = |module: Option<&demo::Module>| println!("{}", module.map_or("none", |m| m.name));"""
    found = run_cpp(folder, cpp + calls).decode().split()
    assert found == run_rust(folder, rust + calls).decode().split()
    assert set(found[:4]) == modules(workspace) and found[4:] == ["none"] * 8
    for name, row in zip(found[:4], rows, strict=False):
        assert list(map(int, workspace.manifest(name, shader_set="demo")["variant"].values())) == row

    workspace.write({"used.json": '[{"A00": 1}]'})
    with pytest.raises(ConfigError, match="matches more variants than the limit"):
        workspace.build()


VARYING = "\n#if FOG\nlayout(location = 0) {} float fog;\n#else\nfloat fog;\n#endif\n"
FOGGY = {
    "a.vert": f"#version 450{VARYING.format('out')}void main() {{ fog = 1; gl_Position = vec4(0); }}",
    "a.frag": fragment(
        "fog * N", f"{VARYING.format('in')}#if FOG\nlayout(binding = 0) uniform sampler2D s;\n#endif\n"
    ),
}


def pipeline_names(workspace):
    return set(json.loads(workspace.outputs()["vulkan1.3/shaders_pipelines.json"])["pipelines"])


def test_an_excluded_combination_is_no_link_error_but_a_built_one_is(workspace):
    settings = """emit = ["glsl", "cpp-layout"]\ntargets = ["vulkan1.3", "webgpu"]\nvariants.FOG = [0, 1]
        sets.shaders.pipelines.a = ["a.vert", "a.frag"]\n[[rules]]\nmatch = "a.frag"\nvariants.N = [1, 4]
        exclude_variants = [{ FOG = 0, N = 4 }, { FOG = 1, N = 1 }]"""
    workspace.write(FOGGY).configure(settings).build_well()
    # The third pairs the vertex shader with fog and the fragment shader without, which fit.
    assert pipeline_names(workspace) == {"a.FOG-0.N-1", "a.FOG-1.N-4", "a.FOG-1.N-1"}
    result = workspace.write({"a.vert": FOGGY["a.vert"].replace("location = 0", "location = 1")}).build()
    assert "pipeline a.FOG-1: location 0: input `fog` has no matching output" in str(result.diagnostics)
    assert "a.FOG-0" not in str(result.diagnostics)


@pytest.mark.parametrize(
    ("vertex", "pixel", "used"),
    [
        ("[{ name = 'still' }, { name = 'skinned' }]", "[{ name = 'low' }]", "['still', 'low']"),
        ("{ FOG = [{ defined = false }, 1] }", "{ FOG = [0, 1] }", "[{ FOG = false }]"),
    ],
)
def test_stages_that_declare_other_values_keep_their_pipeline(workspace, vertex, pixel, used):
    settings = f"""only_variants = {used}\nsets.shaders.pipelines.a = ["a.vert", "a.frag"]
        rules = [{{ match = "a.vert", variants = {vertex} }}, {{ match = "a.frag", variants = {pixel} }}]"""
    workspace.write({"a.vert": VERTEX, "a.frag": fragment()}).configure(settings).build_well()
    assert pipeline_names(workspace) == {"a"}


def test_a_packs_readers_keep_the_enums_of_a_shader_that_is_not_in_use(workspace):
    settings = "emit = ['cpp-pack', 'rust-pack']\nvariants.N = [1, 8]\nonly_variants = { 'b.frag' = [] }"
    workspace.write(dict.fromkeys(["a.frag", "b.frag"], fragment("N"))).configure(settings).build_well()
    for pattern, start in (("*.h", "namespace variants::b_frag {"), ("*.rs", "pub mod b_frag {")):
        assert any(start in path.read_text() for path in workspace.out.rglob(pattern)), pattern


@pytest.mark.parametrize(
    ("used", "pipelines"),
    [
        ("[{ FOG = 0, N = 1 }, { FOG = 1, N = 4 }]", 2),
        ("{ 'a.vert' = [{ FOG = 0 }] }", 1),
        ("{ 'a.vert' = [{ FOG = 0 }], 'a.frag' = [{ FOG = 1 }] }", 0),
        ("{ 'a.vert' = [] }", 0),
    ],
)
def test_only_variants_that_go_together_are_linked(workspace, used, pipelines):
    settings = f"""emit = ["glsl", "cpp-layout"]\ntargets = ["vulkan1.3", "webgpu"]\nonly_variants = {used}
        variants.FOG = [0, 1]\nrules = [{{ match = "a.frag", variants.N = [1, 4] }}]
        sets.shaders.pipelines.a = ["a.vert", "a.frag"]"""
    workspace.write(FOGGY).configure(settings).build_well()
    document = json.loads(workspace.outputs().get("vulkan1.3/shaders_pipelines.json", '{"pipelines": {}}'))
    assert len(document["pipelines"]) == pipelines
