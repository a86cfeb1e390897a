import pytest

from tests.edits.support import call, edit, refusal, sample, shader
from tests.support.tools import disassemble


def declared(spirv):
    lines = (line.split() for line in disassemble(spirv).splitlines())
    return [line[1].strip('"') for line in lines if line[0] in ("OpCapability", "OpExtension")]


@pytest.mark.full
def test_only_shader_and_linkage_stay_by_default():
    after = edit(sample(), "keep-capabilities")
    assert declared(after) == ["Shader", "Linkage"]
    assert call(after, "w001_ramp") == call(sample(), "w001_ramp")


def test_what_is_listed_stays_and_nothing_is_added():
    listed = "capabilities=shader,Linkage,Int64:extensions=SPV_GOOGLE_hlsl_functionality1,SPV_KHR_multiview"
    after = edit(sample(), f"keep-capabilities:{listed}")
    assert declared(after) == ["Shader", "Linkage", "SPV_GOOGLE_hlsl_functionality1"]


def test_a_capability_that_was_only_implied_is_declared():
    after = edit(sample("OpCapability Shader\n", ""), "keep-capabilities")
    assert declared(after) == ["Linkage", "Shader"]


@pytest.mark.parametrize(
    ("stage", "text", "needed"),
    [
        ("comp", "shared double d; void main() { d = 1; }", "capability Float64 (for a 64-bit type)"),
        (
            "frag",
            "layout(location = 0) out float o; void main() { o = dFdxFine(gl_FragCoord.x); }",
            "capability DerivativeControl (for OpDPdxFine)",
        ),
        ("vert", "void main() { gl_ClipDistance[0] = 1; }", "capability ClipDistance (for ClipDistance)"),
        (
            "comp",
            '#extension GL_EXT_debug_printf : require\nvoid main() { debugPrintfEXT("x"); }',
            "extension SPV_KHR_non_semantic_info (for NonSemantic.DebugPrintf)",
        ),
    ],
)
def test_what_the_module_needs_is_refused_even_without_validation(stage, text, needed):
    message = refusal(shader(text, stage, target="vulkan1.1"), "keep-capabilities", validate=False)
    assert message == f"keep-capabilities: the module still needs the {needed}"


def test_an_extension_may_go_once_its_spirv_version_includes_it():
    text = "#extension GL_ARB_shader_draw_parameters : require\nvoid main() { gl_PointSize = gl_DrawIDARB; }"
    keep = "keep-capabilities:capabilities=Shader,DrawParameters"
    assert "SPV_KHR_shader_draw_parameters" in refusal(shader(text, "vert", target="vulkan1.0"), keep)
    assert declared(edit(shader(text, "vert"), keep)) == ["Shader", "DrawParameters"]
