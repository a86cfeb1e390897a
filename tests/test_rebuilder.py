"""An edit costs what it reaches: the plan stays, and other shaders' steps are not even looked at."""

import pytest

from shader_assets.builder import Builder, Progress
from shader_assets.rebuilder import Rebuilder
from tests.support.projects import compute, visible_files

WARNED = compute(1, "// a comment that swallows a line \\\n")


class Noting(Progress):
    def collect(self, session, running, total):
        self.looked_at = list(running)
        return self.looked_at


@pytest.fixture
def after(workspace):
    """Saves files, and gives whether the plan was kept, the steps that were looked at, and the result."""
    workspace.write(
        {"a.comp": compute("N", '#include "n.glsl"'), "n.glsl": "#define N 1\n", "b.comp": compute()}
    )
    out, progress = workspace.top / "out", Noting()
    with Builder(workspace.root, out=out, cache=workspace.cache, jobs=1, progress=progress) as builder:
        rebuilder, plans = Rebuilder(builder), []

        def rebuild(files):
            workspace.write(files)
            plans.append(rebuilder.plan(rebuilder.files.recorder.changes()))
            result = rebuilder.build()
            return plans[-1] is plans[-2:][0], {each.step.subject for each in progress.looked_at}, result

        rebuild({})
        yield rebuild


def test_an_edit_keeps_the_plan_and_reaches_only_its_own_steps(after):
    assert after({"n.glsl": "#define N 2\n", "a.comp~": "a backup"})[:2] == (True, {"a.comp", "shaders.toml"})
    assert after({"../out/vulkan1.3/shaders/b.comp.json": "junk"})[:2] == (True, {"b.comp"})
    assert after({})[:2] == (True, set())


@pytest.mark.parametrize(
    "files",
    [
        {"c.comp": compute()},
        {"n.glsl": compute(1, "#pragma shader_stage(compute)")},
        {"shaders.toml": "strip = true"},
    ],
)
def test_what_alters_the_plan_is_planned(after, files):
    is_kept, _, result = after(files)
    assert not is_kept and result.written


def test_the_messages_of_other_shaders_stand(after):
    (warning,) = after({"b.comp": WARNED})[2].diagnostics
    _, subjects, result = after({"n.glsl": "#define N 2\n"})
    assert (result.diagnostics, result.compiled, "b.comp" in subjects) == ([warning], ["a.comp"], False)
    assert after({"b.comp": compute()})[2].diagnostics == []


def test_a_later_command_knows_what_was_rebuilt(after, workspace):
    after({"n.glsl": "#define N 2\n"})
    assert workspace.cli("explain", "--out", "../out").stdout.startswith("nothing to do")


def test_a_cleared_cache_costs_work_and_loses_nothing(after, workspace):
    workspace.cli("cache", "--clear")
    assert "a.comp" in after({"n.glsl": "#define N 2\n"})[2].compiled
    assert visible_files(workspace.top / "out") == workspace.clean_outputs()


def test_data_that_an_unaffected_step_stored_is_made_again(after, workspace):
    workspace.cli("cache", "--clear")
    result = after({"../out/vulkan1.3/shaders/b.comp.json": "junk"})[2]
    assert result.ok and "b.comp" in result.compiled
    assert visible_files(workspace.top / "out") == workspace.clean_outputs()


def test_the_warning_about_an_unused_main_follows_the_edits(after):
    def warned(files):
        return [message.path for message in after(files)[2].diagnostics]

    assert warned({"body.glsl": "void helper() {}\n"}) == []
    assert warned({"body.glsl": "void main() {}\n"}) == ["body.glsl"]
    assert warned({"b.comp": '#version 450\n#include "body.glsl"\n'}) == []
    assert after({"a.comp": compute(2)})[0]
    assert warned({"b.comp": compute()}) == ["body.glsl"]
