"""A name that is not UTF-8 gets a result or a message. `Workspace.cli` fails on any traceback."""

import json
import os
import shutil

import dagster as dg
import pytest

from shader_assets import ConfigError
from shader_assets.defs import build_definitions
from tests.support.projects import Workspace, compute

ACUTE, GRAVE = os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8")
SHOWN = [r"caf\xe8/a.comp", r"caf\xe9.comp"]
ERRORS = [
    f"{name}:1: error: the file's name holds a control character or is not UTF-8; rename it" for name in SHOWN
]
# As in any locale but C and POSIX, where Python lets such bytes through by itself.
STRICT = {"env": {"PYTHONIOENCODING": "utf-8"}, "errors": "surrogateescape"}


@pytest.fixture
def odd(workspace):
    return workspace.write(dict.fromkeys([f"{ACUTE}.comp", f"{GRAVE}/a.comp", "good.comp"], compute()))


def test_such_a_shader_fails_and_the_others_build(odd):
    done = odd.cli("build", "--json", **STRICT)
    assert (done.returncode, done.stderr.splitlines()) == (1, ERRORS)
    result = json.loads(done.stdout)
    assert (result["failed"], result["compiled"]) == (SHOWN, ["good.comp"])


@pytest.mark.parametrize("form", ["table", "csv", "json", "html"])
def test_every_format_of_the_report_names_it(odd, form):
    done = odd.cli("report", "--format", form, **STRICT)
    assert (done.returncode, done.stderr.splitlines()) == (1, ERRORS)
    assert all(name in done.stdout.replace("\\\\", "\\") for name in SHOWN)


def test_explain_names_it(odd):
    assert SHOWN[1] in odd.cli("explain", **STRICT).stdout
    steps = json.loads(odd.cli("explain", "--json", **STRICT).stdout)["steps"]
    assert f"shaders/{SHOWN[1]}.spv" in {step["asset"] for step in steps}


def test_init_leaves_it_out_and_says_why(odd):
    assert f", {SHOWN[1]}: the file's name holds" in odd.cli("init", **STRICT).stdout
    assert odd.build_well().failed == []


def test_the_definitions_load_with_an_asset_for_it(odd):
    definitions = build_definitions(odd.root)
    dg.Definitions.validate_loadable(definitions)
    keys = {key.to_user_string() for key in definitions.resolve_asset_graph().get_all_asset_keys()}
    assert "shaders/caf_u005C_xe9.comp.spv" in keys


def test_diff_tells_two_such_modules_apart(workspace):
    block = "layout(binding = 0) buffer B { float x; };"
    workspace.write({"a.comp": compute(), "b.comp": compute(1, block, "x = 1.0;")}).build_well()
    for folder, modules in {"old": ("a.comp", "a.comp"), "new": ("b.comp", "b.comp")}.items():
        named = zip((ACUTE, GRAVE), modules, strict=True)
        workspace.write({f"../{folder}/{name}.spv": workspace.module(module) for name, module in named})
    done = workspace.cli("diff", "../old", "../new", "--json", **STRICT)
    assert done.returncode == 1
    assert {line.partition(":")[0] for line in json.loads(done.stdout)["details"]} == {r"caf\xe8", r"caf\xe9"}


def test_a_copy_under_such_a_name_in_a_fresh_clone_is_left_alone(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    shutil.copytree(workspace.out / "vulkan1.3/shaders", workspace.out / "vulkan1.3" / ACUTE)
    shutil.rmtree(workspace.out / ".shader-assets")
    assert json.loads(workspace.cli("build", "--json", **STRICT).stdout)["removed"] == []


def test_a_project_in_such_a_folder_works(tmp_path):
    workspace = Workspace(tmp_path / ACUTE).write({f"{GRAVE}/a.comp": compute()})
    assert f"wrote {GRAVE}/shaders.toml" in workspace.cli("init", GRAVE, **STRICT).stdout
    assert workspace.cli("build", GRAVE, **STRICT).returncode == 0
    assert (
        r"<h1>Shader report: caf\xe8</h1>"
        in workspace.cli("report", GRAVE, "--format", "html", **STRICT).stdout
    )
    assert workspace.cli("cache", **STRICT).stdout.splitlines()[0] == str(workspace.cache)


def test_a_tool_in_such_a_folder_is_refused(tmp_path):
    workspace = Workspace(tmp_path / ACUTE).write({"opt": ""}).configure("tools.spirv_opt = './opt'")
    (workspace.root / "opt").chmod(0o755)
    with pytest.raises(ConfigError, match=r"a tool's path must be UTF-8, and .*caf\\xe9/project/opt is not"):
        workspace.build()


def test_the_spaces_and_joiners_of_any_script_are_accepted(workspace):
    marks = "\u3000\u00a0\u202f\u200c\u200d\u200f\u00ad\uf8ff\U0001fae9"
    names = [f"{mark}a{mark}.comp" for mark in marks]
    slang = '[shader("compute")] [numthreads(1, 1, 1)] void cs() {}'
    workspace.write(dict.fromkeys(names, compute()) | {"影\u3000.slang": slang})
    assert workspace.build_well().compiled == sorted([*names, "影\u3000.slang"])
    (error,) = workspace.write({names[0]: compute("missing")}).errors()[:1]
    assert error.startswith(f"{names[0]}:3: error:")


def test_characters_that_control_or_reorder_a_line_are_refused(workspace):
    shown = [r"\t", r"\x1b", r"\x7f", r"\x85", r"\u2028", r"\u202e", r"\u2066"]
    workspace.write({f"a{each.encode().decode('unicode_escape')}.comp": compute() for each in shown})
    assert workspace.build().failed == sorted(f"a{each}.comp" for each in shown)
