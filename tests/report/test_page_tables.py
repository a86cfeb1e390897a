"""The page's long tables in a browser, for a project with long names and five GPUs."""

import re

import pytest

from shader_assets import report_table
from shader_assets.report.page import to_html
from shader_assets.report.tallies import ATTRIBUTE
from tests.support.browser import chromium_page
from tests.support.projects import Workspace, compute

PHONE, LAPTOP = 390, 1280
FOLDER = "deferredmultisamplingwithoutanybreak/screen_space_reflections"
HEAD = """#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) buffer B { float values[]; } buffers[4];"""
BODY = "buffers[nonuniformEXT(gl_LocalInvocationIndex)].values[0] += 1.0;"
SETTINGS = """
[sets.the_deferred_renderers_post_processing]
sources = ["**/*.comp"]
gpus = ["navi21"]
variants.QUALITY_OF_THE_REFLECTIONS = [0, 1]
rules = [{ match = "**/pass1.comp", budgets.registers = 1 }]
[sets.terrain]
sources = ["*.tese", "*.frag"]
targets = ["vulkan1.1"]
budgets.size = 9999
"""
OTHER_GPUS = ("intel-tiger-lake", "adreno-740", "mali-g610", "nvidia_geforce")
REASON = (
    "the driver lacks VkPhysicalDeviceDescriptorIndexingFeatures.shaderStorageBufferArrayNonUniformIndexing"
)
TABLES = ("modules", "gpus", "variants", "reach")

CUT_OFF = """() => [...document.querySelectorAll("html, section, section *")]
    .filter(box => box.clientWidth && box.scrollWidth > box.clientWidth + 1 && !box.matches("input"))
    .map(box => `${box.closest("section")?.id} ${box.tagName}`)"""
IS_IN_VIEW = """cell => {
    const range = document.createRange();
    range.selectNodeContents(cell.querySelector("summary") ?? cell);
    const lines = [...range.getClientRects()].filter(line => line.width > 2);
    return lines.length > 0 && lines.every(line => [line.left + 1, line.right - 1].every(
        x => cell.contains(document.elementFromPoint(x, line.top + line.height / 2))));
}"""
COLOURS = """() => {
    const behind = box => {
        const colour = getComputedStyle(box).backgroundColor;
        return colour == "rgba(0, 0, 0, 0)" ? behind(box.parentElement) : colour;
    };
    const hasText = box => [...box.childNodes].some(node => node.nodeType == 3 && node.data.trim());
    const all = selector => [...document.querySelectorAll(selector)];
    const pair = (box, part) => getComputedStyle(box, part).color + "|" + behind(box);
    const pairs = [
        ...all("body :not(script)").filter(hasText).map(box => pair(box)),
        ...all("input").flatMap(box => [pair(box), pair(box, "::placeholder")]),
    ];
    return [...new Set(pairs)].map(pair => pair.split("|"));
}"""


def on_other_gpus(row):
    """Yields a GPU's row as drivers would give it that have few figures, and much to say."""
    statistics = {f"Estimated cycles of the load and store unit in pass {n}": n * 99991 for n in range(40)}
    [measurement] = row["measurements"]
    own = measurement | {"program": "SIMD32 Compute Shader with spilling", "statistics": statistics}
    for gpu in OTHER_GPUS:
        yield row | {
            "gpu": gpu,
            "driver": f"{gpu}, Open-source Mesa driver for this chip, Mesa 26.0.0-devel (git-{'0f' * 20})",
            "registers": None,
            "occupancy": None,
            "scratch_bytes": 1_048_576,
            "code_bytes": 12_345_678,
            "not_measured": REASON if gpu == "mali-g610" else "",
            "measurements": [own],
            "over_budget": [],
        }


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    files = {f"{FOLDER}/pass{n}.comp": compute(n + 1, HEAD, BODY * n) for n in range(1, 13)}
    files["ground.tese"] = "#version 450\nlayout(quads) in;\nvoid main() { gl_Position = vec4(1); }"
    files["broken.frag"] = "nonsense"
    workspace = Workspace(tmp_path_factory.mktemp("tables")).write(files).configure(SETTINGS)
    modules = report_table(workspace.root, cache=workspace.cache, jobs=1)
    build = modules.attrs[ATTRIBUTE]
    build["gpus"] = [row for measured in build["gpus"] for row in (measured, *on_other_gpus(measured))]
    return modules


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
        yield page


