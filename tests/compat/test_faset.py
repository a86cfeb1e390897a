import hashlib
import json
import os

import pytest
from click.testing import CliRunner

from shader_assets.cli.app import cli
from tests.support import stand_ins
from tests.support.projects import visible_files
from tests.support.tools import CONTRACTS

SOURCE = CONTRACTS / "faset/overlay.slang"
STORAGE = """
#include "../shared/item.slang"
[[vk::binding(1, 0)]] StructuredBuffer<Item> spare;
[[vk::binding(0, 0)]] RWStructuredBuffer<float3> points[COUNT];
[[vk::binding(2, 0)]] RWTexture2D<float> depth;
[shader("compute")] [numthreads(1, 1, 1)]
void run(uint3 id : SV_DispatchThreadID) { points[0][id.x] = depth[id.xy]; }
"""


def faset(workspace, source, entry, *arguments):
    return workspace.cli(
        "compat", "faset", "--source", source, "--entry", entry, "--output", "out", *arguments
    )


@pytest.mark.parametrize("entry", ["vertexMain", "fragmentMain"])
def test_the_three_files_are_the_expected_ones_and_the_manifest_comes_last(tmp_path, monkeypatch, entry):
    renamed, replace = [], os.replace
    monkeypatch.setattr(
        os, "replace", lambda old, new: renamed.append(os.path.basename(new)) or replace(old, new)
    )
    done = CliRunner().invoke(
        cli, ["compat", "faset", f"--source={SOURCE}", f"--entry={entry}", f"--output={tmp_path}"]
    )
    assert (done.exit_code, done.output) == (0, "")
    assert renamed == [f"{entry}.slang-reflection.json", f"{entry}.spv", f"{entry}.reflection.json"]
    assert sorted(os.listdir(tmp_path)) == sorted(renamed)
    raw, spirv, manifest = ((tmp_path / name).read_bytes() for name in renamed)
    assert manifest == (CONTRACTS / f"faset/{entry}.reflection.json").read_bytes()
    assert json.loads(manifest)["spirv_sha256"] == hashlib.sha256(spirv).hexdigest()
    assert json.loads(raw)["entryPoints"][0]["name"] == entry


@pytest.mark.parametrize("compiler", [(), ("--compiler", "./slangc")], ids=["built in", "named"])
def test_storage_descriptors_defines_and_includes(workspace, compiler):
    files = {"shaders/a.slang": STORAGE, "shared/item.slang": "struct Item { float3 a; float2 b; };"}
    slangc = stand_ins.slangc(workspace.write(files).root)
    done = faset(workspace, "shaders/a.slang", "run", "--define", "COUNT=2", "--define", "FAST", *compiler)
    assert (done.returncode, done.stderr) == (0, "")
    layout = json.loads((workspace.root / "out/run.reflection.json").read_text())["layout"]
    assert [tuple(descriptor.values()) for descriptor in layout["descriptors"]] == [
        ("points", 0, 0, "storage_buffer", 2, True, 16),
        ("spare", 0, 1, "storage_buffer", 1, False, 32),
        ("depth", 0, 2, "storage_image_2d", 1, True),
    ]
    assert layout["input_builtins"] == [{"semantic": "SV_DISPATCHTHREADID", "type": "uint32x3"}]
    assert bool(stand_ins.runs(slangc)) == bool(compiler)


def test_a_failure_leaves_the_previous_files(workspace):
    workspace.write({"a.slang": SOURCE.read_text()})
    assert faset(workspace, "a.slang", "vertexMain").returncode == 0
    before = visible_files(workspace.root / "out")
    for addition, message in [
        ("oops", "a.slang:1: error:"),
        ("TextureCube sky;", "a.slang:1: error: Faset's manifest"),
    ]:
        workspace.write({"a.slang": f"{addition} {SOURCE.read_text().replace('.tint.a', '.tint.r')}"})
        done = faset(workspace, "a.slang", "vertexMain")
        assert (done.returncode, done.stderr[: len(message)]) == (1, message)
    assert faset(workspace, "a.slang", "../vertexMain").returncode == 2
    assert visible_files(workspace.root / "out") == before
    assert sorted(os.listdir(workspace.root / "out")) == sorted(before)


def test_an_older_slangc_gives_the_same_manifest_and_errors_with_their_line(workspace):
    compiler = ("--compiler", stand_ins.slangc(workspace.top, older=True))
    assert faset(workspace, SOURCE, "vertexMain", *compiler).returncode == 0
    name = "vertexMain.reflection.json"
    assert (workspace.root / "out" / name).read_bytes() == (CONTRACTS / "faset" / name).read_bytes()

    source = workspace.write({"a.slang": f"\nint x = nope;\n{SOURCE.read_text()}"}).root / "a.slang"
    done = faset(workspace, source, "vertexMain", *compiler)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{source}:2: error: E30015: undefined identifier")


def test_a_header_of_a_source_with_an_absolute_path_is_tracked_through_a_macro(workspace):
    source = """#define QUOTED(name) #name
        #include QUOTED(size.h)
        [shader("compute")] [numthreads(N, 1, 1)] void run() {}"""
    compiler, modules = ("--compiler", stand_ins.slangc(workspace.top)), set()
    for size in (1, 2):
        workspace.write({"a.slang": source, "size.h": f"#define N {size}"})
        assert faset(workspace, workspace.root / "a.slang", "run", *compiler).returncode == 0
        modules.add((workspace.root / "out/run.spv").read_bytes())
    assert len(modules) == 2
