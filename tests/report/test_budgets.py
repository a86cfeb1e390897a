"""Which rows each format of the report marks when only some of a shader's modules are over a budget."""

import csv
import io
import json

import pytest

from shader_assets import report_table
from shader_assets.report import formats, page
from shader_assets.report.tallies import ATTRIBUTE
from tests.support.browser import chromium_page
from tests.support.kernels import LARGE, SMALL, kernel
from tests.support.projects import Workspace, compute

PUSH = "layout(push_constant) uniform Push { float values[N]; }; layout(binding = 0) buffer B { REAL sum; };"
ENTRIES = """RWStructuredBuffer<float> first; RWStructuredBuffer<double> second;
[shader("compute")] [numthreads(1, 1, 1)] void narrow() { first[0] = 1; }
[shader("compute")] [numthreads(1, 1, 1)] void wide() { first[0] = float(second[0] * second[1]); }"""
SETTINGS = """
[[rules]]
match = "push.comp"
variants = { N = [1, 8], REAL = ["float", "double"] }
budgets = { push_constant_bytes = 16, forbidden_capabilities = ["Float64"] }
[[rules]]
match = "kernel.comp"
variants.HEAVY = [0, 1]
gpus = ["navi21", "polaris10"]
budgets.occupancy = 4
[[rules]]
match = "half_broken.comp"
variants.SIZE = [1, 0]
"""
OVER = ["HEAVY-1", "N-1.REAL-double", "N-8.REAL-double", "N-8.REAL-float"]


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    heavy, light = (kernel(size).partition("\n")[2] for size in (LARGE, SMALL))
    files = {
        "push.comp": compute(head=PUSH, body="sum = values[0];"),
        "kernel.comp": f"#version 450\n#if HEAVY\n{heavy}#else\n{light}#endif",
        "half_broken.comp": compute(size="SIZE"),
    }
    workspace = Workspace(tmp_path_factory.mktemp("budgets")).write(files).configure(SETTINGS)
    return lambda *select: report_table(workspace.root, select=select, cache=workspace.cache, jobs=1)


@pytest.fixture(scope="module")
def modules(everything):
    return everything("push.comp", "kernel.comp")


def test_json_gives_each_module_its_own_errors_and_each_shader_one_failure(modules):
    document = json.loads(formats.to_json(modules))
    errors = {row["variant"]: row["error"] for row in document["modules"]}
    too_long = "push.comp:1: error: over budget: push_constant_bytes is 32, and the limit is 16 [N-8]"
    forbidden = "push.comp:1: error: over budget: the capability Float64 is forbidden [REAL-double]"
    assert sorted(row["variant"] for row in document["modules"] if row["failed"]) == OVER
    assert (errors["N-1.REAL-float"], errors["HEAVY-0"]) == ("", "")
    assert (errors["N-8.REAL-float"], errors["N-1.REAL-double"]) == (too_long, forbidden)
    failures = [(row["shader"], sorted(row["error"].splitlines())) for row in document["failures"]]
    assert failures == [("kernel.comp", [errors["HEAVY-1"]]), ("push.comp", [too_long, forbidden])]
    assert (document["version"], document["totals"]["failures"], document["sets"][0]["failed"]) == (1, 2, 4)
    over = {
        (row["variant"], row["gpu"]): row["over_budget"] for row in document["gpus"] if row["over_budget"]
    }
    assert over == {("HEAVY-1", "polaris10"): ["occupancy"]}


def test_the_csv_and_the_terminal_mark_the_same_modules(modules):
    rows = csv.DictReader(io.StringIO(formats.to_csv(modules)))
    assert sorted(row["variant"] for row in rows if row["failed"] == "True") == OVER
    listed, gpus = (
        [line.split() for line in text.splitlines()] for text in formats.to_text(modules).split("\n\n")[:2]
    )
    assert [words[2] for words in listed if "yes" in words] == OVER
    assert [words[2:5:2] for words in gpus if words[-1] == "occupancy"] == [["HEAVY-1", "polaris10"]]


def test_an_entry_point_within_its_budget_is_not_marked(workspace):
    workspace.write({"two.slang": ENTRIES}).configure('budgets.forbidden_capabilities = ["Float64"]')
    modules = report_table(workspace.root, cache=workspace.cache, jobs=1)
    assert dict(zip(modules["entry"], modules["failed"], strict=True)) == {"narrow": False, "wide": True}


def test_a_variant_that_does_not_compile_still_explains_all_of_its_shaders_rows(everything):
    broken = everything("half_broken.comp")
    assert broken["failed"].tolist() == [True, True]
    assert all("[SIZE-0]" in error for error in broken["error"])


def test_a_frame_that_an_earlier_release_stored_still_opens(modules):
    stored = modules.copy()
    for row in stored.attrs[ATTRIBUTE]["gpus"]:
        del row["over_budget"]
    assert "HEAVY-1" in formats.to_text(stored) and "HEAVY-1" in page.to_html(stored)


def test_the_page_marks_the_same_modules_and_the_figure_that_is_over(modules):
    with chromium_page() as shown:
        shown.set_content(page.to_html(modules))
        assert [text.split()[1] for text in shown.locator("#modules tr:has(.bad)").all_inner_texts()] == OVER
        shown.fill("#gpus input", "over budget")
        [row] = shown.locator("#gpus tbody tr").all_inner_texts()
        assert "HEAVY-1" in row and "polaris10" in row
        [occupancy] = modules.query("variant == 'HEAVY-1'")["polaris10_occupancy"]
        assert shown.locator("#gpus .number.bad").all_inner_texts() == [str(occupancy)]
