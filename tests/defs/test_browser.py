"""The UI in headless Chromium. The tests share one `shader-assets dev`, which the last one kills."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, chromium_page
from tests.support.deployment import ARRAYS, FILES, SETTINGS, TARGET, edit, write_at_once
from tests.support.projects import COMMAND, Workspace, compute
from tests.support.server import PATIENCE, Server, selected

expect.set_options(timeout=PATIENCE_MS)
OLD = "vulkan1.1"
"""A second target, for which only blur.comp is built."""
LAUNCHED = "... on LaunchRunSuccess {run {id}}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    rule = f'[[sets.scene.rules]]\nmatch = "**/blur.comp"\ntargets = ["{OLD}"]\n'
    return Workspace(tmp_path_factory.mktemp("ui")).write(FILES).configure(SETTINGS + rule)


@pytest.fixture(scope="module")
def server(project):
    with Server([*COMMAND, "dev"], project.root, project.top / "log") as server:
        assert [server.ended(target=target)["status"] for target in (OLD, TARGET)] == ["SUCCESS"] * 2
        assert project.outputs() == project.clean_outputs()
        yield server


@pytest.fixture(scope="module")
def tab(server):
    with chromium_page() as tab:
        yield tab


@pytest.fixture
def page(tab):
    """The browser's tab. Left open, Dagster's page would keep the server busy with polling."""
    yield tab
    tab.goto("about:blank")


def settled(server, known, status="SUCCESS"):
    """Waits until the sensor has answered a change, and returns its run for `TARGET` that has `status`.

    That one selects the report. A slow machine may have had a run for the shaders alone before it.
    """
    run = server.ended(known, TARGET, "report", [status])
    server.until(lambda: all(each["status"] in ("SUCCESS", "FAILURE", "CANCELED") for each in server.runs()))
    return run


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
    # The report follows. Its run builds every shader, so it must end before another test edits one.
    assert selected(settled(server, [*known, run])) == {"report"}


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
    settled(server, known)
    page.goto(f"{server.url}/assets/scene/scene/lit.frag.compiled")
    expect(page.get_by_text("lib/tint.glsl changed").first).to_be_visible()
    page.goto(f"{server.url}/assets/scene/scene/lit.frag.json")
    expect(page.get_by_role("cell", name="offset 16, size 4")).to_be_visible()


def test_a_failing_shader_shows_its_message_and_stays_red_when_another_target_is_built(project, server, page):
    known = server.runs()
    edit(project, "scene/lit.frag", "2.0", "missing")
    run = server.ended(known, TARGET, statuses=["FAILURE"])
    page.goto(f"{server.url}/runs/{run['id']}")
    message = page.get_by_text("scene/lit.frag:7: error: 'missing' : undeclared identifier").first
    expect(message).to_contain_text("7 | ")
    expect(message).to_contain_text("TINT * missing;")
    expect(page.get_by_text(re.compile(r'Stack Trace|File "'))).to_have_count(0)

    settled(server, known, "FAILURE")
    job = 'repositoryLocationName: "shaders", repositoryName: "__repository__", jobName: "build_shaders"'
    tags = f'tags: [{{key: "dagster/partition", value: "{OLD}"}}]'
    parameters = f"{{selector: {{{job}}}, executionMetadata: {{{tags}}}}}"
    answer = server.query(f"mutation {{launchRun(executionParams: {parameters}) {{{LAUNCHED}}}}}")
    others = [each for each in server.runs() if each["id"] != answer["launchRun"]["run"]["id"]]
    assert server.ended(others, OLD)["status"] == "SUCCESS"
    page.goto(f"{server.url}/assets/scene/scene/lit.frag.spv")
    expect(page.get_by_role("row", name="failed_for")).to_contain_text(TARGET)
    expect(page.get_by_text(re.compile(f"Failed in\\s*{run['id'][:8]}"))).to_be_visible()

    known = server.runs()
    edit(project, "scene/lit.frag", "missing", "2.0")
    settled(server, known)


def test_a_new_shader_appears_without_a_restart_and_its_name_and_messages_stay_text(project, server, page):
    known, name = server.runs(), "scene/`[x](y)<b>z**.comp"
    write_at_once(project, name, compute(head="#extension GL_none : warn // ``` <b>bold</b> [link](z)"))
    [compiled] = server.until(lambda: [each for each in server.assets() if each.endswith("_.comp.compiled")])
    assert [server.ended(known, target, compiled)["status"] for target in (OLD, TARGET)] == ["SUCCESS"] * 2
    settled(server, known)
    page.goto(f"{server.url}/assets/{compiled}")
    expect(page.locator("code", has_text=name).first).to_be_visible()
    expect(page.locator("pre", has_text=f"{name}:2: warning: ")).to_contain_text("``` <b>bold</b> [link](z)")
    expect(page.get_by_role("link", name=re.compile("^(x|link)$"))).to_have_count(0)


def test_the_reports_page_opens_from_its_asset(server, page):
    page.goto(f"{server.url}/assets/report")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=re.compile(r"^http.*vulkan1\.\d\.html")).first.click()
    expect(opened.value.get_by_text(re.compile("scene/(lit.frag|blur.comp)")).first).to_be_visible()


def test_wrong_settings_show_red_and_recover_also_after_a_reload(project, server, page):
    known = server.runs()
    (project.root / "scene/lit.frag").rename(project.root / "scene/away.txt")
    for target in (OLD, TARGET):
        server.ended(known, target, ARRAYS, ["FAILURE"])
    page.goto(f"{server.url}/assets/{ARRAYS}?view=checks&checkDetail=validation")
    expect(page.get_by_text("scene/lit.frag is not a shader of this set").first).to_be_visible()
    known = server.runs()
    server.query('mutation {reloadRepositoryLocation(repositoryLocationName: "shaders") {__typename}}')
    assert ARRAYS in server.assets()
    (project.root / "scene/away.txt").rename(project.root / "scene/lit.frag")
    assert server.ended(known, TARGET, ARRAYS, ["SUCCESS"])


def test_the_ui_ends_when_dev_is_killed_and_the_next_dev_gets_its_port(project, server):
    assert server.descendants()
    server.process.kill()
    server.process.wait()
    with Server([*COMMAND, "dev"], project.root, project.top / "next", port=server.port) as successor:
        successor.until(lambda: "Starting Dagster" in successor.log.read_text())
        server.until_gone()
        successor.until(successor.descendants)
        successor.process.terminate()
        assert successor.process.wait(PATIENCE) == 143
        successor.until_gone()
