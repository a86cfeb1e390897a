"""The example projects of docs/reference/edits.md and docs/reference/drop-ins.md."""

import json
import re
from pathlib import Path

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module
from tests.edits.support import call, signatures

DOCS = Path(__file__).parents[2] / "docs"


def test_the_faset_example_gives_each_entry_point_its_manifest(workspace):
    workspace.copy(DOCS / "examples/faset").build_well()
    files = workspace.outputs()
    layout = json.loads(files["vulkan1.3/engine/sprite.slang.fragmentMain.reflection.json"])["layout"]
    assert [(d["name"], d["used"], d.get("element_stride")) for d in layout["descriptors"]] == [
        ("sprites", False, 32),
        ("sheet", True, None),
        ("sheet_sampler", True, None),
    ]
    assert "vulkan1.3/engine/sprite.slang.vertexMain.slang-reflection.json" in files


def test_the_library_example_is_edited_before_it_is_reflected_and_translated(workspace):
    result = workspace.copy(DOCS / "examples/library-edit").build_well()
    assert result.diagnostics == []
    spirv = workspace.module("math.comp", shader_set="math")
    assert signatures(spirv) == ["ease(t)", "nearest(points, count, at)"]
    assert call(spirv, "export_ease", numbers=[0.5, 3], times=2) == [0.5, 1]
    (constant,) = workspace.manifest("math.comp", shader_set="math")["spec_constants"]
    assert (constant["name"], constant["default"]) == ("max_points", 8)
    essl = workspace.outputs()["vulkan1.3/math/math.comp.essl"].decode()
    assert "points[max_points]" in essl
    assert not re.search("inout|export_", essl)


def test_a_change_to_a_teams_pass_redoes_the_edit_and_not_the_compile(workspace):
    workspace.copy(DOCS / "examples/library-edit").build_well()
    source = (workspace.root / "passes.py").read_text()
    assert source in (DOCS / "reference/edits.md").read_text()
    result = workspace.write(
        {"passes.py": source.replace("Op.FAdd, Op.FSub", "Op.FSub, Op.Dot")}
    ).build_well()
    assert result.compiled == []
    assert "vulkan1.3/math/math.comp.spv" in result.written
    workspace.write({"passes.py": source.replace("in by_name:", "in {}:")})
    assert workspace.errors() == ["passes.py:13: error: passes:exact: there is no function nearest"]


def test_the_offsets_example_points_at_each_function_of_the_shipped_module(workspace):
    workspace.copy(DOCS / "examples/function-offsets").build_well()
    code = b"".join(data for path, data in workspace.outputs().items() if path.endswith((".h", ".cpp")))
    found = re.findall(rb"checks_arithmetic_comp_function_(\d)_offset = (\d+)", code)
    spirv = workspace.module("checks/arithmetic.comp", "vulkan1.1", "instrumentation")
    offsets = [offset for offset, i in Module.parse(spirv).offsets() if i.op == Op.Function]
    assert [(int(n), int(offset)) for n, offset in found] == list(enumerate(offsets))
    assert [name.partition("(")[0] for name in signatures(spirv)] == [
        "report",
        "check_divisor",
        "check_finite",
    ]
