import pytest

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.errors import ShaderError


@pytest.mark.parametrize("top", ["", "// a licence\n\n"])
@pytest.mark.parametrize("defines", [(), (("A", "1"), ("B", "2"))])
@pytest.mark.parametrize("extension", ["", "#extension GL_GOOGLE_include_directive : enable"])
def test_messages_keep_their_lines_before_and_after_an_include(top, defines, extension):
    text = f'{top}#version 450\n{extension}\nint a = x;\n#include "h.h"\n\nint b = y;\nvoid main() {{}}\n'
    unit = Unit("a.comp", "compute", "vulkan1.3", CompileOptions(defines=defines))
    with pytest.raises(ShaderError) as failure:
        glslang.compile_unit(unit, text.encode(), {"h.h": b"\nint c = z;"}.get)
    places = {d.text[:3]: (d.path, d.line) for d in failure.value.diagnostics if "undeclared" in d.text}
    above = top.count("\n")
    assert places == {"'x'": ("a.comp", above + 3), "'z'": ("h.h", 2), "'y'": ("a.comp", above + 6)}
