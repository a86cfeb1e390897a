"""A verdict of `--watch` depends only on what the host was built with, and on what is published now."""

import os
import shutil
import subprocess

import pytest

from shader_assets.outputs.host import layout_log
from tests.outputs.hosts import CPP_FLAGS
from tests.support.projects import fragment, wait_for
from tests.watch.watches import Watch, layout_id

BLOCK = "layout(binding = 0) uniform Scene { vec4 sun; vec4 fog; } scene;"
MOVED = BLOCK.replace("vec4 sun", "mat4 sun")
PLAIN = {"a.frag": fragment("scene.fog", BLOCK), "b.frag": fragment()}


def link(workspace, text=""):
    """Writes the host's program, with a time that is after every build so far, and before the next."""
    program, probe = workspace.top / "game", workspace.top / "probe"
    program.write_text(text)
    wait_for(lambda: probe.touch() or probe.stat().st_mtime_ns > program.stat().st_mtime_ns)
    return program


def header_id(workspace):
    return layout_id(workspace.out / "vulkan1.3/shaders_layout.h")


@pytest.mark.parametrize("select", [(), ("b.frag",)])
def test_a_break_that_another_build_has_published_is_reported(workspace, select):
    with Watch(workspace.write(PLAIN), select=select) as watch:
        workspace.build_well()
        watch.save({})
        workspace.write({"a.frag": fragment("scene.fog", MOVED)}).build_well()
        assert "a.frag (vulkan1.3): layout changed, rebuild the host" in watch.save({})
        assert watch.save({"b.frag": fragment("0.5")})[1:] == ["the host still has to be rebuilt for a.frag"]


def test_only_a_shader_that_the_host_had_is_missed_and_a_copy_is_no_module(workspace):
    with Watch(workspace.write(PLAIN).configure('copy_to = "build/{target}/{name}.spv"')) as watch:
        assert watch.save({"scratch.frag": fragment()}) == ["scratch.frag (vulkan1.3): new"]
        (workspace.root / "scratch.frag").unlink()
        assert watch.save({}) == ["scratch.frag (vulkan1.3): removed"] and watch.behind == {}
        (workspace.root / "b.frag").unlink()
        assert watch.save({}) == ["b.frag (vulkan1.3): removed"] and watch.behind == {"b.frag": "removed"}
        watch.save(PLAIN)
        assert watch.behind == {}


def test_a_line_names_the_set_if_it_must_and_what_the_variants_share(workspace):
    sets = "[sets.game]\nsources = 'a.frag'\nvariants = { A = [0, 1], B = [0, 1] }\n"
    sets += "[sets.editor]\nsources = 'a.frag'"
    workspace.write({"a.frag": fragment("scene.fog", BLOCK)}).configure(sets)
    with Watch(workspace) as watch:
        head = f"#if defined(B) && B\n{MOVED}\n#else\n{BLOCK}\n#endif"
        lines = watch.save({"a.frag": fragment("scene.fog * 2", head)})
        assert [line for line in lines if line[0] != " "] == [
            "a.frag (vulkan1.3, set game): layout changed, rebuild the host [B-1]",
            "a.frag (vulkan1.3, set editor): code only, safe to hot-reload",
            "a.frag (vulkan1.3, set game): code only, safe to hot-reload [B-0]",
        ]
        assert sorted(change.set for change in watch.changes) == ["editor", *["game"] * 4]


def test_a_program_without_an_id_has_the_layouts_of_its_time(workspace):
    workspace.write(PLAIN).build_well()
    program = link(workspace)
    workspace.write({"a.frag": fragment("scene.fog", MOVED), "c.frag": fragment()}).build_well()
    with Watch(workspace, program) as watch:
        assert watch.behind == {"a.frag": "breaking"}
        assert "  scene.fog moved from 16 to 64" in watch.save({"a.frag": fragment("scene.fog * 2", MOVED)})
        assert watch.save({"c.frag": fragment("0.5")})[0] == "c.frag (vulkan1.3): new"
        link(workspace)
        assert watch.save({"c.frag": fragment()}) == ["c.frag (vulkan1.3): code only, safe to hot-reload"]
        program.unlink()
        watch.save(PLAIN)
        assert watch.behind == {"a.frag": "breaking"}


@pytest.mark.parametrize("loss", ["damaged", "too old"])
def test_layouts_that_the_log_has_lost_are_unknown(workspace, monkeypatch, loss):
    monkeypatch.setattr(layout_log, "_KEPT", 1)
    workspace.write(PLAIN).build_well()
    program = link(workspace)
    workspace.write({"a.frag": fragment("scene.fog", MOVED)}).build_well()
    if loss == "damaged":
        (workspace.out / ".shader-assets/.layouts").write_bytes(b"nonsense" * 100)
    with Watch(workspace, program) as watch:
        assert watch.behind == {"a.frag": "unknown", "b.frag": "unknown"}
        assert watch.lines[-1].startswith("  cannot tell what game was built with: it is older")


@pytest.mark.full
def test_a_program_is_judged_by_its_id_whatever_its_time(workspace):
    settings = "emit = ['cpp-layout', 'msl']\n[sets.shaders]\npipelines.p = ['a.vert', 'a.frag']"
    workspace.write(PLAIN | {"a.vert": "#version 450\nvoid main() {}"}).configure(settings).build_well()
    first = header_id(workspace)
    workspace.write({"a.frag": fragment("gl_FragCoord", BLOCK)}).build_well()
    assert header_id(workspace) == first
    workspace.write({"a.frag": fragment("scene.fog", MOVED)}).build_well()
    with Watch(workspace, link(workspace, f"{first}/rustc/{'5' * 40}/library")) as watch:
        assert watch.behind == {"a.frag": "breaking"}
        link(workspace, f"{first} {header_id(workspace)}")
        assert "parts of it were compiled with different layouts" in watch.save({})[-1]

    # Another output folder knows the id only once it has built those layouts itself.
    shutil.rmtree(workspace.out)
    with Watch(workspace, link(workspace, first)) as watch:
        assert set(watch.behind.values()) == {"unknown"}
        assert watch.save(PLAIN) == ["a.frag (vulkan1.3): code only, safe to hot-reload"]


def test_the_id_changes_with_every_edit_to_a_body_that_is_breaking(workspace):
    head = "layout(push_constant) uniform P { vec4 tint; }; uniform sampler2D day, night;"
    workspace.configure("auto_bind = true\nemit = ['cpp-layout']")
    ids = []
    for colour in ("1.0", "tint", "gl_PrimitiveID", "texture(day, vec2(0))", "texture(night, vec2(0))"):
        workspace.write({"a.frag": fragment(colour, head)}).build_well()
        ids.append(header_id(workspace))
    assert len(set(ids)) == len(ids)


@pytest.mark.full
def test_optimised_programs_that_never_name_the_id_keep_it(workspace):
    workspace.write(PLAIN).configure("emit = ['cpp-layout', 'rust']").build_well()
    folder = workspace.out / "vulkan1.3"
    (folder / "main.cpp").write_text('#include "shaders_layout.h"\nint main() {}')
    (folder / "main.rs").write_text('mod shaders { include!("shaders.rs"); }\nfn main() {}')
    smallest = ["-O2", "-fdata-sections", "-Wl,--gc-sections", "-s"]
    for command in (["g++", *CPP_FLAGS, *smallest, "main.cpp"], ["rustc", "--edition=2021", "-O", "main.rs"]):
        subprocess.run([*command, "-o", "game"], cwd=folder, check=True)
        os.utime(folder / "game", (0, 0))
        with Watch(workspace, folder / "game") as watch:
            assert watch.behind == {}
