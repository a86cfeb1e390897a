"""Shaders may lie outside the project's folder. Their outputs stay inside the output folder."""

import shutil

import pytest

import shader_assets
from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from tests.cli.test_watch import watching
from tests.support.projects import Workspace, compute, fragment, visible_files

ENGINE = "[sets.shaders]\nsources = ['**', '../engine/shaders/**']\n"
SIZED = compute("N", '#include "../n.h"')
FILES = {"../engine/shaders/fx/a.comp": SIZED, "../engine/shaders/n.h": "#define N 2\n", "b.comp": compute()}
A = "engine/shaders/fx/a.comp"


def names(workspace, settings):
    project = Builder(workspace.configure(settings).root).plan().project
    return {own.name: [shader.name for shader in own.shaders] for own in project.sets}


def test_outputs_and_copies_go_by_the_path_without_its_way_out(workspace):
    rule = (
        "[[rules]]\nmatch = '../engine/**'\nvariants.V = [0, 1]\ncopy_to = 'bin/{dir}/{stem}.{variant}.spv'"
    )
    workspace.write(FILES).configure(ENGINE + rule).build_well()
    assert workspace.workgroup(f"{A}.V-1") == 2 and workspace.manifest(f"{A}.V-1")["source"] == A
    assert sorted(visible_files(workspace.root / "bin")) == [f"{A}.V-0.spv", f"{A}.V-1.spv"]
    assert sorted(visible_files(workspace.top / "engine")) == ["shaders/fx/a.comp", "shaders/n.h"]
    assert "engine_shaders_fx_a_comp_V_1" in (workspace.out / "vulkan1.3/shaders_spirv.h").read_text()
    for size, glob in enumerate([A, f"../{A}", f"{A}.V-1"], 3):
        workspace.write({"../engine/shaders/n.h": f"#define N {size}\n"}).build_well(select=[glob])
        assert workspace.workgroup(f"{A}.V-1") == size
    assert workspace.write({f"../{A}": compute("M")}).errors()[0].startswith(f"../{A}:3: error:")

    shutil.rmtree(workspace.out / ".shader-assets")
    (workspace.root / f"../{A}").unlink()
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs()


@pytest.mark.full
def test_the_files_are_the_same_wherever_the_project_and_the_sources_are(tmp_path):
    built = []
    for project, sdk in (("a", "zoo"), ("b/c/d", "b/at")):
        workspace, folder = Workspace(tmp_path / project), tmp_path / sdk / "kit"
        files = {
            "lit.vert": "#version 450\nvoid main() {}",
            "lit.frag": fragment("V"),
            "x/a.slang": '[shader("compute")] [numthreads(1, 1, 1)] void cs() {}',
        }
        workspace.write({str(folder / name): text for name, text in files.items()} | {"b.comp": compute()})
        workspace.configure(f"""
            emit = ["cpp", "cpp-layout", "rust", "cpp-pack", "cpp-reload", "msl"]
            cpp_files = 4
            rules = [{{ match = '{folder}/*.frag', variants.V = [0, 1] }}]
            [sets.shaders]
            sources = ["**", '{folder}']
            pipelines.lit = ["kit/lit.vert", "kit/lit.frag"]""").build_well()
        built.append(workspace.outputs())
    assert built[0] == built[1] and "vulkan1.3/shaders/kit/x/a.slang.cs.spv" in built[0]
    table = shader_assets.report_table(workspace.root, cache=workspace.cache)
    assert set(table["shader"]) == {"b.comp", "kit/lit.vert", "kit/lit.frag", "kit/x/a.slang"}


def test_each_glob_finds_only_its_own_files(workspace):
    others = {
        "../engine/old/c.comp": compute(),
        "../d.comp": compute(),
        "../engine/shaders/e.comp": compute(),
    }
    workspace.write(FILES | others)
    settings = f"""
        sets.own.sources = "**"
        sets.back.sources = ["../project/*.comp", '{workspace.root}/b.comp']
        sets.file.sources = ["../d.comp", '{workspace.top}/engine/old/c.comp']
        sets.twice.sources = ["../engine/shaders", "../engine/shaders/fx/*"]
        sets.all = {{ sources = "../**", exclude = ["../engine/old", "**/e.comp"] }}"""
    assert names(workspace, settings) == {
        "own": ["b.comp"],
        "back": ["b.comp"],
        "file": ["d.comp", "old/c.comp"],
        "twice": ["engine/shaders/e.comp", A],
        "all": ["d.comp", A],
    }


def test_two_shaders_cannot_share_a_name(workspace):
    workspace.write(FILES | {A.replace("a.comp", "A.comp"): compute()})
    with pytest.raises(ConfigError, match=rf"toml:2: .*A.comp and \.\./{A} would both be called {A}"):
        names(workspace, ENGINE)


@pytest.mark.parametrize("is_absolute", [False, True])
def test_shaders_out_of_reach_stop_the_build_and_lose_no_outputs(workspace, is_absolute):
    folder, name = workspace.top / "engine/shaders", A.removeprefix("engine/" * is_absolute)
    settings = ENGINE.replace("../engine/shaders", str(folder)) if is_absolute else ENGINE
    workspace.write(FILES).configure(settings).build_well()
    shutil.rmtree(folder)
    with pytest.raises(ConfigError, match=r"toml:2: .*there is no folder"):
        workspace.build()
    folder.mkdir()  # As git leaves a submodule that is not checked out.
    with pytest.raises(ConfigError, match=r"\.\./engine/shaders.* is now empty"):
        workspace.build()
    (folder / "fx").symlink_to("nowhere")
    with pytest.raises(ConfigError, match=r"\.\./engine/shaders/fx.* now leads nowhere"):
        workspace.build()
    assert workspace.workgroup(name) == 2
    (folder / "fx").rename(folder / "other")
    assert f"vulkan1.3/shaders/{name}.spv" in workspace.build_well().removed


def test_the_watch_and_a_depfile_follow_the_folder(workspace):
    workspace.write(FILES).configure(ENGINE)
    assert workspace.cli("build", "--stamp", "../s", "--depfile", "../d").returncode == 0
    needed = (workspace.top / "d").read_text().split()
    assert {(workspace.top / path).as_posix() for path in (A, "engine/shaders/fx")} < set(needed)
    with watching(workspace) as until:
        workspace.write({f"../{A}": SIZED.replace("{  }", "{ barrier(); }")})
        until(f"{A} (vulkan1.3): code only")
        workspace.write({"../engine/shaders/new/c.comp": compute(5)})
        until("engine/shaders/new/c.comp")
