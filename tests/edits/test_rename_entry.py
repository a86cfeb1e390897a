from shader_assets.spirv.module import Module
from tests.edits.support import edit, refusal, run, seeded, shader
from tests.support.tools import assemble

THREE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %f "main"
OpEntryPoint GLCompute %f "main"
OpEntryPoint GLCompute %f "blur"
%void = OpTypeVoid
%type = OpTypeFunction %void
%f = OpFunction %void None %type
%label = OpLabel
OpReturn
OpFunctionEnd
"""


def test_the_module_runs_under_a_name_of_another_length():
    before = shader("layout(binding = 0) buffer B { float n[]; }; void main() { n[0] += n[1]; }")
    after = edit(before, "rename-entry:to=accumulate_everything", env="vulkan1.3")
    assert run(after, entry="accumulate_everything") == run(before) != seeded(16)
    assert b"main" not in after


def test_a_stage_tells_equal_names_apart():
    after = edit(assemble(THREE), "rename-entry:from=main:stage=comp:to=cs")
    assert [entry.string(2) for entry in Module.parse(after).entry_points] == ["main", "cs", "blur"]


def test_none_and_several_and_a_clash_are_distinct_errors():
    spirv = assemble(THREE)
    assert refusal(spirv, "rename-entry:from=blur:stage=vertex:to=x") == (
        "rename-entry: the module has no vertex entry point blur; "
        "it has main (vertex), main (compute), blur (compute)"
    )
    assert "more than one entry point fits: main (vertex), main (compute)" in refusal(
        spirv, "rename-entry:from=main:to=x"
    )
    assert "has the entry point main (compute) already" in refusal(spirv, "rename-entry:from=blur:to=main")
