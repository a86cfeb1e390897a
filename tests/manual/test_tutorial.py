"""Follows the tutorial's three pages in one folder, as its reader does. The tests depend on their order.

Part 3's numbered steps are done in Chromium, straight from the page's text. A name in bold is clicked, and
text in quotation marks must be visible. `ACTION` has the wording for a tab, and for a box with choices.
"""

import base64
import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import TimeoutError as NotInTime

from tests.manual.pages import DOCS, TOP, Reader, matches, tokens
from tests.outputs.hosts import CPP_FLAGS, on_lavapipe
from tests.support.browser import chromium_page
from tests.support.server import Server

BUILD, DRAW, DAGSTER = sorted(DOCS.glob("tutorial/*.md"))
SENSOR = {"key": "dagster/sensor_name", "value": "on_source_change"}
ACTION = re.compile(r'\*\*(.+?)\*\*(?:( tab\b)| box, and choose \*\*(.+?)\*\*)?|"(.+?)"')
SIDE = 200
READ_PIXELS = """async url => {
    const image = await createImageBitmap(await (await fetch(url)).blob());
    const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return btoa(Array.from(canvas.getImageData(0, 0, image.width, image.height).data,
                           byte => String.fromCharCode(byte)).join(""));
}"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    # The layers check for races between commands only when they are asked to.
    races = {"VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}
    variables = on_lavapipe() | races | {"EXAMPLES": str(DOCS / "examples"), "CXXFLAGS": " ".join(CPP_FLAGS)}
    reader = Reader(tmp_path_factory.mktemp("tutorial"), **variables)
    reader.variables.pop("DAGSTER_HOME", None)
    return reader


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        yield page


def assert_is_the_triangle(page, file):
    """Has the browser decode a picture, and compares it with what the tutorial's numbers must give."""
    url = f"data:image/{file.suffix[1:]};base64,{base64.b64encode(file.read_bytes()).decode()}"
    pixels = np.frombuffer(base64.b64decode(page.evaluate(READ_PIXELS, url)), np.uint8).reshape(SIDE, SIDE, 4)
    corners = np.array([-0.8j, 0.7 + 0.4j, -0.7 + 0.4j]) * np.exp(0.3j)
    x, y = np.meshgrid(*[(np.arange(SIDE) + 0.5) / SIDE * 2 - 1] * 2)
    # The corners are red, green and blue, so a pixel's barycentric weights are its colour.
    weights = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv([corners.real, corners.imag, [1, 1, 1]]).T
    inside, outside = weights.min(axis=2) > 0.005, weights.min(axis=2) < -0.005
    assert inside.sum() > 8000 and not pixels[outside][:, :3].any()
    assert np.abs(pixels[..., :3] - 255 * weights * [1, 0.9, 0.8])[inside].max() < 1.5


class Visitor:
    """The reader in the Dagster UI, who lets runs end before the next thing that starts one."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def runs_when_idle(self):
        ended = ("SUCCESS", "FAILURE", "CANCELED")
        return self.server.until(
            lambda: (runs := self.server.runs()) and all(run["status"] in ended for run in runs) and runs
        )

    def do(self, step):
        for name, is_tab, choice, text in ACTION.findall(" ".join(step.split())):
            if text:
                self.see(text)
            elif is_tab:
                self.page.get_by_role("tab", name=name, exact=True).click()
            elif choice:
                self.choose(name, choice)
            elif name.startswith("Launch "):
                self.launch(name)
            else:
                self.find(name).click()

    def choose(self, box, choice):
        # Dagster replaces the box once its choices have loaded, which closes its list.
        field = self.page.get_by_placeholder(box, exact=True)
        self.server.until(lambda: self.find(choice).count() or field.click())
        self.find(choice).click()

    def find(self, name):
        # The name of a link or a button also holds those of its icons.
        words = re.compile(rf"(^| ){re.escape(name)}($|[ …])")
        found = self.page.get_by_text(name, exact=True)
        for role in ("link", "button"):
            found = found.or_(self.page.get_by_role(role, name=words))
        return found.filter(visible=True).first

    def launch(self, button):
        known = self.runs_when_idle()
        self.find(button).click()
        # The sensor may start runs of its own meanwhile.
        while SENSOR in (run := self.server.ended(known))["tags"]:
            known.append(run)
        assert run["status"] == "SUCCESS"

    def see(self, text):
        """Waits for a text to appear. If that takes long, it reloads the page once, as the tutorial says."""
        found = self.page.get_by_text(text).filter(visible=True).first
        try:
            found.wait_for(timeout=45_000)
        except NotInTime:
            self.page.reload()
            found.wait_for()


def test_part_1_builds_and_compares(reader):
    [(install, export)] = [token.content.splitlines() for token in tokens(BUILD) if token.info == "sh"]
    assert install in (TOP / "README.md").read_text()
    reader.run(f'(cd "$DOCS/.." && {export} && echo "$EXAMPLES")', reader.variables["EXAMPLES"])
    reader.follow(BUILD)
    reader.run("shader-assets diff old shaders/build > /dev/null; echo $?", "1")


def test_part_2_draws_the_picture_that_it_shows(reader, page):
    reader.follow(DRAW)
    assert_is_the_triangle(page, reader.folder / "triangle.bmp")
    assert_is_the_triangle(page, DOCS / "images/tutorial-triangle.png")


def test_part_3_can_be_clicked_through(reader, page, tmp_path):
    (reader.folder / "triangle.bmp").unlink()
    remaining = iter(tokens(DAGSTER))
    command, shown = next(token for token in remaining if token.type == "fence").content.split("\n", 1)
    with Server(shlex.split(command)[1:], reader.folder, tmp_path / "log", reader.variables) as server:
        visitor, shown = Visitor(page, server), shown.replace("http://127.0.0.1:3000", server.url)
        server.until(lambda: matches(shown, server.log.read_text()))
        assert server.ended()["status"] == "SUCCESS"
        page.goto(re.search(r"http\S+", shown)[0])
        in_steps = False
        for token in remaining:
            if token.type.startswith("ordered_list"):
                in_steps = token.nesting == 1
            elif in_steps and token.type == "inline":
                visitor.do(token.content)
            elif token.type == "fence":
                known = visitor.runs_when_idle()
                reader.follow_block(token.info, token.content)
                if " patch=" in token.info:
                    server.ended(known)
        page.goto("about:blank")
        runs = visitor.runs_when_idle()
    assert {run["jobName"] for run in runs} == {"build_shaders", "build_set_shaders", "accept_layouts"}
    assert_is_the_triangle(page, reader.folder / "triangle.bmp")
