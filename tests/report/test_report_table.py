"""`shader_assets.report_table`, against the command, the longer recipe and the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import shader_assets
from shader_assets.builder import Builder
from shader_assets.report import formats
from shader_assets.report.table import table
from tests.support.projects import compute, fragment

DOCS = Path(__file__).parents[2] / "docs"


def test_it_gives_the_frame_of_table_and_the_rows_of_the_command_and_prints_nothing(workspace, capfd):
    workspace.write({"a.comp": compute(), "b.frag": fragment(), "broken.comp": "nonsense"})
    modules = shader_assets.report_table(workspace.root, cache=workspace.cache, jobs=1)
    assert capfd.readouterr() == ("", "")
    assert modules.loc[modules["failed"], "shader"].tolist() == ["broken.comp"]
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            expected = table(planned, session.executor.run(planned.steps), session.cache.load)
    pd.testing.assert_frame_equal(modules, expected)
    assert formats.to_csv(modules) == workspace.cli("report", "--format", "csv").stdout


def test_its_arguments_choose_what_is_built_and_where(workspace):
    workspace.write({"a.comp": compute("N"), "b.comp": compute()})
    workspace.configure('targets = ["vulkan1.1", "vulkan1.3"]\ngpus = ["navi21"]')
    out, cache = workspace.top / "other-out", workspace.top / "other-cache"
    chosen = {"targets": ["vulkan1.1"], "select": ["a.comp"], "defines": {"N": 2}, "gpus": False}
    modules = shader_assets.report_table(workspace.root, out=out, cache=cache, jobs=1, **chosen)
    [row] = modules.to_dict("records")
    assert (row["shader"], row["target"], row["failed"]) == ("a.comp", "vulkan1.1", False)
    assert row["navi21_not_measured"] == "it is left out of this build"
    assert not out.exists() and any(cache.iterdir())
    assert workspace.build_well(out=out, cache=cache, **chosen).compiled == []
    assert [path.stat().st_size for path in out.rglob("*.spv")] == [row["size"]]
    with pytest.raises(shader_assets.ConfigError, match="no shader or set matches"):
        shader_assets.report_table(workspace.root, cache=cache, select=["absent"])


@pytest.mark.parametrize("page", ["reference/report.md", "reference/python.md"])
def test_the_manuals_example_runs_as_written(workspace, page, monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_CACHE", str(workspace.cache))
    workspace.write({"shaders/forward/sky.frag": fragment()})
    blocks = re.findall(r"(?s)```python\n(.*?)```", (DOCS / page).read_text())
    [example] = [block for block in blocks if "report_table" in block]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=workspace.root, text=True)
    assert "forward/sky.frag" in printed


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = {*sys.modules}; import shader_assets; print(*sys.modules.keys() - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["shader_assets"]
