"""Manifests have the bit fields and semantics of what DXC compiles."""

import pytest

from tests.compilers import facts
from tests.hlsl.support import Built

ONLY_DXC = {
    "arithmetic": (
        "namespace A { static const int N = 3; } static const int N = A::N + 2; enum { X = 1, Y };"
        "struct S { uint a : (N); uint b : (32 - 30); uint c : 2 * N; uint d : 1 + Y; };",
        "a b c d",
    ),
    "unnamed": ("struct S { uint : 3; uint a : 2; uint : 5; uint : 0; uint b : 2; };", "a b"),
    "unsigned": ("struct S { unsigned int a : 3; unsigned int b : 3; };", "a b"),
    "template": ("template<class T> struct G { T a : 3; T b : 4; }; typedef G<int> S;", "a b"),
}
CASES = facts.BIT_FIELDS | facts.MIXED_BIT_FIELDS | ONLY_DXC
UNTOLD = {
    "untold": ("template<int N> struct G { uint a : (N); }; typedef G<3> S;", "a"),
    "twins": ("namespace A { struct G { uint a : 3; }; } struct G { uint a : 4; }; typedef G S;", "a"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, dxc):
    sources = facts.bit_field_sources(CASES | UNTOLD, "hlsl") | facts.semantic_sources("hlsl")
    return Built(tmp_path_factory.mktemp("facts"), sources, f"tools.dxc = '{dxc}'")


@pytest.mark.parametrize("name", CASES)
def test_bit_fields(built, name):
    facts.check_bit_fields(built, f"{name}.hlsl", CASES[name][1])


@pytest.mark.parametrize(("name", "cause"), [("untold", "template arguments"), ("twins", "two structs")])
def test_bit_fields_that_cannot_be_told_are_an_error(built, name, cause):
    [error] = built.messages(f"{name}.hlsl")
    assert "bit fields of `G`" in error.text and cause in error.text


@pytest.mark.parametrize("name", facts.SEMANTICS)
def test_semantics_and_stated_locations(built, name):
    assert facts.semantics(built, f"{name}.hlsl") == facts.SEMANTICS[name][1]
