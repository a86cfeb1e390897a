"""A variant whose name is empty has its shader's own file name, and is a variant in every other way."""

import json
import shutil

import pytest

import shader_assets
from tests.outputs.hosts import built, run_cpp, run_rust
from tests.support.projects import fragment

HEAD = "#ifdef WATER\nlayout(binding = 1) uniform W { float height; };\n#else\n#define height 0.0\n#endif"
SHADERS = {"a.frag": fragment("height", HEAD), "a.vert": "#version 450\nvoid main() {}"}
RULE = """
pipelines.lit = ["a.vert", "a.frag"]
[[sets.demo.rules]]
match = "a.frag"
variants = [{ name = "" }, { name = "WATER", defines = { WATER = 1 } }]
"""


def modules(paths):
    return sorted(path.rpartition("/")[2] for path in paths if path.endswith(".spv"))


@pytest.mark.full
def test_host_code_finds_it(workspace):
    folder = built(workspace, RULE, SHADERS)
    cpp = """
        namespace a = demo::vulkan1_3::variants::a_frag;
        std::printf("%s %s", a::find(a::Variant::unnamed)->name, a::find(a::Variant::WATER)->name);"""
    rust = """
        use demo::variants::a_frag::{find, Variant};
        print!("{} {}", find(Variant::unnamed).unwrap().name, find(Variant::WATER).unwrap().name);"""
    assert run_cpp(folder, cpp) == run_rust(folder, rust) == b"a.frag a.frag.WATER"


def test_its_files_copies_pipelines_and_rows(workspace):
    settings = f"emit = ['pack']\ncopy_to = 'bin/{{stem}}_{{variant}}.spv'\n[sets.demo]{RULE}"
    workspace.write(SHADERS).configure(settings)
    assert modules(workspace.build_well(select=["a.frag.spv"], copies=False).written) == ["a.frag.spv"]
    workspace.build_well()
    folder = workspace.out / "vulkan1.3"
    assert sorted(shader_assets.read_pack(folder / "demo.pack")) == ["a.frag", "a.frag.WATER", "a.vert"]
    assert (workspace.root / "bin/a.frag.spv").read_bytes() == workspace.module("a.frag", shader_set="demo")
    assert (workspace.root / "bin/a.frag_WATER.spv").exists()
    pipelines = json.loads((folder / "demo_pipelines.json").read_bytes())["pipelines"]
    assert {name: len(found["sets"]) for name, found in pipelines.items()} == {
        "lit.unnamed": 0,
        "lit.WATER": 1,
    }

    shutil.rmtree(workspace.out / ".shader-assets")
    workspace.write({"used.json": '["WATER"]'}).configure(f"{settings}only_variants = 'used.json'")
    assert modules(workspace.build_well().removed) == ["a.frag.spv", "a.frag.spv"]
    result = workspace.write({"used.json": '[""]'}).build_well()
    assert modules(result.removed) == ["a.frag.WATER.spv", "a.frag_WATER.spv"]


def test_messages_name_it(workspace):
    workspace.write(SHADERS | {"a.frag": fragment("WATER")}).configure(f"[sets.demo]{RULE}")
    assert workspace.errors()[0].splitlines()[0].endswith("[unnamed]")
    done = workspace.cli("flags", "a.frag", "--variant", "unnamed")
    assert done.returncode == 0 and "WATER" not in done.stdout, done.stderr
    with pytest.raises(shader_assets.ConfigError, match='name = unnamed; the values are "", WATER'):
        workspace.configure(f"only_variants = ['unnamed']\n[sets.demo]{RULE}").build()


def test_another_variant_is_not_judged_by_its_pipeline(workspace):
    """Both pipelines are checked against an edit, each with its own variant of the fragment shader."""
    body = "\n#ifdef WATER\nUSED\n#else\n0.0\n#endif\n"
    workspace.write(SHADERS | {"a.frag": fragment(body.replace("USED", "height"), HEAD)})
    workspace.configure(f"[sets.demo]{RULE}").build_well(out=workspace.top / "old")
    workspace.write({"a.frag": fragment(body.replace("USED", "2 * height"), HEAD)}).build_well()
    done = workspace.cli("diff", workspace.top / "old", workspace.out)
    assert done.returncode == 0 and "a.frag.WATER" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("names", "error"), [(["", ""], "the same file name"), (["", "unnamed"], "rename the other one")]
)
def test_no_other_variant_can_have_its_name(workspace, names, error):
    workspace.write(SHADERS | {"list.json": json.dumps([{"name": name} for name in names])})
    with pytest.raises(shader_assets.ConfigError, match=error):
        workspace.configure("variants = 'list.json'").build()