@pytest.fixture(scope="module")
def address(modules, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(to_html(modules), "utf-8")
    return path.as_uri()


@pytest.fixture
def show(browser_page, address):
    def opened(width, scheme="light"):
        browser_page.set_viewport_size({"width": width, "height": 800})
        browser_page.emulate_media(color_scheme=scheme)
        browser_page.goto(address)
        return browser_page

    return opened


@pytest.mark.parametrize("table", [*TABLES, "drivers"])
def test_on_a_phone_a_rows_name_stays_in_view_beside_each_of_its_cells(show, table):
    page = show(PHONE)
    name = "navi21" if table == "drivers" else "pass1.comp"
    row = page.locator(f"#{table} tbody tr", has_text=name).first
    name_cell = row.locator("td", has_text=name).first
    cells = row.locator("td:visible", has_not_text=name).filter(has_text=re.compile(r"\S")).all()
    assert len(cells) >= (1 if table == "reach" else 2)
    for cell in cells:
        cell.evaluate("cell => cell.scrollIntoView({block: 'center', inline: 'end'})")
        assert cell.evaluate(IS_IN_VIEW) and name_cell.evaluate(IS_IN_VIEW), cell.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE


def test_on_a_phone_the_gpu_stays_in_view_with_the_name(show):
    names = show(PHONE).locator("#gpus td.name", has_text="pass1.comp").all_inner_texts()
    assert [name.split()[-1] for name in names] == ["navi21", *OTHER_GPUS] * 2


def test_on_a_laptop_nothing_is_cut_off(show):
    page = show(LAPTOP - 32)  # Other browsers take this much for the page's scroll bar and a table's.
    assert REASON in page.inner_text("#gpus")
    assert "StorageBufferArrayNonUniformIndexing" in page.inner_text("#modules")
    assert page.evaluate(CUT_OFF) == []
    page.evaluate("document.querySelectorAll('details').forEach(list => list.open = true)")
    assert page.evaluate(CUT_OFF) == []


@pytest.mark.parametrize("table", TABLES)
def test_sorting_and_filtering_show_the_top_of_the_table(show, table):
    page = show(PHONE)
    box, heading = page.locator(f"#{table} .scroll"), page.locator(f"#{table} th", has_text="Shader")
    for act in (lambda: heading.dispatch_event("click"), lambda: page.fill(f"#{table} input", "pass")):
        assert box.evaluate("box => { box.scrollTop = 9999; return box.scrollTop }") > 0
        act()
        assert box.evaluate("box => box.scrollTop") == 0


def test_after_back_the_rows_match_the_filters_text(show):
    page = show(LAPTOP)
    for box in page.locator("input").all():
        box.fill("pass12")
    state = """[...document.querySelectorAll("section:has(input)")]
        .map(section => [section.querySelector("input").value, section.innerText])"""
    before = page.evaluate(state)
    assert not any("pass11" in text for _, text in before)
    page.goto("about:blank")
    page.go_back()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.evaluate(state) == before


def test_a_group_of_duplicates_is_found_by_any_of_its_modules(show):
    page = show(LAPTOP)
    assert page.locator("#duplicates input").count() == 1
    page.fill("#duplicates input", "pass7.comp.quality_of_the_reflections-1")
    assert page.inner_text("#duplicates output") == "1 of 12"
    assert f"{FOLDER}/pass7.comp.QUALITY_OF_THE_REFLECTIONS-1" in page.inner_text("#duplicates details")


def test_a_figure_that_no_driver_gives_has_no_column(modules, browser_page):
    some = modules.copy()
    build = some.attrs[ATTRIBUTE]
    build["gpus"] = [row for row in build["gpus"] if row["gpu"] in OTHER_GPUS]
    browser_page.goto("about:blank")
    browser_page.set_content(to_html(some))
    assert browser_page.locator("#gpus th.number").all_text_contents()[0] == "Spills"


def luminance(colour):
    """WCAG 2's relative luminance of an opaque CSS colour, such as `rgb(1, 2, 3)`."""
    parts = (int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(","))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*colours):
    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_of_wcag_aa(show, scheme):
    page = show(LAPTOP, scheme)
    pairs = set()
    for marked in ("#gpus tr:has-text('not measured')", "#modules tr:has(.bad)", "#reach tr:has(.yes)"):
        page.locator(marked).first.hover()  # A row under the pointer has another background.
        pairs.update(map(tuple, page.evaluate(COLOURS)))
    assert len(pairs) > 10
    assert {pair: round(contrast(*pair), 2) for pair in pairs if contrast(*pair) < 4.5} == {}
