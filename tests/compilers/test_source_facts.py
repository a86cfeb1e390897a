"""Manifests have the bit fields and semantics of what Slang compiles. tests/with_dxc has DXC's."""

import pytest

from tests.compilers import facts
from tests.hlsl.support import Built

ONLY_SLANG = {
    "widths": ("struct S { uint16_t a : 5; uint b : 20; uint8_t c : 8; }", "a b c"),
    "zero-width": ("struct S { uint a : 3; uint z : 0; uint b : 4; }", "a b"),
    "generic": ("typealias I = int; struct G<T> { I a : 3; T t; }; typealias S = G<float>;", "a"),
    "imported": ("import bits;", "a b"),
}
SLANGS = facts.BIT_FIELDS | facts.MIXED_BIT_FIELDS | ONLY_SLANG
REFUSED = facts.MIXED_BIT_FIELDS


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sources = facts.bit_field_sources(SLANGS, "slang") | facts.semantic_sources("slang")
    sources |= facts.bit_field_sources(facts.BIT_FIELDS | REFUSED, "hlsl") | facts.semantic_sources("hlsl")
    sources["bits.slang"] = ("#define W 7\npublic struct S { public uint a : W; public int b : W; }", "")
    return Built(tmp_path_factory.mktemp("facts"), sources)


@pytest.mark.parametrize("name", SLANGS)
def test_the_bit_fields_of_slang(built, name):
    facts.check_bit_fields(built, f"{name}.slang", SLANGS[name][1])


@pytest.mark.parametrize("name", facts.BIT_FIELDS)
def test_the_bit_fields_of_hlsl(built, name):
    facts.check_bit_fields(built, f"{name}.hlsl", facts.BIT_FIELDS[name][1])


@pytest.mark.parametrize("name", REFUSED)
def test_bit_fields_that_slang_would_pack_otherwise_are_refused_in_hlsl(built, name):
    (error,) = built.messages(f"{name}.hlsl")
    assert "bit field" in error.text
    assert error.line == 1


@pytest.mark.parametrize("extension", ["slang", "hlsl"])
@pytest.mark.parametrize("name", facts.SEMANTICS)
def test_semantics_and_stated_locations(built, name, extension):
    assert facts.semantics(built, f"{name}.{extension}") == facts.SEMANTICS[name][1]
