"""One target's files say what failed and what was not checked, whatever the build's state."""

import json
import re

import pytest

from shader_assets.builder import Builder
from shader_assets.report import files, formats, page, summaries
from shader_assets.report.table import table
from tests.support.projects import compute, fragment

TARGET = "vulkan1.3"
SHADERS = {
    "a.vert": "#version 450\nlayout(location = 0) out vec2 uv[N];\nvoid main() { uv[0] = vec2(1.0); }",
    "a.frag": fragment("uv[0].x", "layout(location = 0) in vec2 uv[N];"),
    "b.comp": compute(),
}
SET = 'targets = ["vulkan1.1", "vulkan1.3"]\n[sets.scene]\npipelines.lit = ["a.vert", "a.frag"]\n'
GOOD = f"{SET}defines.N = 1\n"
TIGHT = "[[sets.scene.rules]]\nmatch = 'b.comp'\nbudgets.size = 8\n"
# No variant of one stage fits any of the other, which is the fault of neither.
UNLINKED = SET + "".join(
    f"[[sets.scene.rules]]\nmatch = '{path}'\nvariants.N = {values}\n"
    for path, values in (("a.vert", [1, 2]), ("a.frag", [3, 4]))
)


def run(workspace, read):
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            return read(planned, session.executor.run(planned.steps), session.cache.load)


def write(workspace):
    """The number of failures, which the page and the JSON must agree with, and the JSON."""
    folder = workspace.top / "report"
    report = run(workspace, lambda plan, steps, load: files.write(plan, TARGET, steps, load, folder))
    failures = report.totals.failures
    assert {path.name for path in folder.iterdir()} == {f"{TARGET}.{end}" for end in ("html", "csv", "json")}
    document = json.loads((folder / f"{TARGET}.json").read_bytes())
    assert {row["target"] for row in document["modules"]} == {TARGET}
    assert len(report.modules) == len(document["modules"])
    assert (
        shown_as_failed((folder / f"{TARGET}.html").read_text()) == document["totals"]["failures"] == failures
    )
    return failures, document


def shown_as_failed(html):
    return int(re.search(r'id="failed"[^>]*>(\d+)', html)[1])


@pytest.mark.parametrize(
    ("settings", "at_fault"),
    [
        (GOOD, []),
        (GOOD + TIGHT, ["b.comp"]),
        (UNLINKED, ["scene/scene_pipelines.json"]),
        (UNLINKED + TIGHT, ["b.comp", "scene/scene_pipelines.json"]),
    ],
    ids=["none", "a budget", "a pipeline", "both"],
)
def test_every_failed_check_is_counted_and_named(workspace, settings, at_fault):
    failures, document = write(workspace.write(SHADERS).configure(settings))
    assert failures == len(at_fault)
    assert [row["shader"] or row["step"] for row in document["failures"]] == at_fault
    assert document["unchecked"] == []


def test_a_broken_shader_replaces_the_old_page_and_its_sets_checks_show_as_not_run(workspace):
    assert write(workspace.write(SHADERS).configure(f"{GOOD}budgets.size = 9999"))[0] == 0
    failures, document = write(workspace.write({"a.frag": fragment("nonsense")}))
    assert (failures, document["failures"][0]["shader"]) == (1, "a.frag")
    assert document["unchecked"] == [
        {"set": "scene", "check": check, "reason": "scene/a.frag.compiled failed", "targets": [TARGET]}
        for check in ("pipelines", "budgets")
    ]
    assert 'id="unchecked"' in (workspace.top / f"report/{TARGET}.html").read_text()


def test_a_failure_that_names_no_shader_counts_once_on_the_command_line_and_in_pandas(workspace):
    done = workspace.write(SHADERS).configure(UNLINKED).cli("report")
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("shaders: 3, failed: 1,")
    assert re.search(r"scene +scene/scene_pipelines.json +vulkan1.1, vulkan1.3", done.stdout)

    modules = run(workspace, table)
    assert formats.to_text(modules) == done.stdout
    assert shown_as_failed(page.to_html(modules)) == summaries.totals(modules).failures == 1
    assert summaries.by_set(modules)["failed_steps"].tolist() == [1, 1]
    assert "no variant of" in summaries.failures(modules)["error"].item()
