"""Which types count for a DXIL module, when a shared header declares many buffers of the descriptor heap."""

import pytest

from shader_assets.source.raw_types import raw_types

HEADER = """
#line 1 "a{b;.h"
struct Inner { float x; };
struct Mesh { Inner inner; }; struct Skin { int bone; }; struct Wind { float2 way; };
#pragma pack_matrix(row_major)
struct Unused { int nothing; };
struct Turn { float2x2 by; };
template<typename T> struct Bindless { T operator[](uint i) { return (T)ResourceDescriptorHeap[i]; } };
static const Bindless<StructuredBuffer<Mesh>> meshes;
static const Bindless<StructuredBuffer<Skin> > skins;
static globallycoherent RWStructuredBuffer<Skin> shared;
typedef StructuredBuffer<Turn> Turns;
namespace weather { static const Bindless<StructuredBuffer<Wind> > winds; float calm() { return 0; } }
struct Scene { uint first; int bone() { return skins[first][0].bone; } float none() { return 0; } };
ConstantBuffer<Scene> scene : register(b0);
ByteAddressBuffer raw : register(t0);
struct Pair { int both; } one, two;
struct Late { float load(); };
float Late::load() { return raw.Load<Wind>(0).way.x; }
"""


def listed(body, before=""):
    return raw_types(f"{HEADER}{before} void main() {{ {body}; }}", "column_major", False, "main", True)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("", ""),
        ("meshes[0][0]", "Inner Mesh"),
        ("scene.none() + weather::calm()", ""),
        ("scene.bone()", "Skin"),
        ("shared = ResourceDescriptorHeap[0]", "Skin"),
        ("weather::winds[0][0]", "Wind"),
        ("Late late; late.load()", "Wind"),
        ("raw.Load<Pair>(0)", "Pair"),
    ],
)
def test_only_the_types_that_the_entry_point_reaches_are_listed(body, names):
    assert list(listed(body)) == names.split()


def test_a_pragma_counts_although_the_declaration_after_it_is_unused():
    assert listed("Turns turns = ResourceDescriptorHeap[0]")["Turn"] == [("by", "row_major float2x2")]


def test_an_initialiser_runs_although_nothing_reads_its_variable():
    assert list(listed("", "int put() { raw.Store(0, (Skin)0); return 0; } static int done = put();")) == [
        "Skin"
    ]
