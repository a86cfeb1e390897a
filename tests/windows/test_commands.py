"""The main ways to use shader-assets, on Windows. tests/test_mixed_team.py builds the sample."""

import socket

from shader_assets.builder import Builder
from shader_assets.cli.dev import dagster_home, report_server
from tests.support.projects import compute

KERNEL = """RWStructuredBuffer<float> o;
[shader("compute")] [numthreads(1, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { o[i.x] = 1; }"""


def test_a_build_redoes_only_what_has_changed(workspace):
    files = {"a.comp": compute("N", '#include "lib\\n.h"'), "b.comp": compute(), "c.comp": compute(3)}
    workspace.write(files | {"lib/n.h": "#define N 2\r\n"}).configure("emit = ['cpp']").build_well()
    assert workspace.build_well().written == []
    (workspace.root / "c.comp").unlink()
    result = workspace.write({"lib/n.h": "#define N 4\r\n"}).build_well()
    assert (result.compiled, len(result.removed), workspace.workgroup("a.comp")) == (["a.comp"], 2, 4)
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_dagster_job_gives_the_command_lines_files(workspace):
    # Under Wine these imports take as long as ten tests, so only one test process does them.
    import dagster as dg

    from tests.support.deployment import ARRAYS, FILES, Deployment, edit, made, stages

    dagster_home.prepare(home := workspace.top / "home")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(workspace.write(FILES), instance)
        assert deployment.run().success
        edit(workspace, "lib/tint.glsl", "0.25", "0.5")
        assert made(deployment.run()) >= {*stages("lit.frag"), ARRAYS}
    assert workspace.outputs() == workspace.clean_outputs()


def test_hlsl_goes_to_the_built_in_dxc(workspace):
    workspace.write({"a.hlsl": KERNEL}).configure("targets = ['vulkan1.3', 'd3d12']").build_well()
    assert workspace.module("a.hlsl.main")[10:12] == (14).to_bytes(2, "little")  # DXC's number as a generator
    (dxil,) = (data for path, data in workspace.outputs().items() if path.endswith(".dxil"))
    assert dxil[:4] == b"DXBC" and any(dxil[4:20])  # It is signed.


def test_slang_finds_the_libraries_beside_it(workspace):
    source = "import glsl;\nfloat twice(float x) { return mix(x, 3 * x, 0.5); }\n" + KERNEL.replace(
        "= 1", "= twice(i.x)"
    )
    assert workspace.write({"a.slang": source}).build_well().diagnostics == []
    assert b"twice" not in workspace.module("a.slang.main")  # Its optimiser has inlined the function.


def test_dev_shares_no_port(workspace):
    with socket.socket() as taken:
        taken.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        port = taken.getsockname()[1]
        (ports := workspace.top / "ports").write_text(str(port))
        with report_server.serving(Builder(workspace.root), "127.0.0.1", port - 1, ports) as address:
            assert not address.endswith(f":{port}")
        done = workspace.cli("dev", "--port", port)
    assert f"cannot listen on port {port}" in done.stderr and "Unknown error" not in done.stderr
