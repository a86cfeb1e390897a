import pytest

from shader_assets.builder import Builder
from shader_assets.project.globs import Glob
from shader_assets.project.lineage import Lineage
from tests.support.projects import compute
from tests.support.tools import CASES


def found(workspace, **options):
    shaders = Builder(workspace.root, **options).plan().project.sets[0].shaders
    return {shader.path: (shader.language, *shader.entries) for shader in shaders}


def test_language_and_stage_come_from_the_name_a_pragma_or_an_attribute(workspace):
    slang = """
        // [shader("compute")] void commented() {}
        [shader("vertex")] float4 vs() : SV_Position { return 0; }
        [Shader("compute"), numthreads(1, 1, 1)]
        [require(spirv_1_4)]
        void cs(uint3 id : SV_DispatchThreadID) {}
        #if 0
        [shader("miss")] void disabled() {}
        #endif
    """
    workspace.write(
        {
            "A.FRAG": "",
            "b.vert.glsl": "",
            "c.glsl": "#pragma shader_stage( tesscontrol )",
            "d.frag.hlsl": "",
            "e.slang": slang,
            "f.spvasm": "",
            "include.glsl": "/*\n#pragma shader_stage(vertex)\n*/",
            "include.hlsl": "float f() { return 0; }",
            "old.frag.spv": "",
            "notes.txt": "#pragma shader_stage(vertex)",
            "comp": "",
        }
    )
    assert found(workspace) == {
        "A.FRAG": ("glsl", (None, "fragment")),
        "b.vert.glsl": ("glsl", (None, "vertex")),
        "c.glsl": ("glsl", (None, "tessellation_control")),
        "d.frag.hlsl": ("hlsl", ("main", "fragment")),
        "e.slang": ("slang", ("vs", "vertex"), ("cs", "compute")),
        "f.spvasm": ("spvasm", (None, None)),
    }


def test_settings_say_what_names_do_not(workspace):
    workspace.write(
        {"a.vert": "", "b.fx": "void VS() {}", "c.hlsl": "", "d.spv": "", "e.glsl": "", "f.txt": ""}
    )
    workspace.configure("""
        [sets.all]
        sources = ["**", "*.spv"]
        rules = [
            { match = "a.vert", language = "hlsl" },
            { match = "*.{fx,hlsl}", language = "hlsl", entries = { VS = "vertex", PS = "pixel" } },
            { match = "e.glsl", library = true },
            { match = "f.*", stage = "compute" },
        ]
    """)
    assert found(workspace) == {
        "a.vert": ("hlsl", ("main", "vertex")),
        "b.fx": ("hlsl", ("VS", "vertex")),
        "d.spv": ("spv", (None, None)),
        "e.glsl": ("glsl", (None, None)),
    }


def test_hidden_files_and_folders_are_skipped(workspace):
    workspace.write({f"{place}a.comp": compute() for place in ["", ".git/", "sub/.#"]})
    assert list(found(workspace)) == ["a.comp"]


def test_links_are_followed_but_not_in_circles(workspace):
    (workspace.top / "elsewhere").mkdir()
    (workspace.top / "elsewhere/a.comp").write_text(compute())
    (workspace.root / "linked").symlink_to(workspace.top / "elsewhere")
    (workspace.root / "b.comp").symlink_to(workspace.top / "elsewhere/a.comp")
    (workspace.root / "broken.comp").symlink_to("nowhere")
    (workspace.root / "self").symlink_to("self")
    (workspace.top / "elsewhere/back").symlink_to(workspace.root)
    assert list(found(workspace)) == ["b.comp", "broken.comp", "linked/a.comp"]


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("*.frag", "A.FRAG", "sub/a.frag"),
        ("**/*.frag", "a.frag", "a.fragment"),
        ("a/**/b.frag", "a/x/y/b.frag", "ab.frag"),
        ("a", "a/b.frag", "ab/c.frag"),
        ("?[0-9].{vert,frag}", "a1.vert", "ab.vert"),
        ("[!a].vert", "b.vert", "a.vert"),
        ("blur [old] (1).frag", "blur [old] (1).frag", "blur x (1).frag"),
    ],
)
def test_globs(pattern, matching, other):
    assert Glob(pattern).matches(matching)
    assert not Glob(pattern).matches(other)


def test_lineage_finds_includes_and_imports_without_compiling(workspace):
    workspace.copy(CASES / "include-graph").configure('include = ["lib"]')
    workspace.write(
        {"a.slang": 'import pbr.my_brdf;\n[shader("compute")] void cs() {}', "lib/pbr/my-brdf.slang": ""}
    )
    planned = Builder(workspace.root).plan()
    assert [Lineage(planned.files.read).files(shader) for shader in planned.project.sets[0].shaders] == [
        ["a.slang", "lib/pbr/my-brdf.slang"],
        ["flat.frag"],
        ["lit.frag", "lib/shade.glsl", "lib/fog.glsl", "lib/gain.glsl"],
    ]


def test_a_rule_can_match_letter_case(workspace):
    rule = "[[rules]]\nmatch = {}\nmatch_case = {}\ndefines.SIZE = {}\n"
    rules = [
        ("'**'", "false", 1),
        ("['*CS.comp', 'b.comp', 'D.comp', 'x', 'y']", "true", 2),
        ("'E.comp'", "false", 3),
    ]
    sizes = {"blurCS.comp": 2, "physics.comp": 1, "b.comp": 2, "d.comp": 1, "e.comp": 3}
    workspace.write(dict.fromkeys(sizes, compute("SIZE")))
    workspace.configure("".join(rule.format(*values) for values in rules)).build_well()
    assert {name: workspace.workgroup(name) for name in sizes} == sizes
