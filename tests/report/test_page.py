"""The page in a browser as narrow as a phone."""

import pytest

from tests.support.browser import chromium_page
from tests.support.projects import Workspace, compute

WIDTH = 390
NAMES = [f"a_folder_with_a_long_name/and_another_one/blur{number}.comp" for number in range(1, 16)]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    head = "layout(binding = 0) buffer B { double values[]; };"
    files = {name: compute(n, head, "values[0] += 1.0;" * n * n) for n, name in enumerate(NAMES, 1)}
    workspace = Workspace(tmp_path_factory.mktemp("page")).write(files | {"broken.comp": "nonsense"})
    workspace.configure("""
        variants.UNREAD = [10, 9]
        rules = [{ match = "**/blur2.comp", targets = ["vulkan1.1"] }]""").cli("report", "-o", "report.html")
    with chromium_page(WIDTH) as page:
        page.goto((workspace.root / "report.html").as_uri())
        yield page


def test_names_are_in_natural_order_at_first_and_after_a_click(page):
    targets = {name: "vulkan1.1" if name.endswith("blur2.comp") else "vulkan1.3" for name in NAMES}
    expected = [f"{name} UNREAD-{value}\n{targets[name]}" for name in NAMES for value in (9, 10)]
    names = page.locator("#modules td.name", has_text="blur")
    assert names.all_inner_texts() == expected
    page.click("#modules th >> text='Shader'")
    page.click("#modules th >> text='Shader'")
    assert names.all_inner_texts() == expected[::-1]


def test_every_group_of_duplicates_is_there(page):
    groups = page.locator("#duplicates details")
    assert groups.count() == len(NAMES)
    assert sorted(groups.locator("div").all_text_contents()) == sorted(
        f"{name}.UNREAD-{value}" for name in NAMES for value in (9, 10)
    )


def test_capabilities_stand_under_their_target(page):
    assert page.locator("#capabilities :is(h3, summary)").all_inner_texts() == [
        "vulkan1.1",
        "Float64 1 shader in shaders",
        "Shader 1 shader in shaders",
        "vulkan1.3",
        "Float64 14 shaders in shaders",
        "Shader 14 shaders in shaders",
    ]


@pytest.mark.parametrize("chart", ["largest", "slowest", "sizes", "apis", "sets"])
def test_a_chart_fits_with_bars_and_text_that_can_be_read(page, chart):
    assert page.evaluate("document.documentElement.scrollWidth") == WIDTH
    row = page.locator(f"#{chart} tr").first
    assert row.locator("svg").bounding_box()["width"] > WIDTH / 3
    figure = row.locator(".number").bounding_box()
    assert figure["x"] + figure["width"] < WIDTH
    assert figure["height"] >= 14


def test_the_sizes_hold_every_built_module(page):
    assert sum(map(int, page.locator("#sizes .number").all_inner_texts())) == 2 * len(NAMES)
