"""The expectations of tests/hlsl, against a real DXC."""

import pytest

from tests.hlsl import values
from tests.hlsl.support import Built


@pytest.fixture(scope="module")
def built(tmp_path_factory, dxc):
    return Built(tmp_path_factory.mktemp("values"), values.SOURCES, f"tools.dxc = '{dxc}'")


@pytest.mark.parametrize("name", values.COMPUTED)
def test_the_expected_values_are_dxcs(built, name):
    values.check_computed(built, name)


@pytest.mark.parametrize("name", values.DRAWN)
def test_the_expected_colours_are_dxcs(built, name):
    values.check_drawn(built, name)
