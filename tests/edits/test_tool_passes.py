"""robust-access, strip and spirv-opt, which SPIRV-Tools carries out."""

import pytest

from tests.edits.support import call, edit, refusal, run, sample, seeded, shader
from tests.support.tools import run_tool

LOOKUP = """
layout(binding = 0) buffer B { float at; float result; float table[4]; float secret[]; };
float fetch(int i) { return table[i]; }
void main() { result = fetch(int(at)); }
"""


@pytest.mark.parametrize(("at", "unclamped", "clamped"), [(2, 12, 12), (5, 99, 13), (-2, -2, 10)])
def test_robust_access_keeps_an_index_inside_its_array(at, unclamped, clamped):
    before, numbers = shader(LOOKUP), [at, 0, 10, 11, 12, 13, 98, 99]
    assert run(before, numbers)[1] == unclamped
    assert run(edit(before, "robust-access", env="vulkan1.3"), numbers)[1] == clamped


def test_robust_access_refuses_what_it_cannot_bound():
    spirv = shader(
        "#extension GL_EXT_buffer_reference : require\nlayout(buffer_reference) buffer N { float v[]; };\n"
        "layout(push_constant) uniform P { N node; }; void main() { node.v[3] = 0; }"
    )
    assert "Addressing model must be Logical" in refusal(spirv, "robust-access")


def test_strip_removes_names_and_source_and_keeps_results():
    before, numbers = shader(LOOKUP, debug=True), [1, *seeded(7)]
    after = edit(before, "strip", env="vulkan1.3")
    assert b"secret" in before
    assert b"secret" not in after
    assert run(after, numbers) == run(before, numbers)


def test_spirv_opt_gives_the_programs_bytes(tmp_path):
    flags = ["--inline-entry-points-exhaustive", "--eliminate-dead-code-aggressive"]
    (tmp_path / "in.spv").write_bytes(sample())
    after = edit(sample(), {"pass": "spirv-opt", "flags": flags})
    assert after == run_tool("spirv-opt", tmp_path / "in.spv", *flags, "-o", "-") != sample()
    assert call(after, "w002_weight") == call(sample(), "w002_weight")


def test_an_unknown_flag_is_named():
    assert "--no-such-pass" in refusal(sample(), "spirv-opt:flags=--no-such-pass")
