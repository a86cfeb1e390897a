"""Variants as teams have them: from a generator's list, for each entry point, with long or absent macros."""

import json
import subprocess

import pytest

from shader_assets.errors import ConfigError
from shader_assets.project.positions import json_lines_by_keys
from tests.support.projects import compute

IFDEF = compute("SIZE", "#ifdef BIG\n#define SIZE 8\n#else\n#define SIZE 1\n#endif")
ENTRIES = """
[shader("compute")] [numthreads(N, A, 1)] void blur() {}
[shader("compute")] [numthreads(N, 1, 1)] void clear() {}
"""
LONG = [f"ENGINE_RENDER_OPTION_FEATURE_NUMBER_{n}" for n in range(7)]


def modules(workspace):
    return sorted(path.split("/", 2)[2][:-4] for path in workspace.outputs() if path.endswith(".spv"))


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_list_is_an_input_like_any_other(workspace, saved):
    def build_with(**sizes):
        listed = [{"name": name, "defines": {"N": size}} for name, size in sizes.items()]
        workspace.write({"lists/a.json": saved(json.dumps(listed, indent=1))})
        assert workspace.cli("build", "--depfile", "../rule.d").returncode == 0

    workspace.write({"a.comp": compute("N")}).configure(r"variants = 'lists\a.json'")
    build_with(small=1, big=8)
    assert [workspace.workgroup(name) for name in modules(workspace)] == [8, 1]
    build_with(big=4)
    assert (modules(workspace), workspace.workgroup("a.comp.big")) == (["a.comp.big"], 4)
    assert "lists/a.json" in (workspace.top / "rule.d").read_text()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[\n{"name": "a"},\n{"name": "b",\n "define": {}}]', "a.json:4: error: [1].define: no such setting"),
        ('[\n{"name": "a"},\n{"name": "A"}]', "a.json:3: error: [1]: two variants would get the same"),
        ('[\n{"name": "a"},\n]', "a.json:3: error: not valid JSON"),
        ('{\n"N": [1],\n"N": [2]}', "a.json:2: error: 'N' stands twice"),
        ('[{"name": "NaN",\n"defines": {"N": NaN}}]', "a.json:2: error: not valid JSON: JSON has no NaN"),
        ('{"N": [1,\n\n-Infinity]}', "a.json:3: error: not valid JSON: JSON has no -Infinity"),
        ("[]".encode("utf-16-le"), "UTF-16"),
        (None, "shaders.toml:1: error: variants: there is no file a.json"),
    ],
)
def test_a_wrong_list_is_named_with_its_line(workspace, text, error):
    workspace.write({"a.comp": compute()} | ({"a.json": text} if text else {})).configure(
        "variants = 'a.json'"
    )
    with pytest.raises(ConfigError) as raised:
        workspace.build()
    assert error in str(raised.value)


def test_lines_are_found_among_strings_that_look_like_json():
    text = '{"a": ["]",\n {"b\\"":\n[], "c"\n: "x:"},\n 3]}'
    assert json_lines_by_keys(text) == {
        (): 1,
        ("a",): 1,
        ("a", 0): 1,
        ("a", 1): 2,
        ("a", 1, 'b"'): 2,
        ("a", 1, "c"): 3,
        ("a", 2): 5,
    }


def test_an_axis_that_changes_nothing_warns_and_a_value_can_leave_its_macro_undefined(workspace):
    workspace.write({"a.comp": IFDEF, "a.json": '{"BIG": [null, 1]}'})
    (warning,) = workspace.configure("variants = { BIG = [false, true] }").build_well().diagnostics
    assert str(warning).startswith("a.comp:1: warning: all values of BIG give equal code")
    for variants in ("{ BIG = [{ defined = false }, 1] }", "'a.json'"):
        assert workspace.configure(f"defines.BIG = 1\nvariants = {variants}").build_well().diagnostics == []
        sizes = {name: workspace.workgroup(name) for name in modules(workspace)}
        assert sizes == {"a.comp.BIG-1": 8, "a.comp.BIG-undefined": 1}
    workspace.configure("defines.BIG = 1\n[[rules]]\nmatch = '*'\ndefines.BIG.defined = false").build_well()
    assert workspace.workgroup("a.comp") == 1


