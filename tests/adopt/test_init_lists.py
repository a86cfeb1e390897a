"""`init` on ShaderMake lists."""

import re

import pytest

from shader_assets.adopt import config
from shader_assets.adopt.survey import survey
from shader_assets.adopt.tree import Tree
from shader_assets.builder import Builder
from tests.adopt.adopting import adopt, modules

KERNEL = "RWBuffer<float> o : register(u1);\n[numthreads({}, 1, 1)] void {}() {{ o[0] = sizeof(half); }}\n"


def carried(workspace, text, *, at="shaders.cfg", defines=None, files=("a.hlsl", "fx/b.hlsl")):
    """The draft's notes, and each module of its settings as `file entry stage DEFINE=value...`."""
    workspace.write({at: text} | dict.fromkeys(files, "// Its entry points are the list's to say.\n"))
    draft = survey(Tree(workspace.root, defines or {}), 0)
    with Builder(workspace.configure(config.render(draft)).root) as builder:
        [found] = builder.plan().project.sets
    described = []
    for shader in found.shaders:
        for module in shader.modules(shader.targets[0]):
            macros = sorted(dict(shader.settings.compile.defines + module.axes).items())
            words = [shader.path, module.entry, dict(shader.entries)[module.entry]]
            described.append(
                " ".join(words + [f"{name}={value}" for name, value in macros if value != "undefined"])
            )
    return [note for note in draft.notes if note.startswith(at)], sorted(described)


def test_a_list_builds_with_its_entry_names_shifts_and_types(workspace):
    files = {
        "Shaders.CFG": "a.hlsl -T cs -E {wide,narrow} -D N={2,3}\n"
        "a.hlsl -T cs -E lone -D N=5\n"
        "#ifdef MORE\nfx/kernel.inc -T cs\n#else\nunused.hlsl -T cs\n#endif\n"
        "bad.hlsl -T cs -D N={4,nonsense}\n",
        "a.hlsl": KERNEL.format("N", "narrow")
        + '#include "wide.hlsli"\n[numthreads(N, 1, 1)] void lone() {}\n'
        + "[numthreads(1, 1, 1)] void spare() {}",
        "wide.hlsli": "[numthreads(10 * N, 1, 1)] void wide() {}\n",
        "fx/kernel.inc": "RWStructuredBuffer<half> o : register(u1);\n"
        "[numthreads(MORE, 1, 1)] void main() { o[0] = 1; }",
        "unused.hlsl": KERNEL.format(1, "main"),
        "bad.hlsl": KERNEL.format("N", "main"),
    }
    report = adopt(workspace.write(files), "-DMORE=7")
    names = [name.removeprefix("vulkan1.3/shaders/") for name in modules(workspace)]
    assert {name: workspace.workgroup(name, "vulkan1.3") for name in names} == {
        "a.hlsl.lone.N-5": 5,
        "a.hlsl.narrow.N-2": 2,
        "a.hlsl.narrow.N-3": 3,
        "a.hlsl.wide.N-2": 20,
        "a.hlsl.wide.N-3": 30,
        "fx/kernel.inc.main": 7,
    }
    assert workspace.manifest("a.hlsl.wide.N-2", "vulkan1.3")["entry_points"][0]["name"] == "wide"
    manifest = workspace.manifest("fx/kernel.inc.main", "vulkan1.3")
    assert manifest["descriptors"][0]["binding"] == 401 and "float16" in str(manifest["descriptors"])
    assert "Shaders.CFG:8: not carried over: bad.hlsl is left out" in report
    assert (
        "left out unused.hlsl: its line in the list is in a branch that is not taken (Shaders.CFG:6)"
        in report
    )
    assert "carried over 6 permutations" in report

    text = (workspace.root / "shaders.toml").read_text()
    start, kept = text.split("when you take the file out of `exclude`\n")
    rule, _, end = kept.partition("\n\n")
    mended = start.replace('"bad.hlsl",', "") + "\n" + re.sub("(?m)^# ", "", rule) + "\n" + end
    workspace.configure(mended.replace('"nonsense"', "6")).build_well()
    assert workspace.workgroup("bad.hlsl.main.N-6", "vulkan1.3") == 6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.hlsl -T ps -D ON -D EMPTY= -D N=010", ["main fragment EMPTY= N=010 ON=1"]),
        ("a.hlsl --profile=vs --entryPoint v -DA=1 --define B=2 // -D C", ["v vertex A=1 B=2"]),
        ("a.hlsl -T as {,-D A}", ["main task", "main task A=1"]),
        ("a.hlsl -T hs -D {A,B}", ["main tessellation_control A=1", "main tessellation_control B=1"]),
        ("a.hlsl -T cs -D A={1,1}\na.hlsl -T cs -D A=1", ["main compute A=1"]),
        ("a.hlsl -T cs -D A={x,X}", ["main compute A=X", "main compute A=x"]),
        ("a.hlsl -T cs -D A={1.5,1_5,-1}", [f"main compute A={value}" for value in ("-1", "1.5", "1_5")]),
        (
            'a.hlsl -T cs -D "A={1 / 2,1 * 2,\'#\\n]}"',
            [f"main compute A={v}" for v in ("'#\\n]", "1 * 2", "1 / 2")],
        ),
        (
            "a.hlsl -T gs -D A=0 -D B={0,1}\na.hlsl -T gs -D A=1 -D B=1",
            ["main geometry A=0 B=0", "main geometry A=0 B=1", "main geometry A=1 B=1"],
        ),
        ("a.hlsl -T vs -E v\na.hlsl -T ps -E p -D A={0,1}", ["p fragment A=0", "p fragment A=1", "v vertex"]),
        (
            "#if 0\n#if 1\na.hlsl -T vs\n#else\na.hlsl -T gs\n#endif\n#else\na.hlsl -T ms\n#endif",
            ["main mesh"],
        ),
    ],
)
def test_lines_give_exactly_their_permutations(workspace, text, expected):
    assert carried(workspace, text) == ([], [f"a.hlsl {each}" for each in expected])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_as_windows_saves_it(workspace, encoding):
    text = "a.hlsl -T vs\r\n\r\n  // café\r\n\t.\\FX\\B.hlsl\t-T  ps -D A={0,1} \r\n".encode(encoding)
    permutations = ["a.hlsl main vertex", "fx/b.hlsl main fragment A=0", "fx/b.hlsl main fragment A=1"]
    assert carried(workspace, text) == ([], permutations)


