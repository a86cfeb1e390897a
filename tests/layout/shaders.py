"""Short ways from shader text to a layout."""

import textwrap

from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from tests.support.tools import CASES, assemble, compile_file, compile_glsl


def layout_of(spirv):
    return reflect(Module.parse(spirv))


def spirv_of(text, stage="comp", extensions="", **settings):
    lines = [f"#extension GL_{name} : require" for name in extensions.split()]
    body = text if "main(" in text else text + "\nvoid main() {}"
    return compile_glsl("\n".join(["#version 460", *lines, textwrap.dedent(body)]), stage, **settings)


def glsl(text, stage="comp", extensions="", **settings):
    return layout_of(spirv_of(text, stage, extensions, **settings))


def case(path, **settings):
    return layout_of(compile_file(CASES / path, **settings))


def compute_module(declarations, decorations="", body="", modes="OpExecutionMode %main LocalSize 1 1 1"):
    """For what no compiler here writes."""
    return assemble(f"""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        {modes}
        {decorations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %int = OpTypeInt 32 1
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        {declarations}
        %main = OpFunction %void None %signature
        %start = OpLabel
        {body}
        OpReturn
        OpFunctionEnd
    """)


def named(items):
    return {item.name: item for item in items}


def offsets(block):
    return {member.name: member.offset for member in block.members}
