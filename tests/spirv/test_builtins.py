import pytest

from shader_assets.spirv.builtins import uses_builtin
from shader_assets.spirv.enums import BuiltIn, Decoration, Op
from shader_assets.spirv.module import Instruction, Module
from tests.layout.shaders import spirv_of


def test_only_the_members_of_gl_per_vertex_that_are_accessed_count():
    spirv = spirv_of("void main() { gl_Position = vec4(gl_VertexIndex); }", "vert")
    assert uses_builtin(spirv, BuiltIn.Position)
    assert uses_builtin(spirv, BuiltIn.VertexIndex)
    assert not uses_builtin(spirv, BuiltIn.PointSize, BuiltIn.ClipDistance)


@pytest.mark.parametrize(
    "annotation",
    [
        # The id has the number of Decoration.BuiltIn, and BufferBlock has that of BuiltIn.ClipDistance.
        Instruction(Op.Decorate, [Decoration.BuiltIn, Decoration.BufferBlock]),
        Instruction(Op.DecorationGroup, [99]),
    ],
    ids=["equal numbers", "group"],
)
def test_other_annotations_are_no_builtins(annotation):
    module = Module.parse(spirv_of("void main() { gl_Position = vec4(0); }", "vert"))
    module.annotations.append(annotation)
    assert not uses_builtin(module.to_bytes(), BuiltIn.ClipDistance)
