"""`shader-assets report`, on shaders whose names and messages look like markup and formulas."""

import csv
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from shader_assets.cli.app import cli
from shader_assets.report import formats
from tests.support.projects import Workspace, compute, fragment

MARKUP = "<b id=x>é & 'q' {{ 7 }}.frag"
FORMULA = "=1+1.frag"
MESSAGE = "</pre><i id=y>"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    files = {
        MARKUP: fragment("0.5"),
        FORMULA: fragment("gl_FragCoord * 2.0"),
        "many.comp": compute(size="1 + X"),
        "broken.comp": compute(head=f'#error "{MESSAGE}"'),
    }
    rule = f'[[rules]]\nmatch = "many.comp"\nvariants = {{ X = [0, 1, 2], UNREAD = {list(range(200))} }}'
    workspace = Workspace(tmp_path_factory.mktemp("report")).write(files).configure(rule)
    start = ["report", workspace.root, "--cache", workspace.cache, "-j1"]
    return lambda *more: CliRunner().invoke(cli, list(map(str, [*start, *more])), catch_exceptions=False)


def test_a_failing_shader_is_reported_with_the_rest_and_exits_with_1(run):
    result = run()
    assert result.exit_code == 1
    assert result.stderr.startswith("broken.comp:2: error:")
    assert MARKUP in result.stdout
    assert result.stdout.splitlines()[-1].startswith("shaders: 4, failed: 1, modules: 603,")


def test_a_selection_limits_the_rows(run):
    result = run("--json", "--select", FORMULA)
    assert result.exit_code == 0
    assert [row["shader"] for row in json.loads(result.stdout)["modules"]] == [FORMULA]


def test_the_extension_gives_the_format_unless_one_is_named(run, tmp_path):
    assert run("-o", tmp_path / "new/report.JSON").stdout == ""
    assert json.loads((tmp_path / "new/report.JSON").read_bytes())["format"] == "shader-assets.report"
    run("-o", tmp_path / "report.json", "--format", "CSV")
    assert (tmp_path / "report.json").read_text().startswith('"set",')


def test_the_report_is_written_into_a_file_that_is_open_elsewhere(run, tmp_path):
    with (tmp_path / "report.csv").open("w+") as held:
        run("-o", held.name)
        assert held.read().startswith('"set",')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["-o", "report.xlsx"], "give --format"), (["--json", "--format", "csv"], "contradicts")],
)
def test_an_unclear_format_is_wrong_usage(run, arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_csv_keeps_names_as_text_and_figures_as_numbers(run):
    lines = run("--format", "csv").stdout.replace(",False,", ",0,").replace(",True,", ",1,").splitlines(True)
    rows = {row["shader"]: row for row in csv.DictReader(lines, quoting=csv.QUOTE_NONNUMERIC)}
    assert set(rows) == {MARKUP, f"'{FORMULA}", "many.comp", "broken.comp"}
    assert rows[MARKUP]["size"] % 4 == 0
    assert rows["broken.comp"]["size"] == ""


@pytest.mark.parametrize("text", ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "\uff1dA1"])
def test_no_cell_starts_a_formula(text):
    frame = pd.DataFrame({"name": [text], "list": [(text, "b")], "number": [-1]})
    assert formats.to_csv(frame).splitlines()[1] == f'"\'{text}","\'{text} b",-1'


@pytest.mark.full
def test_the_page_stands_alone_shows_names_as_text_and_sorts_and_filters(run, tmp_path):
    run("-o", path := tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.goto(path.as_uri())
        assert page.locator("#x, #y").count() == 0
        assert MARKUP in page.inner_text("#largest")
        assert MESSAGE in page.inner_text("#failures")
        bars = [bar.bounding_box()["width"] for bar in page.locator("#largest rect.first").all()]
        assert bars[0] > bars[1] > bars[2] > 0

        shown = page.locator("#modules tbody tr")
        assert (shown.count(), page.inner_text("#modules output")) == (500, "603 of 603, the first 500 shown")
        page.click("#modules th >> text='Bytes'")
        assert FORMULA in shown.first.inner_text()
        page.fill("#modules input", "x-2 unread-199")
        assert shown.count() == 1
        assert (requests, problems) == ([path.as_uri()], [])


def test_neither_the_command_nor_the_files_load_pandas():
    code = (
        "import sys, shader_assets.cli.report, shader_assets.report.files; sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