def test_each_line_that_is_not_carried_over_is_named_and_gives_nothing(workspace):
    lines = {
        "a.hlsl -T vs": "",
        "a.hlsl -T ps": "main is already the file's vertex entry point",
        "a.hlsl -T cs -E c -m 6_6": "shaders.cfg:1 gives the file another -O, -m",
        "{fx/b,gone}.hlsl -T cs": "no file gone.hlsl",
        "fx/b.hlsl -T cs -D A={0,1": "a { has no }",
        "fx/b.hlsl -T cs -X": "-X is no option",
        "fx/b.hlsl -T cs -E": "-E has no value",
        "fx/b.hlsl -T cs_6_0": "it needs -T with one of",
        "fx/b.hlsl -T cs -Ofast": "-O takes a number",
        "fx/b.hlsl -T cs -m 5_0": "shader_model",
        "fx/b.hlsl -T cs -D F(x)=x": "must be an identifier",
        "fx/b.hlsl -T lib": "marks no function",
        'fx/b.hlsl -T cs --compilerOptionsSPIRV "-Zpr"': "use `hlsl.matrices`",
        "fx/b.hlsl -T cs" + " -D A={0,1}" * 17: "more than the limit",
        "#ifndef A": "ShaderMake knows only",
        "fx/b.hlsl -T vs": "it depends on line 15",
        "#endif": "",
        "#else": "#else has no #if",
    }
    notes, permutations = carried(workspace, "\n".join(lines))
    assert permutations == ["a.hlsl main vertex"]
    expected = [(number, why) for number, why in enumerate(lines.values(), 1) if why]
    for note, (number, why) in zip(notes, expected, strict=True):
        assert note.startswith(f"shaders.cfg:{number}: not carried over: ") and why in note