def test_each_entry_point_has_its_own_variants(workspace):
    workspace.write({"a.slang": ENTRIES}).configure("""
        defines.A = 1
        variants.N = [1, 2]
        exclude_variants = [{ A = 4, N = 2 }]
        entry_variants.blur.A = [3, 4]
        entry_variants.clear = [{ name = "old", defines.N = 5, targets = "vulkan1.1", optimize = "size" }]
        entry_variants.blurr.A = [1]
    """)
    (warning,) = workspace.build_well().diagnostics
    assert "7: warning: entry_variants.blurr: no shader" in str(warning)
    assert modules(workspace) == [
        *(f"a.slang.blur.A-{a}.N-{n}" for a, n in ("31", "32", "41")),
        "a.slang.clear.old",
    ]
    assert workspace.manifest("a.slang.blur.A-4.N-1")["entry_points"][0]["workgroup_size"] == [1, 4, 1]
    assert workspace.workgroup("a.slang.clear.old", "vulkan1.1") == 5


def test_long_axes_get_short_file_names_and_keep_their_own_elsewhere(workspace):
    axes = "".join(f"variants.{name} = [0, {2**n}]\n" for n, name in enumerate(LONG))
    workspace.write({"a.comp": compute(f"1 + {' + '.join(LONG)}")}).configure(axes).build_well()
    names = modules(workspace)
    for name in names:
        values = workspace.manifest(name)["variant"]
        assert list(values) == LONG and workspace.workgroup(name) == 1 + sum(map(int, values.values()))
    assert len(names) == 128 and names[0] == "a.comp.0-0-0-0-0-0-0-501e4447"
    wanted = ", ".join(f"{name}::_{2**n if n == 2 else 0}" for n, name in enumerate(LONG))
    program = f"""#include "shaders_spirv.cpp"\n#include <cstdio>
        using namespace shaders::vulkan1_3::variants::a_comp;
        int main() {{ std::puts(find({wanted})->name); }}"""
    command = ["g++", "-xc++", "-", f"-I{workspace.out}/vulkan1.3", "-o", workspace.top / "host"]
    subprocess.run(command, input=program.encode(), check=True)
    assert workspace.workgroup(subprocess.check_output(workspace.top / "host", text=True).strip()) == 5
    full = ".".join(f"{name}-0" for name in LONG)
    assert len(workspace.build(select=[f"a.comp.{full}"], out=workspace.top / "one").written) == 2


@pytest.mark.parametrize(("more", "longest"), [("", 255), ("emit = 'msl'", 255), ("longest_name = 64", 64)])
def test_a_name_is_shortened_only_if_one_of_its_files_would_be_too_long(workspace, more, longest):
    axis = "N" * (255 - len("a.comp.-1.json"))
    workspace.write({"a.comp": compute(axis)}).configure(f"{more}\nvariants.{axis} = [1, 2]").build_well()
    assert max(len(path.rpartition("/")[2]) for path in workspace.outputs()) <= longest
    assert (axis in modules(workspace)[0]) == (not more)


