"""HLSL through Slang computes what DXC's modules compute."""

import pytest

from shader_assets.compilers.languages import HLSL_BY_SLANG
from shader_assets.compilers.unit import CompileOptions, Unit
from tests.hlsl import values
from tests.hlsl.support import Built
from tests.support.tools import disassemble


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("values"), values.SOURCES)


@pytest.mark.parametrize("name", values.COMPUTED)
def test_a_compute_shader(built, name):
    values.check_computed(built, name)


@pytest.mark.parametrize("name", values.DRAWN)
def test_matrices_clip_distances_and_patch_constants_pass_between_stages(built, name):
    values.check_drawn(built, name)


def test_the_try_after_a_crash_still_has_the_unused_declarations():
    source = b"Texture2D spare; [numthreads(1, 1, 1)] void main() {}"
    unit = Unit("a.hlsl", "compute", "vulkan1.3", CompileOptions(), "main", "hlsl", declared=False)
    compiled = HLSL_BY_SLANG.load().compile_unit(unit, source, {"a.hlsl": source}.get)
    assert "%spare" in disassemble(compiled.declared)
    assert "%spare" not in disassemble(compiled.spirv)
