"""A selection holds what it builds to its budgets, and says which checks it left out."""

import json

import pytest

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from shader_assets.project import ask_compiler
from shader_assets.rebuilder import Rebuilder
from tests.support.projects import compute, fragment

FILES = {
    "a.vert": "#version 450\nvoid main() { gl_Position = vec4(1.0); }",
    "a.frag": fragment(),
    "big.comp": compute(),
    "small.comp": compute(),
}
SETTINGS = """
targets = ["vulkan1.1", "vulkan1.3"]
[sets.scene]
budgets.size = 9999
pipelines.lit = ["a.vert", "a.frag"]
rules = [{ match = "big.comp", budgets = { size = 8 } }]
"""
NOTE = "note: the pipelines of scene were not checked, since some of their shaders are not selected"


@pytest.mark.parametrize("command", ["build", "report"])
def test_each_selected_shader_is_held_to_its_own_budget(workspace, command):
    workspace.write(FILES).configure(SETTINGS)
    for _ in range(2):
        done = workspace.cli(command, "--select", "small.comp")
        assert (done.returncode, done.stderr) == (0, "")
        done = workspace.cli(command, "--select", "big.comp")
        assert done.returncode == 1
        assert done.stderr.startswith("big.comp:1: error: over budget: size is")


def test_a_selection_that_passed_does_not_vouch_for_the_rest(workspace):
    workspace.write(FILES).configure(SETTINGS).build_well(select=["small.comp"])
    assert workspace.build().failed == ["scene/budgets"]


def test_pipelines_that_were_left_out_are_named_in_one_line(workspace):
    workspace.write(FILES).configure(SETTINGS)
    for command in ("build", "build", "report"):
        done = workspace.cli(command, "--select", "a.frag", "--json")
        assert (done.returncode, done.stderr.splitlines()) == (0, [f"shader-assets: {NOTE}"])
    (unchecked,) = json.loads(done.stdout)["unchecked"]
    assert (unchecked["check"], unchecked["targets"]) == ("pipelines", ["vulkan1.1", "vulkan1.3"])
    assert workspace.cli("build", "--select", "a.*", "--target", "vulkan1.1").stderr == ""


BODIES = {
    "body.h": '[shader("compute")] [numthreads(1, 1, 1)] void run() {}\n'
    '#if MORE\n[shader("compute")] [numthreads(1, 1, 1)] void more() {}\n#endif\n',
    "a.slang": '#define MORE 1\n#include "body.h"',
    "b.slang": '#define MORE 0\n#include "body.h"',
    "c.slang": '#define MORE 0\n#include "body.h"',
}
MADE = '#define KERNEL(n) [shader("compute")] [numthreads(1, 1, 1)] void k##n() {}\nKERNEL(1)\n'


@pytest.fixture
def asked(monkeypatch):
    """The first letter of each file whose compiler is asked for its entry points."""
    letters, ask = [], ask_compiler.ask

    def noting(work, questions, programs):
        letters.extend(question.path[0] for question in questions)
        return ask(work, questions, programs)

    monkeypatch.setattr(ask_compiler, "ask", noting)
    return letters


def test_only_what_a_selection_depends_on_is_preprocessed(workspace, asked):
    workspace.write(BODIES)
    pipeline = "sets.s.pipelines.p = ['a.slang:run', 'b.slang:run']"
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        for settings, glob, expected in [
            ("", "b.slang", "b"),
            ("", "shaders/b.slang.run", "b"),
            ("", "*.run", "abc"),
            ("rules = [{ match = 'c.slang', copy_to = 'to/{entry}.spv' }]", "b.slang", "bc"),
            (f"emit = ['msl']\n{pipeline}", "b.slang", "ab"),
            ("rules = [{ match = 'none' }]", "b.slang", "abc"),
        ]:
            workspace.configure(settings)
            whole = builder.plan()
            asked.clear()
            partial = builder.plan(select=[glob])
            assert "".join(sorted(asked)) == expected
            assert builder.select(partial, [glob]) == builder.select(whole, [glob])
            assert partial.project.warnings == whole.project.warnings


def test_a_selection_keeps_the_outputs_of_shaders_that_it_does_not_preprocess(workspace, asked):
    workspace.write(BODIES | {"made.slang": MADE}).build_well()
    before = workspace.outputs()
    asked.clear()
    result = workspace.build_well(select=["a.slang"])
    assert (sorted(asked), result.diagnostics, workspace.outputs()) == (["a", "m"], [], before)
    assert workspace.build_well().written == []


@pytest.mark.parametrize(
    "text",
    [
        '#if OFF\n#include "body.h"\n#endif',
        '#include "off.h"',
        '#define GUARD\n#include "guarded.h"',
        '#if OFF\n#define NAME "body.h"\n#else\n#define NAME "empty.h"\n#endif\n#include NAME',
    ],
)
def test_a_file_that_only_looks_like_a_shader_does_not_hold_back_the_sets_files(workspace, text):
    body = BODIES["body.h"]
    headers = {"off.h": f"#if OFF\n{body}#endif", "guarded.h": f"#ifndef GUARD\n#define GUARD\n{body}#endif"}
    workspace.write(BODIES | headers | {"empty.h": "", "b.slang": "", "c.slang": text})
    workspace.build_well(select=["a.slang"])
    assert workspace.build_well().written == []


def test_a_selection_is_refused_the_path_of_an_entry_point_that_a_macro_makes(workspace):
    made = '#define CAT(a, b) a##b\n[shader("compute")] [numthreads(1, 1, 1)] void CAT(co, mp)() {}\n'
    workspace.write({"a.slang": BODIES["body.h"].splitlines(True)[0] + made, "a.slang.comp": compute()})
    (error,) = workspace.errors(select=["a.slang.comp"])
    assert "a.slang and a.slang.comp would both be written" in error


def test_a_selection_refuses_a_pipeline_with_an_entry_point_that_is_switched_off(workspace):
    workspace.write(BODIES).configure("sets.s.pipelines.p = ['b.slang:more']")
    with pytest.raises(ConfigError, match=r"b\.slang:more is not a shader"):
        workspace.build(select=["a.slang"])


def test_a_glob_that_ends_a_word_with_sigma_selects_a_module_that_a_macro_makes(workspace):
    workspace.write({"\u03a6\u03a3\u03a6.slang": BODIES["body.h"] + MADE})
    assert len(workspace.build_well(select=["\u03a6\u03a3*.k1"]).compiled) == 1


def test_watching_a_selection_notices_that_another_file_stops_being_a_shader(workspace):
    workspace.write(BODIES).build_well()
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        rebuilder = Rebuilder(builder, ["a.slang"])
        rebuilder.plan({})
        rebuilder.build()
        workspace.write({"b.slang": '#define MORE 0\n#if OFF\n#include "body.h"\n#endif'})
        rebuilder.plan(rebuilder.files.recorder.changes())
        assert "vulkan1.3/shaders/b.slang.run.spv" in rebuilder.build().removed
