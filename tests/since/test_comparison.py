"""What is said about a change, and what the command leaves alone."""

import sqlite3

import pytest

from shader_assets.builder import Progress
from shader_assets.since import builds
from tests.support import dxc
from tests.support.projects import compute, fragment

SCENE = "layout(binding = 0) buffer Scene { float a; float fog; } scene;"
BROKEN = compute(body="nonsense;")
VERTEX = "#version 450\nlayout(location = 0) out vec4 tint;\nvoid main() { tint = vec4(1); }\n"


def kernel(body="scene.fog = 1;", head=SCENE):
    return compute(head=head, body=body)


def sources(places):
    return [each["source"] for each in places]


def details(found):
    return [(each["change"], *each["details"]) for each in found["layouts"]]


def test_settings_that_take_something_from_the_host_are_breaking(checkout):
    both = "[sets.fx]\nemit = ['cpp-layout', 'rust']\ncopy_to = '{name}.spv'\n"
    checkout.commit({"a.comp": kernel(), "shaders.toml": "[sets.fx]\nemit = ['cpp-layout']"})
    assert checkout.configure(both).found()["change"] == "none"
    checkout.commit()
    checkout.configure(
        "[sets.fx]\nemit = ['cpp-layout']\ncpp_namespace = 'other'\ncopy_to = 'spv/{name}.spv'"
    )
    assert details(checkout.found(status=1)) == [
        ("breaking", "vulkan1.3/fx.rs is no longer written"),
        ("breaking", "a.comp.spv is no longer written"),
        ("breaking", "cpp_namespace changed"),
    ]
    assert "\n  breaking: shaders.toml\n" in checkout.diff().stdout


@pytest.mark.full
def test_settings_for_what_the_host_never_had_are_harmless(checkout):
    copies = "copy_to = '{name}.spv'\n"
    checkout.commit({"a.comp": kernel(), "shaders.toml": f"{copies}emit = ['glsl']"})
    more = "out = 'build/deep'\nemit = ['glsl', 'msl', 'cpp-layout']\ncross.msl.version = '2.3'\n"
    types = "host_types.cpp = 'glm'\ncross.glsl.embed = true\n[sets.shaders]\ncpp_namespace = 'fx'"
    assert checkout.configure(copies + more + types).found()["change"] == "none"


@pytest.mark.full
def test_a_register_that_moves_breaks_only_direct3d(checkout):
    source = """[[vk::binding(0)]] RWStructuredBuffer<float> result : register(u2);
        [numthreads(1, 1, 1)] void run() { result[0] = 1; }"""
    settings = f"targets = ['vulkan1.3', 'd3d12']\ntools.dxc = '{dxc.program()}'"
    checkout.commit({"a.hlsl": source, "shaders.toml": settings})
    assert checkout.write({"a.hlsl": source.replace("u2", "u3")}).found(status=1)["change"] == "breaking"
    assert checkout.write({"a.hlsl": source.replace("= 1", "= 2")}).found()["change"] == "code"


def test_settings_of_a_translation_cannot_be_judged(checkout):
    checkout.commit({"a.comp": kernel(), "shaders.toml": "emit = ['glsl']"})
    found = checkout.configure("emit = ['glsl']\ncross.glsl.version = 460").found(status=1)
    assert (found["change"], found["not_comparable"][0]["error"][:20]) == ("unknown", "`cross.glsl` changed")


def test_fails_where_a_build_would(checkout):
    checkout.commit({"a.comp": kernel(), "fx/a.comp": compute()})
    found = checkout.configure("copy_to = '{name}.spv'").found(status=1)
    assert [each["error"] for each in found["failed"]] == checkout.errors()
    assert checkout.found("--no-copies")["change"] == "none"
    checkout.configure("out = 'docs'").write({"docs/vulkan1.3/shaders/a.comp.json": "Mine."})
    assert [each["error"] for each in checkout.found(status=1)["failed"]] == checkout.errors()
    assert checkout.found("--out", checkout.top / "elsewhere")["change"] == "none"


