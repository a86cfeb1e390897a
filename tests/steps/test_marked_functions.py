"""Which functions of a Slang or HLSL file become modules."""

import json

BY_FOG = """
#if FOG
[shader("compute")] [numthreads(1, 1, 1)] void foggy() { BODY }
#endif
[shader("compute")] [numthreads(2, 1, 1)] void always() {}
"""


def modules(workspace):
    return sorted(path.name for path in workspace.out.rglob("*.spv"))


def test_an_entry_point_inside_if_is_built_for_the_variants_that_have_it(workspace):
    workspace.write({"a.slang": BY_FOG.replace("BODY", "")})
    result = workspace.configure('variants = { FOG = [0, 1] }\nemit = ["cpp", "rust"]').build_well()
    assert not result.diagnostics
    assert modules(workspace) == [
        "a.slang.always.FOG-0.spv",
        "a.slang.always.FOG-1.spv",
        "a.slang.foggy.FOG-1.spv",
    ]
    assert len(json.loads(workspace.cli("report", "--json").stdout)["modules"]) == 3

    workspace.write({"a.slang": BY_FOG.replace("BODY", "oops;")})
    assert ["'oops'" in error for error in workspace.errors()] == [True]


def test_an_entry_point_that_a_setting_names_must_exist(workspace):
    workspace.write({"a.slang": BY_FOG.replace("BODY", "")})
    workspace.configure('defines = { FOG = 0 }\nentries = ["foggy", "always"]')
    assert "no function found" in workspace.errors()[-1]


def test_an_entry_point_may_stand_in_a_namespace(workspace):
    entry = '[shader("compute")] [numthreads(%d, 1, 1)] void run() { {} }\n'
    workspace.write({"a.slang": f"namespace fx {{ namespace blur {{ {entry % 1} }} }}\n{entry % 2}"})
    workspace.build_well()
    assert (workspace.workgroup("a.slang.fx.blur.run"), workspace.workgroup("a.slang.run")) == (1, 2)


def test_an_attribute_in_a_macro_marks_no_other_function(workspace):
    macros = '#define KERNEL \\\n [shader("compute")] [numthreads(4, 1, 1)]\nvoid helper() {}\n'
    workspace.write({"macros.hlsl": macros, "a.hlsl": '#include "macros.hlsl"\nKERNEL void run() {}\n'})
    workspace.configure('entries = { run = "compute" }').build_well()
    assert modules(workspace) == ["a.hlsl.run.spv"]
    workspace.configure("").build_well()
    assert modules(workspace) == ["a.hlsl.run.spv"]


def test_one_name_may_have_another_stage_in_each_branch(workspace):
    source = """#if A
    [shader("compute")] [numthreads(1, 1, 1)] void main() {}
    #else
    [shader("fragment")] float4 main() : SV_Target { return 1; }
    #endif"""
    workspace.write({"a.slang": source}).configure("variants = { A = [0, 1] }").build_well()
    stages = [workspace.manifest(f"a.slang.main.A-{n}")["entry_points"][0]["stage"] for n in (0, 1)]
    assert stages == ["fragment", "compute"]
