"""The UI in headless Chromium. The tests share one `shader-assets dev`, and each leaves the project whole."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, chromium_page
from tests.support.deployment import ARRAYS, FILES, TARGET, edit, stages
from tests.support.projects import COMMAND, Workspace, compute
from tests.support.server import Server

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("ui")).write(FILES)


@pytest.fixture(scope="module")
def server(project):
    with Server([*COMMAND, "dev"], project.root, project.top / "log") as server:
        assert server.ended()["status"] == "SUCCESS"
        yield server


@pytest.fixture(scope="module")
def page(server):
    with chromium_page() as page:
        yield page


def selected(run):
    return {"/".join(each["path"]) for each in run["assetSelection"]}


def test_a_set_is_materialized_for_one_target(server, page):
    known = server.runs()
    page.goto(f"{server.url}/locations/shaders/jobs/build_set_scene")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition").click()
    page.get_by_role("menuitem", name=TARGET).click()
    page.get_by_role("button", name="Launch 1 run").click()
    run = server.ended(known)
    assert (run["jobName"], run["status"]) == ("build_set_scene", "SUCCESS")
    assert {"key": "dagster/partition", "value": TARGET} in run["tags"]
    page.goto(f"{server.url}/runs/{run['id']}")
    expect(page.get_by_text("Success", exact=True).first).to_be_visible()
    # The report follows. Its run builds every shader, so it must end before another test edits one.
    assert selected(server.ended([*known, run])) == {"report"}


def test_the_printed_link_opens_the_lineage_whose_dialog_has_no_warning(server, page):
    page.goto(re.search(r"The UI is at (\S+)", server.log.read_text())[1])
    expect(page.get_by_role("button", name="includes").first).to_be_visible()
    page.get_by_role("button", name="Materialize all").click()
    expect(page.get_by_role("button", name=re.compile("^Launch"))).to_be_visible()
    # The dialog warns if there is no queue, and learns that from this field.
    assert server.query("{instance {runQueuingSupported}}")["instance"]["runQueuingSupported"]
    expect(
        page.get_by_role("dialog").get_by_text(re.compile("warning|not advised", re.IGNORECASE))
    ).to_have_count(0)


def test_the_lineage_leads_from_an_include_to_the_arrays(server, page):
    page.goto(
        f"{server.url}/assets/scene/scene/lit.frag.spv?view=lineage&lineageScope=upstream&lineageDepth=2"
    )
    for name in ("tint.glsl", "lit.frag", "lit.frag.compiled"):
        expect(page.get_by_text(name, exact=True).first).to_be_visible()
    expect(page.get_by_text("blur.comp")).to_have_count(0)
    page.get_by_role("button", name="Downstream").click()
    expect(page.get_by_text("scene_spirv.cpp", exact=True).first).to_be_visible()


def test_an_edit_triggers_a_rerun_that_says_why(project, server, page):
    known = server.runs()
    edit(project, "lib/tint.glsl", "0.25", "0.75")
    run = server.ended(known)
    assert (run["status"], selected(run)) == (
        "SUCCESS",
        {*stages("lit.frag"), "scene/scene/blur.comp.compiled", ARRAYS, "report"},
    )
    page.goto(f"{server.url}/assets/scene/scene/lit.frag.compiled")
    expect(page.get_by_text("lib/tint.glsl changed").first).to_be_visible()
    page.goto(f"{server.url}/assets/scene/scene/lit.frag.json")
    expect(page.get_by_role("cell", name="offset 16, size 4")).to_be_visible()


def test_a_failing_shader_shows_its_message_and_source_line(project, server, page):
    known = server.runs()
    edit(project, "scene/lit.frag", "2.0", "missing")
    run = server.ended(known)
    page.goto(f"{server.url}/runs/{run['id']}")
    message = page.get_by_text("scene/lit.frag:7: error: 'missing' : undeclared identifier").first
    expect(message).to_contain_text("7 | ")
    expect(message).to_contain_text("TINT * missing;")
    expect(page.get_by_text(re.compile(r'Stack Trace|File "'))).to_have_count(0)
    known = server.runs()
    edit(project, "scene/lit.frag", "missing", "2.0")
    assert (run["status"], server.ended(known)["status"]) == ("FAILURE", "SUCCESS")


def test_a_new_shader_appears_without_a_restart_and_its_name_and_messages_stay_text(project, server, page):
    known, name = server.runs(), "scene/`[x](y)<b>z**.comp"
    project.write({name: compute(head="#extension GL_none : warn // ``` <b>bold</b> [link](z)")})
    run = server.ended(known)
    assert run["status"] == "SUCCESS"
    [compiled] = [each for each in selected(run) if each.endswith(".compiled")]
    page.goto(f"{server.url}/assets/{compiled}")
    expect(page.locator("code", has_text=name).first).to_be_visible()
    expect(page.locator("pre", has_text=f"{name}:2: warning: ")).to_contain_text("``` <b>bold</b> [link](z)")
    expect(page.get_by_role("link", name=re.compile("^(x|link)$"))).to_have_count(0)


def test_the_reports_page_opens_from_its_asset(server, page):
    page.goto(f"{server.url}/assets/report")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=re.compile(f"{TARGET}.html")).first.click()
    expect(opened.value.get_by_text("scene/lit.frag").first).to_be_visible()


def test_wrong_settings_show_red_and_recover_also_after_a_reload(project, server, page):
    known = server.runs()
    (project.root / "scene/lit.frag").rename(project.root / "scene/away.txt")
    assert server.ended(known)["status"] == "FAILURE"
    page.goto(f"{server.url}/assets/{ARRAYS}?view=checks&checkDetail=validation")
    expect(page.get_by_text("scene/lit.frag is not a shader of this set").first).to_be_visible()
    known = server.runs()
    server.query('mutation {reloadRepositoryLocation(repositoryLocationName: "shaders") {__typename}}')
    assert ARRAYS in server.assets()
    (project.root / "scene/away.txt").rename(project.root / "scene/lit.frag")
    run = server.ended(known)
    assert run["status"] == "SUCCESS" and ARRAYS in selected(run)