def test_variants_are_named_by_what_they_share(checkout):
    head = "layout(binding = 0) buffer Scene {\n#if RIM\nFIRST\n#endif\nfloat fog; } scene;"
    checkout.configure("variants = { FOG = [0, 1], LIGHTS = [1, 2], RIM = [0, 1] }")
    checkout.commit({"a.comp": kernel("scene.fog = FOG + LIGHTS;", head.replace("FIRST", "float a;"))})
    checkout.write({"a.comp": kernel("scene.fog = FOG + LIGHTS;", head.replace("FIRST", "vec2 a;"))})
    text = checkout.write({"b.comp": kernel("scene.fog = FOG + LIGHTS + RIM;")}).diff().stdout
    assert "\n  breaking: a.comp (RIM-1)\n" in text and "\n  b.comp (8 modules)\n" in text


def test_says_what_a_branch_did_in_order(checkout):
    names = ("a_further.comp", "b_little.comp", "c_much.comp", "d_moved.comp", "gone.comp", "same.comp")
    commit = checkout.commit(dict.fromkeys(names, kernel()))
    (checkout.root / "gone.comp").unlink()
    checkout.write(
        {
            "a_further.comp": kernel(head=SCENE + "layout(binding = 1) uniform sampler2D idle;"),
            "b_little.comp": kernel("scene.fog = 2;"),
            "c_much.comp": kernel("scene.fog = 1;" * 20),
            "d_moved.comp": kernel(head=SCENE.replace("float a;", "vec4 a;")),
            "new.comp": kernel("scene.fog = float(double(scene.a) * 0.1lf);"),
        }
    )
    done = checkout.cli("diff", "--since", "main")
    assert done.returncode == 1
    assert done.stdout == EXPECTED.replace("COMMIT", commit[:10])


EXPECTED = """\
Shaders since main at COMMIT: 4 of 5 modules changed, by +756 bytes in all; 1 new; 1 removed

Layouts
  breaking: d_moved.comp
    scene.a changed type from float32 to float32x4
    scene.fog moved from 4 to 16
  compatible: a_further.comp
    idle was added at (set 0, binding 1), and is not used

Sizes
  Shader          Change          Bytes         Instructions
  c_much.comp     +608 (+106.3%)  572 to 1,180  36 to 74
  a_further.comp  +132 (+23.1%)   572 to 704    36 to 43
  d_moved.comp    +16 (+2.8%)     572 to 588    36 to 37
  b_little.comp   +0              572           36

New
  new.comp

Removed, which breaks host code
  gone.comp

Device features
  shaderFloat64 is now needed, by new.comp

breaking: host code has to change
"""


def test_touches_nothing_and_compiles_nothing_again(checkout):
    settings = 'copy_to = "{name}.spv"\ninclude = "lib"\n'
    shader = compute("N", '#include "n.h"')
    old = f'{settings}cache = "{checkout.top}/old-cache"'
    checkout.commit({"shaders.toml": old, "a.comp": shader, "lib/n.h": "#define N 2\n"})
    checkout.configure(f'{settings}cache = "{checkout.cache}"').write({"lib/n.h": "#define N 3\n"})
    checkout.build_well()
    checkout.write({"lib/n.h": "#define N 4\n"})

    def state():
        files = {
            p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in checkout.repository.rglob("*")
        }
        with sqlite3.connect(next(checkout.cache.glob("*.sqlite*"))) as cache:
            return files, sum("history" in line for line in cache.iterdump())

    def jobs():
        ran = []

        class Noting(Progress):
            def collect(self, session, running, total):
                ran.append(list(running))
                return ran[-1]

        found, _ = builds.since("HEAD", (), project=checkout.root, jobs=1, progress=Noting())
        assert found.layouts[0].details == ("main changed workgroup size from (2, 1, 1) to (4, 1, 1)",)
        return [sum(each.ran.count("compiling") for each in side) for side in ran]

    before = state()
    assert before[1]
    assert (jobs(), jobs()) == ([1, 1], [0, 0])
    assert state() == before
    assert not (checkout.top / "old-cache").exists()


