"""GPU figures in each of the report's formats, from RADV's null device."""

import csv
import io
import json

import pytest

from shader_assets import report_table
from shader_assets.report import formats, page, summaries
from shader_assets.report.model import COLUMNS
from shader_assets.report.tallies import ATTRIBUTE
from tests.support.browser import chromium_page
from tests.support.kernels import LARGE, RAYS, SMALL, kernel, without_drivers
from tests.support.projects import Workspace, compute

MARKUP = "=<b id=x>"
SETTINGS = """gpus = ["navi21", "polaris10"]
rules = [
    { match = "plain.comp", gpus = [] },
    { match = "rays.comp", gpus = ["polaris10"], budgets.spills = 0 },
]"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    files = {"small.comp": kernel(SMALL), "large.comp": kernel(LARGE), "rays.comp": RAYS}
    workspace = Workspace(tmp_path_factory.mktemp("gpus")).configure(SETTINGS)
    workspace.write(files | {"plain.comp": compute(), "broken.comp": "nonsense"})
    return report_table(workspace.root, cache=workspace.cache, jobs=1)


def test_json_has_each_module_and_gpu_with_the_drivers_own_list(modules):
    document = json.loads(formats.to_json(modules))
    found = {(row["shader"], row["gpu"]): row for row in document["gpus"]}
    small, large, rays = (
        found["small.comp", "navi21"],
        found["large.comp", "navi21"],
        found["rays.comp", "polaris10"],
    )
    assert len(found) == 7
    assert small["registers"] < LARGE <= large["registers"] and small["occupancy"] > large["occupancy"]
    assert large["measurements"][0]["statistics"]["VGPRs"] == large["registers"]
    assert rays["registers"] is None and rays["not_measured"] and "POLARIS10" in rays["driver"].upper()
    assert found["broken.comp", "navi21"]["not_measured"] == "shaders/broken.comp.compiled failed"
    assert [row["shader"] for row in document["failures"]] == ["broken.comp"]
    [unchecked] = document["unchecked"]
    assert unchecked["reason"].startswith("in rays.comp the budget for spills is not checked on polaris10")
    assert [(row["gpu"], row["measured"], row["not_measured"]) for row in document["drivers"]] == [
        ("navi21", 2, 1),
        ("polaris10", 2, 2),
    ]


def test_the_csv_keeps_its_rows_and_gets_each_gpus_columns_last(modules):
    reader = csv.DictReader(io.StringIO(formats.to_csv(modules)))
    found = {row["shader"]: row for row in reader}
    assert reader.fieldnames[: len(COLUMNS) + 1] == [*COLUMNS, "navi21_registers"] and len(found) == 5
    assert LARGE <= int(found["large.comp"]["polaris10_registers"]) <= 256
    assert (found["small.comp"]["navi21_spills"], found["rays.comp"]["polaris10_spills"]) == ("0", "")
    assert {found["plain.comp"][name] for name in reader.fieldnames[len(COLUMNS) :]} == {""}


def test_the_terminal_and_the_summaries_follow_a_selection_of_rows(modules):
    some = modules[modules["shader"].isin(["large.comp", "rays.comp"])]
    navi, _, rays = summaries.gpus(some).to_dict("records")
    lines = formats.to_text(some).partition("GPU figures\n")[2].partition("\n\n")[0].splitlines()[2:]
    assert len(lines) == 3 and lines[2].endswith(rays["not_measured"])
    assert lines[0].split()[3:7] == ["navi21", str(navi["registers"]), str(navi["occupancy"]), "0"]
    assert summaries.drivers(some)["measured"].tolist() == [1, 1]


def test_the_page_sorts_what_is_missing_last_and_a_drivers_words_stay_text(modules, tmp_path):
    odd = modules.assign(navi21_driver=MARKUP).rename(columns={"navi21_spills": MARKUP})
    for row in (row for row in odd.attrs[ATTRIBUTE]["gpus"] if row["shader"] == "large.comp"):
        row["driver"] = row["not_measured"] = row["measurements"][0]["program"] = MARKUP
        row["measurements"][0]["statistics"][MARKUP] = 7
    assert formats.to_csv(odd).count(f'"\'{MARKUP}"') == 6
    (tmp_path / "page.html").write_text(page.to_html(odd))
    with chromium_page() as shown:
        shown.goto((tmp_path / "page.html").as_uri())
        shown.fill("#gpus input", "navi21")
        shown.dblclick("#gpus th >> text='Occupancy'")
        names = [name.strip() for name in shown.locator("#gpus td.name").all_inner_texts()]
        assert names == ["large.comp", "small.comp", "broken.comp"]
        shown.locator("#gpus summary").first.click()
        details = shown.locator("#gpus td.list").first.inner_text()
        assert f"not measured: {MARKUP}" in details and f"{MARKUP}: 7" in details and "VGPRs: " in details
        assert MARKUP in shown.inner_text("#drivers") and shown.locator("#x").count() == 0


def test_a_missing_driver_is_told_and_fails_no_shader(workspace):
    workspace.write({"k.comp": kernel(SMALL)}).configure('gpus = ["navi21"]\nbudgets.spills = 0')
    result = workspace.cli("report", "--json", env=without_drivers(workspace.top))
    document = json.loads(result.stdout)
    [module], [failure], [unchecked] = document["modules"], document["failures"], document["unchecked"]
    assert (result.returncode, module["failed"], module["error"]) == (1, False, "")
    assert module["navi21_registers"] is None and "mesa-vulkan-drivers" in module["navi21_not_measured"]
    assert failure["step"] == "shaders/drivers" and module["navi21_not_measured"] in failure["error"]
    assert unchecked["check"] == "GPU budgets"


def test_without_gpus_the_report_has_no_word_of_them(workspace):
    document = json.loads(workspace.write({"a.comp": compute()}).cli("report", "--json").stdout)
    assert not {"gpus", "drivers"} & document.keys() and tuple(document["modules"][0]) == COLUMNS
