"""The manual's page of settings is what the settings' declarations give, and its examples work."""

import re

from shader_assets.builder import Builder
from shader_assets.project.places import LEVELS, inner_tables
from tests.support.projects import compute
from tools.generate_settings import PAGE, text


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == text(), "run `python -m tools.generate_settings`"


def test_every_setting_and_table_of_the_reader_is_on_the_page():
    page = text()
    headings = set(re.findall(r"(?m)^#+ `(.*)`$", page))
    assert {name for settings in LEVELS.values() for name in settings} | dict(
        inner_tables()
    ).keys() <= headings
    sections = dict(re.findall(r"(?ms)^### `(\w+)`$(.*?)(?=^### |\Z)", page))
    for table, settings in inner_tables():
        assert [key for key in settings if f"`{key}`" not in sections[table.split(".")[0]]] == []


def test_a_project_loads_with_each_example(workspace):
    workspace.write(dict.fromkeys(["forward/mesh.vert", "forward/lit.frag"], compute()))
    workspace.write({"sdk/bin/dxc": "a program", "../engine/shaders/common.h": ""})
    (workspace.root / "sdk/bin/dxc").chmod(0o755)
    examples = re.findall(r"(?s)```toml\n(.*?)```", text())
    assert len(examples) > 20
    for example in examples:
        assert Builder(workspace.root).plan(config=example.encode()).project.sets
