"""The table and its summaries, against the files that the same build published."""

import hashlib
import json
import re

import pandas as pd
import pytest

from shader_assets.builder import Builder
from shader_assets.report import formats, page, summaries
from shader_assets.report.table import table
from tests.support.projects import Workspace, compute, fragment
from tests.support.tools import run_tool

RESOURCES = """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { double value; } data;
layout(binding = 1) uniform sampler2D maps[3];
layout(push_constant) uniform Push { layout(offset = 16) vec2 place; } push;
void main() { data.value = textureLod(maps[1], push.place, 0.0).x; }
"""
TWO_ENTRIES = """
[shader("vertex")] float4 place(float4 p) : SV_Position { return p; }
[shader("fragment")] float4 shade() : SV_Target { return 1.0; }
"""
GEOMETRY = """#version 450
layout(points) in;
layout(points, max_vertices = 1) out;
void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }
"""
SUBPASS = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput s;"
CONFIG = """
[sets.main]
sources = ["main/**"]
targets = ["vulkan1.1", "vulkan1.3"]
[[sets.main.rules]]
match = "main/lit.frag"
variants = { A = [1, 2], UNREAD = [0, 1, 2] }
[[sets.main.rules]]
match = "main/broken.comp"
variants = { A = [1, 2] }
[[sets.main.rules]]
match = "main/big.frag"
budgets = { size = 8 }

[sets.portable]
sources = ["portable/**"]
emit = ["glsl", "msl"]
[[sets.portable.rules]]
match = "portable/shy.frag"
skip = ["msl"]
"""


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def report(workspace, select=()):
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            return table(planned, session.executor.run(builder.select(planned, select)), session.cache.load)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    files = {
        "main/lit.frag": fragment("A"),
        "main/big.frag": fragment("0.25"),
        "main/resources.comp": RESOURCES,
        "main/both.slang": TWO_ENTRIES,
        "main/broken.comp": compute(body="nonsense;"),
        "portable/plain.frag": fragment("1"),
        "portable/shy.frag": fragment("0.5"),
        "portable/points.geom": GEOMETRY,
    }
    return Workspace(tmp_path_factory.mktemp("report")).write(files).configure(CONFIG)


@pytest.fixture(scope="module")
def modules(workspace):
    return report(workspace)


def rows(frame, shader):
    return records(frame[frame["shader"] == shader])


def test_every_published_module_has_one_row_with_its_size_and_hash(workspace, modules):
    listed = [
        (f"{r.target}/{r.set}/{'.'.join(filter(None, [r.shader, r.entry, r.variant]))}.spv", r.size, r.sha256)
        for r in modules.dropna(subset="size").itertuples()
    ]
    files = {str(path.relative_to(workspace.out)): path.read_bytes() for path in workspace.out.rglob("*.spv")}
    assert len(files) == 23
    assert sorted(listed) == sorted((n, len(d), hashlib.sha256(d).hexdigest()) for n, d in files.items())


def test_a_row_counts_resources_and_instructions(workspace, modules):
    row = rows(modules, "main/resources.comp")[0]
    text = run_tool("spirv-dis", "--no-header", workspace.out / "vulkan1.1/main/main/resources.comp.spv")
    assert row["instructions"] == len(text.splitlines())
    assert (row["descriptors"], row["push_bytes"], row["capabilities"]) == (4, 24, ("Float64", "Shader"))
    assert (row["stage"], row["language"], row["failed"], row["error"]) == ("compute", "glsl", False, "")


def test_entry_points_get_a_row_each(modules):
    found = {(row["entry"], row["stage"]) for row in rows(modules, "main/both.slang")}
    assert found == {("place", "vertex"), ("shade", "fragment")}


def test_a_broken_shader_keeps_its_rows_and_has_no_figures(modules):
    broken = rows(modules, "main/broken.comp")
    assert [row["variant"] for row in broken] == ["A-1", "A-2"] * 2
    assert {(row["failed"], row["size"], row["compile_ms"]) for row in broken} == {(True, None, None)}
    assert broken[0]["error"].startswith("main/broken.comp:4: error: 'nonsense'")


def test_a_failed_check_marks_only_the_shader_at_fault(workspace):
    select = ["main/big.frag", "main/lit.frag"]
    failures = records(summaries.failures(report(workspace, select)))
    assert {row["shader"] for row in failures} == {"main/big.frag"}
    assert "over budget" in failures[0]["error"]