def test_what_changes_on_the_way_is_said(workspace):
    text = "#ifdef OFF\n#else\na.hlsl -T cs -s _x -o sub -D N={1,2}\n#endif\nrays.hlsl -T lib"
    text += "\nrays.hlsl -T cs"
    workspace.write({"src/rays.hlsl": '[shader("raygeneration")] void go() {}'})
    notes, permutations = carried(workspace, text, defines={"N": "3"}, files=["src/a.hlsl"])
    assert permutations == [
        "src/a.hlsl main compute N=3",
        "src/rays.hlsl go raygen N=3",
        "src/rays.hlsl main compute N=3",
    ]
    starts = [
        ": found its sources in src/",
        ":1: took OFF as undefined",
        ":3: -D N",
        ":3: -o",
        ":3: -s",
        ":5: -T lib",
    ]
    for note, start in zip(notes, starts, strict=True):
        assert note.startswith(f"shaders.cfg{start}")


REGISTERS = """
    Texture2D<float4> near : register(t1, space7);
    Texture2D<float4> far : register(t1, space8);
    SamplerState linear_ : register(s2);
    cbuffer Scene : register(b3) { float2 uv; };
    RWStructuredBuffer<float4> o : register(u4);
    [shader("compute")] [numthreads(1, 1, 1)]
    void main() { o[0] = near.SampleLevel(linear_, uv, 0) + far.Load(int3(0, 0, 0)); }"""
SHIFTED = {"near": 201, "far": 1, "linear_": 102, "Scene": 303, "o": 404}


def bindings(workspace, name):
    return {found["name"]: found["binding"] for found in workspace.manifest(name)["descriptors"]}


def test_the_shifts_reach_slang_and_end_after_eight_spaces(workspace):
    files = {"a.slang": REGISTERS, "b.hlsl": REGISTERS, "shaders.cfg": "a.slang -T cs\nb.hlsl -T cs"}
    adopt(workspace.write(files))
    assert bindings(workspace, "b.hlsl.main") == SHIFTED
    # slangc ignores a register that no shift covers, warns of it, and takes the first free binding.
    assert bindings(workspace, "a.slang.main") == SHIFTED | {"far": 200}
    text = (workspace.root / "shaders.toml").read_text()
    assert 'slang = ["-O3"]' in text
    workspace.configure(text.replace("t = 200", "t = 0").replace(" spaces = 8,", "")).build_well()
    assert bindings(workspace, "a.slang.main") == SHIFTED | {"near": 1}
    workspace.configure(text.replace(", slang = true", "")).build_well()
    assert bindings(workspace, "a.slang.main")["o"] == 4


def test_a_library_is_one_module_for_each_permutation(workspace):
    entry = '[shader("compute")] [numthreads(N, 1, 1)] void {}() {{}}\n'
    files = {"a.hlsl": entry.format("one") + entry.format("two"), "shaders.cfg": "a.hlsl -T lib -D N={2,3}"}
    assert "carried over 2 permutations" in adopt(workspace.write(files))
    assert modules(workspace) == ["vulkan1.3/shaders/a.hlsl.N-2", "vulkan1.3/shaders/a.hlsl.N-3"]
    assert [found["name"] for found in workspace.manifest("a.hlsl.N-3")["entry_points"]] == ["one", "two"]


def test_a_lines_options_reach_the_compilers_settings(workspace):
    carried(
        workspace,
        'a.hlsl -T cs -O0 -m 6_0 --compilerOptionsSPIRV "-fvk-invert-y -WX" --compilerOptionsDXIL -Gis',
    )
    with Builder(workspace.root) as builder:
        options = builder.plan().project.sets[0].shaders[0].settings.compile
    given = options.compiler_args
    assert given.dxc == ("-Od", "-fspv-extension=SPV_EXT_descriptor_indexing", "-fspv-extension=KHR")
    assert (given.spirv, given.dxil) == (("-fvk-invert-y", "-WX"), ("-Gis",))
    assert (options.hlsl.shader_model, options.hlsl.types_16bit) == ("6.0", False)


def test_a_slang_lines_options_for_one_api_are_remarked_on(workspace):
    notes, _ = carried(workspace, "a.slang -T cs --compilerOptionsDXIL -DONE", files=["a.slang"])
    assert len(notes) == 1 and "no --compilerOptionsDXIL" in notes[0]