def test_one_variant_can_be_selected_and_the_others_stay(workspace):
    workspace.write({"a.comp": compute("N")}).configure(
        "variants.N = [1, 2, 3]\ncopy_to = '{name}.{variant}'"
    )
    assert workspace.build_well(select=["a.comp.N-2.spv"]).compiled == ["a.comp"]
    assert modules(workspace) == ["a.comp.N-2"] and not (workspace.root / "a.comp.N-1").exists()
    workspace.build_well()
    result = workspace.write({"a.comp": compute("N * 10")}).build_well(select=["*.N-{1,3}"])
    assert [workspace.workgroup(name) for name in modules(workspace)] == [10, 2, 30]
    assert not result.removed and not any("_spirv" in path for path in result.written)
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_translation_is_selected_with_all_the_variants_that_share_its_slots(workspace):
    workspace.write({"a.comp": compute("N")}).configure("variants.N = [1, 2]\nemit = 'msl'")
    workspace.build_well(select=["a.comp.N-2"])
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_define_on_the_command_line_beats_every_setting_and_leaves_no_trace(workspace):
    workspace.write({"a.comp": compute("N * M")}).configure(
        "[[rules]]\nmatch = '*'\ndefines = { N = 2, M = 3 }"
    )
    for words, size in ((["-D", "N=(2 + 3)"], 15), (["-DN", "-D", "M=7"], 7), ([], 6)):
        assert workspace.cli("build", *words).returncode == 0
        assert workspace.workgroup("a.comp") == size
    assert "must be an identifier" in workspace.cli("build", "-D", "1 x=2").stderr
    done = workspace.configure("variants.N = [1, 2]").cli("build", "-DN=3")
    assert done.returncode == 2 and "variants set N, so -D cannot" in done.stderr


STAGES = """
[shader("vertex")] float4 vs() : SV_Position { return 1; }
#if F
[shader("fragment")] float4 ps() : SV_Target { return 1; }
#endif
"""


def test_an_axis_that_adds_an_entry_point_is_of_use_and_a_selected_module_can_go(workspace):
    workspace.write({"m.slang": STAGES}).configure("variants.F = [0, 1]")
    assert workspace.build_well().diagnostics == []
    workspace.write({"m.slang": STAGES.replace("#if F", "#if !F")}).build_well(select=["*.F-1"])
    assert modules(workspace) == ["m.slang.vs.F-0", "m.slang.vs.F-1"]


def test_a_pipeline_is_linked_only_for_targets_that_have_all_its_entry_points(workspace):
    workspace.write({"m.slang": STAGES}).configure("""
        [sets.s]
        targets = ["vulkan1.1", "vulkan1.3"]
        defines.F = 1
        entry_variants.ps = [{ name = "high", targets = "vulkan1.3" }]
        pipelines = { named = ["m.slang:vs", "m.slang:ps"], whole = "m.slang" }
    """).build_well()
    assert [path for path in workspace.outputs() if "pipelines" in path] == ["vulkan1.3/s_pipelines.json"]


def test_an_entry_point_that_only_its_threads_show_joins_no_pipeline_and_says_how_to_leave_it_out(workspace):
    kernel = "[numthreads(N, 1, 1)] void cs() {}"
    workspace.write({"m.slang": STAGES + kernel})
    workspace.configure("defines = { F = 1, N = 1 }\nsets.s.pipelines.p = 'm.slang'").build_well()
    result = workspace.write({"k.hlsl": kernel.replace("N", "M")}).build()
    assert result.failed == ["k.hlsl"] and "`exclude`" in result.diagnostics[-1].text


LONGEST_AXIS = "N" * (255 - len("a.comp.-1.json"))


def test_a_skipped_format_shortens_no_name(workspace):
    settings = f"variants.{LONGEST_AXIS} = [1, 2]\nemit = 'msl'\nskip = 'msl'"
    workspace.write({"a.comp": compute(LONGEST_AXIS)}).configure(settings).build_well()
    assert LONGEST_AXIS in modules(workspace)[0]


def test_excluding_the_variant_with_too_long_a_name_renames_no_other(workspace):
    settings = f"variants.{LONGEST_AXIS} = [1, 2, 333]"
    workspace.write({"a.comp": compute(LONGEST_AXIS)}).configure(settings).build_well()
    before = set(modules(workspace))
    workspace.configure(f"{settings}\nexclude_variants.{LONGEST_AXIS} = 333").build_well()
    assert set(modules(workspace)) == {name for name in before if "333-" not in name} < before