def test_times_are_those_of_the_work_and_outlive_it(workspace, modules):
    assert modules.dropna(subset="size")[["compile_ms", "edit_ms"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(report(workspace), modules)


def test_duplicates_are_counted_within_a_set_and_target(modules):
    groups = records(summaries.duplicates(modules))
    size = rows(modules, "main/lit.frag")[0]["size"]
    # portable/plain.frag equals three of the variants, but its set embeds a copy of its own.
    assert [(row["set"], row["copies"]) for row in groups] == [("main", 3)] * 4
    assert {
        "set": "main",
        "target": "vulkan1.1",
        "modules": tuple(f"main/lit.frag.A-2.UNREAD-{value}" for value in range(3)),
        "copies": 3,
        "size": size,
        "bytes_saved": 2 * size,
    } in groups
    assert summaries.totals(modules).bytes_saved == sum(2 * row["size"] for row in groups)
    assert summaries.variants(modules)[["variants", "distinct"]].to_numpy().tolist() == [[6, 2], [6, 2]]


def test_rankings_name_each_shader_once_by_its_worst_module(modules):
    largest = summaries.largest(modules)
    assert dict(zip(largest["shader"], largest["size"], strict=True)) == (
        modules.dropna(subset="size").groupby("shader")["size"].max().to_dict()
    )
    assert largest["size"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(modules.loc[largest.index, largest.columns], largest)
    timed = modules.assign(compile_ms=1.0, edit_ms=modules["variant"].map({"A-2.UNREAD-1": 9.0}).fillna(2.0))
    slowest = summaries.slowest(timed, count=2)
    assert slowest["total_ms"].tolist() == [10.0, 3.0]
    assert slowest["variant"].iloc[0] == "A-2.UNREAD-1"


def test_capabilities_name_the_shaders_that_need_them(modules):
    needs = {(r.set, r.capability): r.shaders for r in summaries.capabilities(modules).itertuples()}
    assert needs["main", "Float64"] == ("main/resources.comp",)
    assert needs["portable", "Geometry"] == ("portable/points.geom",)
    assert ("main", "Geometry") not in needs


@pytest.mark.full
def test_capabilities_are_those_of_each_targets_shipped_module(tmp_path):
    files = {
        "instanced.vert": "#version 450\nvoid main() { gl_Position = vec4(gl_InstanceIndex); }",
        "subpass.frag": fragment("subpassLoad(s)", SUBPASS),
        "trimmed.comp": compute(body="double unused = 1.0lf;"),
    }
    settings = 'targets = ["vulkan1.3", "opengl4.5"]\noptimize = ["-O", "--trim-capabilities"]'
    workspace = Workspace(tmp_path).write(files).configure(settings)
    modules = report(workspace)
    for row in modules.itertuples():
        text = run_tool("spirv-dis", workspace.out / row.target / "shaders" / f"{row.shader}.spv").decode()
        manifest, declared = (
            workspace.manifest(row.shader, row.target),
            re.findall(r"OpCapability (\w+)", text),
        )
        assert list(row.capabilities) == manifest["capabilities"] == sorted(declared)
        assert manifest["extensions"] == sorted(re.findall(r'OpExtension "(\w+)"', text))
    needs = summaries.capabilities_by_target(modules).query("capability != 'Shader'")
    assert needs.to_numpy().tolist() == [
        ["opengl4.5", "DrawParameters", "shaders", ("instanced.vert",)],
        ["vulkan1.3", "InputAttachment", "shaders", ("subpass.frag",)],
    ]


def test_an_entry_point_that_a_variant_lacks_has_no_row_even_over_budget(tmp_path):
    source = f'{TWO_ENTRIES}#if A\n[shader("compute")] [numthreads(1, 1, 1)] void extra() {{}}\n#endif'
    workspace = Workspace(tmp_path).write({"a.slang": source})
    modules = report(workspace.configure("variants.A = [0, 1]\nbudgets.size = 8"))
    assert modules[modules["entry"] == "extra"][["variant", "failed"]].to_numpy().tolist() == [["A-1", True]]


@pytest.mark.full
def test_reach_tells_failed_from_skipped(modules):
    reach = summaries.reach(modules).drop(columns="set").set_index("shader")
    assert list(reach.columns) == ["vulkan1.1", "vulkan1.3", "glsl", "msl"]
    assert list(reach.loc["portable/plain.frag"]) == ["", "yes", "yes", "yes"]
    assert list(reach.loc["portable/shy.frag"]) == ["", "yes", "yes", ""]
    assert list(reach.loc["portable/points.geom"]) == ["", "yes", "yes", "no"]
    assert list(reach.loc["main/broken.comp"]) == ["no", "no", "", ""]
    assert {"api": "msl", "reached": 1, "asked": 2} in records(summaries.reach_totals(modules))


@pytest.mark.full
def test_opengl_and_webgpu_reach_their_own_languages(tmp_path):
    files = {"a.frag": fragment(), "points.geom": GEOMETRY}
    workspace = Workspace(tmp_path).write(files).configure('targets = ["opengl4.5", "webgpu"]')
    assert summaries.reach(report(workspace)).drop(columns="set").to_dict("list") == {
        "shader": ["a.frag", "points.geom"],
        "opengl4.5": ["yes", "yes"],
        "webgpu": ["yes", "no"],
        "glsl": ["yes", "yes"],
        "wgsl": ["yes", "no"],
    }


@pytest.mark.parametrize("files", [{}, {"broken.comp": "nonsense"}], ids=["no shader", "none that builds"])
def test_every_format_copes_without_a_module(tmp_path, files):
    modules = report(Workspace(tmp_path).write(files))
    count = len(files)
    totals = {"shaders": count, "failed_shaders": count, "modules": count, "size": 0, "bytes_saved": 0}
    assert json.loads(formats.to_json(modules))["totals"] == totals | {"failures": count}
    assert formats.to_csv(modules).startswith('"set","shader",')
    assert f"shaders: {count}, failed: {count}," in formats.to_text(modules)
    assert ('id="failures"' in page.to_html(modules)) == bool(files)
