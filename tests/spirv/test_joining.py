"""Joining keeps a module valid where it makes one type of two."""

from shader_assets.spirv.joining import joined
from shader_assets.spirv.module import Module
from shader_assets.toolchain import spirv_tools
from tests.support.tools import assemble, disassemble

CONVERTS = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "NAME"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%function = OpTypeFunction %void
%float = OpTypeFloat 32
%first = OpTypeStruct %float
%second = OpTypeStruct %float
%zero = OpConstantNull %first
%main = OpFunction %void None %function
%start = OpLabel
%copy = OpCopyLogical %second %zero
OpReturn
OpFunctionEnd
"""


def test_a_conversion_between_types_that_become_one_is_a_plain_copy():
    parts = [Module.parse(assemble(CONVERTS.replace("NAME", name), "vulkan1.3")) for name in "ab"]
    spirv_tools.validate(whole := joined(parts).to_bytes(), "vulkan1.3")
    assert [disassemble(whole).count(word) for word in ("OpTypeStruct", "OpCopyObject")] == [1, 2]
