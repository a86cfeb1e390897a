"""HLSL through Slang computes what DXC's modules compute."""

import pytest

from tests.hlsl import values
from tests.hlsl.support import Built


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("values"), values.SOURCES)


@pytest.mark.parametrize("name", values.COMPUTED)
def test_a_compute_shader(built, name):
    values.check_computed(built, name)


@pytest.mark.parametrize("name", values.DRAWN)
def test_matrices_clip_distances_and_patch_constants_pass_between_stages(built, name):
    values.check_drawn(built, name)