def test_a_failing_working_tree_is_neither_unchanged_nor_removed(checkout):
    uses_doubles = kernel("scene.fog = float(double(scene.a) * 0.1lf);")
    checkout.commit({"a.comp": uses_doubles, "b.frag": fragment(), "c.vert": VERTEX})
    checkout.write({"a.comp": BROKEN})
    found = checkout.found(status=1)
    assert (found["change"], found["compared"]) == ("unknown", 2)
    assert found["removed"] == found["removed_features"] == found["not_comparable"] == []
    done = checkout.diff()
    assert "a.comp:4: error: 'nonsense' : undeclared identifier" in done.stderr
    assert "a.comp: a.comp:4: error: 'nonsense' : undeclared identifier" in done.stdout
    assert done.stdout.endswith("\nfailed: the working tree has errors\n")


def test_what_failed_at_the_revision_is_new(checkout):
    settings = 'pipelines = { lit = ["c.vert", "b.frag"] }'
    good = {"shaders.toml": f"[sets.main]\n{settings}", "b.frag": fragment(), "c.vert": VERTEX}
    checkout.commit(good | {"b.frag": BROKEN})
    found = checkout.write(good).found()
    assert (found["change"], found["not_comparable"]) == ("compatible", [])
    assert (sources(found["added"]), sources(found["added_pipelines"])) == (["b.frag"], ["lit"])
    assert found["notes"][0]["names"] == ["b.frag"]


def test_a_crash_at_the_revision_is_no_reason_to_pass(checkout):
    crashing = "import os\n\n\ndef run(module):\n    os.abort()\n"
    checkout.commit({"a.comp": kernel(), "own.py": crashing, "shaders.toml": "edits = ['own:run']"})
    found = checkout.configure("").found(status=1)
    assert (found["change"], found["added"]) == ("unknown", [])
    assert "crashed" in found["not_comparable"][0]["error"]
    assert checkout.diff().stdout.endswith("\nunknown: not everything could be compared\n")


def test_a_selected_stage_is_not_judged_without_its_pipeline(checkout):
    settings = '[sets.main]\npipelines = { lit = ["c.vert", "b.frag"] }'
    idle = "layout(binding = 0) uniform Idle { float a; };"
    checkout.commit({"shaders.toml": settings, "b.frag": fragment(), "c.vert": VERTEX, "d.frag": fragment()})
    assert (
        checkout.write({"d.frag": fragment("0.5", idle)}).found("--select=d.frag")["change"] == "compatible"
    )
    assert checkout.write({"b.frag": fragment("0.5")}).found("--select=b.frag")["change"] == "code"
    found = checkout.write({"b.frag": fragment("0.5", idle)}).found("--select=b.frag", status=1)
    assert (found["change"], checkout.found()["change"]) == ("unknown", "compatible")


def test_an_exceeded_budget_fails_and_is_compared(checkout):
    checkout.commit({"a.comp": kernel(), "shaders.toml": "budgets.size = 700"})
    checkout.write({"a.comp": kernel("scene.fog = 1;" * 20)})
    found = checkout.found(status=1)
    size = found["code"][0]["new"]["size"]
    assert found["failed"][0]["error"].endswith(f"over budget: size is {size}, and the limit is 700")


def test_pipelines_that_came_went_or_changed(checkout):
    settings = '[sets.main.pipelines]\nkept = ["c.vert", "{}.frag"]\n{} = ["c.vert", "a.frag"]'
    checkout.configure(settings.format("a", "old"))
    checkout.commit({"a.frag": fragment(), "b.frag": fragment(), "c.vert": VERTEX})
    checkout.configure(settings.format("b", "new"))
    found = checkout.found(status=1)
    assert (sources(found["added_pipelines"]), sources(found["removed_pipelines"])) == (["new"], ["old"])
    assert found["layouts"][0]["details"] == ["its stages changed from (a.frag, c.vert) to (b.frag, c.vert)"]
    # Only the revision's pipelines have all their shaders among these.
    assert checkout.found("--select=a.frag", "--select=c.vert")["removed_pipelines"] == []


