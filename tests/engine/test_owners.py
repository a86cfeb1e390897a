"""Two owners of a path are an error that names both."""

import pytest

from shader_assets import ConfigError
from shader_assets.engine import owners
from tests.support.projects import compute


def slang(*entries):
    return "".join(f'[shader("compute")] [numthreads(3, 1, 1)] void {name}() {{}}\n' for name in entries)


def rule(match, settings):
    return f'[[rules]]\nmatch = "{match}"\n{settings}\n'


@pytest.mark.parametrize(
    ("first", "text", "second", "settings", "path"),
    [
        ("a.slang", slang("comp"), "a.slang.comp", "", "a.slang.comp.spv"),
        (
            "a.comp",
            compute(),
            "a.comp.glsl",
            rule("a.comp", 'variants = [{ name = "glsl" }]'),
            "a.comp.glsl.spv",
        ),
        (
            "a.comp",
            compute(),
            "a.comp.N-1.comp",
            rule("a.comp", 'variants.N = "1.comp"'),
            "a.comp.N-1.comp.spv",
        ),
    ],
)
def test_both_shaders_fail_and_the_last_good_files_stay(workspace, first, text, second, settings, path):
    workspace.write({first: text}).configure(f"emit = []\n{settings}").build_well()
    good = workspace.outputs()
    workspace.write({second: compute(2), "other.comp": compute(4)})
    done = workspace.cli("build")
    message = f"error: {first} and {second} would both be written to vulkan1.3/shaders/{path}; rename"
    assert done.returncode == 1
    assert [line.partition(" a file")[0] for line in done.stderr.splitlines()] == [
        f"{first}:1: {message}",
        f"{second}:1: {message}",
    ]
    assert workspace.outputs().items() > good.items()
    assert workspace.workgroup("other.comp") == 4
    assert workspace.build(select=[second]).failed == [second]
    (workspace.root / second).unlink()
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs()


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ('emit = ["msl"]\nvariants = [{ name = "x" }, { name = "x.msl.slots" }]', "a.comp.x.msl.slots.json"),
        ('emit = []\nvariants = { A = ["1", "1.B-2"], B = ["3", "2.B-3"] }', "a.comp.A-1.B-2.B-3.spv"),
    ],
)
def test_one_shaders_own_outputs_can_meet(workspace, settings, path):
    (error,) = workspace.write({"a.comp": compute()}).configure(settings).errors()
    assert f"two outputs of a.comp would both be written to vulkan1.3/shaders/{path};" in error
    assert f"vulkan1.3/shaders/{path}" not in workspace.outputs()


def test_an_entry_point_inside_if_clashes_only_when_it_exists(workspace):
    conditional = f"{slang('run')}#ifdef BOTH\n{slang('comp')}#endif\n"
    workspace.write({"a.slang": conditional, "a.slang.comp": compute(2)}).configure("emit = []").build_well()
    (error,) = workspace.configure("emit = []\ndefines.BOTH = 1").errors()
    assert "a.slang and a.slang.comp would both be written" in error
    assert workspace.workgroup("a.slang.comp") == 2


def test_explain_names_a_clash_and_a_refusal(workspace):
    workspace.write({"a.slang": slang("comp"), "b.comp": compute()}).configure("emit = []").build_well()
    workspace.write({"a.slang.comp": compute(), "b.comp": compute(head="#pragma shader_stage(paint)")})
    reasons = workspace.cli("explain").stdout
    assert "a.slang and a.slang.comp would both be written" in reasons
    assert "'paint' is not a stage" in reasons
    assert "settings changed" not in reasons


def test_letter_case_counts_only_where_the_file_system_has_it(workspace, monkeypatch):
    workspace.write({"a.slang": slang("Comp"), "a.slang.comp": compute()}).configure("emit = []").build_well()
    monkeypatch.setattr(owners, "_IGNORES_CASE", True)
    assert workspace.build().failed == ["a.slang", "a.slang.comp"]


def test_two_steps_cannot_be_one_asset(workspace):
    workspace.write({"a.slang": slang("run"), "a.slang.reflection": slang("run")})
    workspace.configure('emit = ["faset"]\n' + rule("*.reflection", 'language = "slang"'))
    with pytest.raises(ConfigError, match=r"a\.slang\.reflection and a\.slang would both be the asset"):
        workspace.build()


def test_a_path_passes_to_another_shader_that_has_the_same_bytes(workspace):
    workspace.write({"a.comp": compute()})
    workspace.configure("emit = []\n" + rule("a.comp", 'variants = [{ name = "glsl" }]')).build_well()
    workspace.write({"a.comp.glsl": compute()}).configure("emit = []").build_well()
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_set_that_is_named_like_another_sets_file_is_to_be_renamed(workspace):
    workspace.write({"a.comp": compute()})
    workspace.configure('sets.a.emit = ["rust-pack"]\nsets.a_pack.emit = ["rust"]')
    assert "vulkan1.3/a_pack.rs; rename one of the sets" in workspace.errors()[0]
