"""The index that a running program polls follows the builds that Dagster's sensor asks for."""

from tests.support.deployment import TARGET, Deployment, edit
from tests.support.projects import compute


def test_the_sensor_publishes_the_index_of_each_whole_build_and_of_no_other(workspace, instance):
    shaders = {f"{name}.comp": compute(1, '#include "n.h"\nshared int n;', "n = N;") for name in "ab"}
    workspace.write(shaders | {"n.h": "#define N 1\n"}).configure('emit = ["cpp-reload"]')
    deployment, path = Deployment(workspace, instance), f"{TARGET}/shaders.reload"
    deployment.settle()
    first = workspace.outputs()
    edit(workspace, "n.h", "1", "2")
    edit(workspace, "b.comp", "N;", "N +;")
    deployment.settle()
    assert workspace.outputs() != first and workspace.outputs()[path] == first[path]
    edit(workspace, "b.comp", "N +;", "N;")
    deployment.settle()
    assert workspace.outputs()[path] == workspace.clean_outputs()[path] != first[path]
    edit(workspace, "a.comp", "int n;", "int all[5000];\n#define n all[gl_WorkGroupID.x]\n")
    deployment.settle()
    source = f"{TARGET}/shaders_reload.cpp"
    assert workspace.outputs()[source] == workspace.clean_outputs()[source] != first[source]
