from tests.support import dxc
from tests.support.deployment import Deployment, key, made

ASSET = "shaders/a.comp.hlsl.compiled"


def test_dxil_is_an_asset_that_follows_its_source_and_includes(workspace, instance):
    source = '#define HEADER "a.h"\n#include HEADER\n#ifdef D3D\n#include "d3d.h"\n#endif\n'
    source += "[numthreads(1, 1, 1)] void main() {}"
    workspace.write({"a.comp.hlsl": source, "a.h": "", "d3d.h": ""})
    settings = "cache = '../cache'\ntargets = ['d3d12']\nemit = []\ndxil_defines.D3D = 1"
    workspace.configure(f"tools.dxc = '{dxc.program()}'\n{settings}")
    deployment = Deployment(workspace, instance)
    assert deployment.graph.get(key(ASSET)).parent_keys == {
        key(f"source/{name}") for name in ("a.comp.hlsl", "a.h", "d3d.h")
    }
    assert ASSET in made(deployment.run(target="d3d12"))
    assert deployment.metadata("shaders/a.comp.hlsl.spv", "d3d12")["path"].endswith("a.comp.hlsl.main.dxil")

    workspace.write({"d3d.h": "#define MORE"})
    assert made(*deployment.settle()) == {ASSET}
    assert deployment.unsynced() == set()