def test_options_hold_for_both_sides(checkout):
    settings = 'targets = ["vulkan1.1", "vulkan1.3"]'
    checkout.commit({"shaders.toml": settings, "a.comp": compute("N"), "gone.comp": compute()})
    (checkout.root / "gone.comp").unlink()
    checkout.write({"a.comp": compute("N * 2"), "new.comp": compute()})
    found = checkout.found("-DN=4", "--target=vulkan1.1", "--select=a.comp", status=1)
    assert [(each["module"]["target"], each["details"]) for each in found["layouts"]] == [
        ("vulkan1.1", ["main changed workgroup size from (4, 1, 1) to (8, 1, 1)"])
    ]
    assert found["added"] == found["removed"] == []
    assert "\n  new.comp (2 modules)\n" in checkout.diff("--select=new.comp").stdout
    assert sources(checkout.found("--select=gone.comp", status=1)["removed"]) == ["gone.comp"] * 2
    assert "no shader or set matches other" in checkout.diff("--select=other").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--since=HEAD", ".", "."], "--since takes one PROJECT"),
        (["--since=HEAD", "--json", "--format=text"], "--json contradicts --format text"),
        ([".", ".", "--format=markdown"], "--format works only with --since"),
        (["."], "Missing argument 'NEW'"),
    ],
)
def test_wrong_usage(checkout, words, message):
    done = checkout.cli("diff", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.full
def test_another_resource_at_a_binding_or_in_a_slot_is_breaking(checkout):
    maps, read = "uniform sampler2D day, night;", "texture({}, vec2(0))".format
    day, night = (
        f"layout(binding = {n}) uniform sampler2D {name};" for n, name in enumerate(["day", "night"])
    )
    settings = "auto_bind = true\nemit = ['msl']"
    checkout.commit(
        {
            "shaders.toml": settings,
            "a.frag": fragment(read("day"), maps),
            "b.frag": fragment(read("night"), night),
        }
    )
    checkout.write({"a.frag": fragment(read("night"), maps), "b.frag": fragment(read("night"), day + night)})
    assert [layout["change"] for layout in checkout.found(status=1)["layouts"]] == ["breaking", "breaking"]


def test_a_header_that_moves_or_renames_its_array_breaks_the_host(checkout):
    checkout.commit({"a.comp": compute(), "shaders.toml": "header_to = '{stem}.h'"})
    for settings, detail in (
        ("header_to = '{stem}.h'\nheader_variable = 'g_a'", "the array g_main is now g_a"),
        ("header_to = '{stem}.h'\nheader_style = 'slangc'", "the headers now have the form of slangc"),
        ("header_to = 'gen/{stem}.h'", "a.comp.h is no longer written"),
    ):
        done = checkout.configure(settings).diff()
        assert done.exit_code == 1 and detail in done.output


def test_shaders_outside_the_projects_folder_are_compared_and_followed(checkout):
    settings = "sets.shaders.sources = ['../engine/**', '../../sdk/**']"
    files = {"../engine/a.comp": compute(), "../engine/b.comp": compute(3), "../../sdk/c.comp": compute()}
    checkout.commit(files | {"shaders.toml": settings})
    assert checkout.found()["change"] == "none"
    checkout.write({"../engine/a.comp": compute(body="barrier();")})
    checkout.git("mv", "engine/b.comp", "engine/d.comp")
    done = checkout.diff()
    assert done.exit_code == 1 and "was renamed from engine/b.comp" in done.output
    assert "engine/a.comp" in done.output and "c.comp" not in done.output
