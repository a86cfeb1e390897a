import hashlib
import json

import pytest

from shader_assets.compat.faset import manifest as faset
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module

EMPTY = "float4 main() : SV_Target { return 1; }"


def manifest(text, change=lambda reflection: None):
    unit = Unit("a.slang", "fragment", "vulkan1.3", entry="main", language="slang", reflection=True)
    compiled = slang.compile_unit(unit, text.encode(), {"a.slang": text.encode()}.get)
    raw = compiled.reflection
    change(reflection := json.loads(raw))
    layout = reflect(Module.parse(compiled.declared or compiled.spirv))
    return json.loads(faset.manifest(json.dumps(reflection).encode(), compiled.spirv, layout, "main"))


def test_nested_locations_add_up_and_out_parameters_are_outputs():
    layout = manifest(
        "struct A { float2 uv; int k; }; struct B { float4 p : SV_Position; float3 x; A a; };\n"
        "void main(float z, B b, bool front : SV_IsFrontFace, out float4 c : SV_Target) { c = z + b.a.k; }"
    )["layout"]
    assert [tuple(each.values()) for each in layout["inputs"]] == list(
        enumerate(["float32", "float32x3", "float32x2", "int32"])
    )
    assert [each["semantic"] for each in layout["input_builtins"]] == ["SV_ISFRONTFACE", "SV_POSITION"]
    assert layout["outputs"] == [{"location": 0, "type": "float32x4"}]


def test_every_2d_image_has_a_word():
    images = "Texture2DArray a; Texture2DMS<float4> b; RWTexture2DArray<float4> c; WTexture2D<float4> d;"
    types = [each["type"] for each in manifest(images + EMPTY)["layout"]["descriptors"]]
    assert types == ["sampled_image_2d"] * 2 + ["storage_image_2d"] * 2


def test_the_fingerprint_hashes_names_as_utf8():
    def rename(reflection):
        reflection["parameters"][0]["name"] = "größe"

    made = manifest(f"SamplerState size; {EMPTY}", rename)
    text = json.dumps(made["layout"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert "größe" in text
    assert made["layout_fingerprint"] == hashlib.sha256(text.encode()).hexdigest()


def test_a_later_slangs_block_size_is_read():
    def later(reflection):
        block = reflection["parameters"][0]["type"]
        block["elementType"]["sizes"] = [
            {"kind": "uniform", "value": block.pop("elementVarLayout")["binding"]["size"]}
        ]

    text = f"struct P {{ float4 a; float2 b; }}; [[vk::push_constant]] ConstantBuffer<P> p; {EMPTY}"
    assert manifest(text, later) == manifest(text)


@pytest.mark.parametrize(
    ("declaration", "kind"),
    [
        ("TextureCube it;", "textureCube"),
        ("Texture1DArray it;", "array texture1D"),
        ("Sampler2D it;", "combined texture2D"),
        ("Texture2D it[];", "unbounded array"),
        ("AppendStructuredBuffer<uint> it;", "append structuredBuffer"),
        ("ByteAddressBuffer it;", "byteAddressBuffer"),
        ("struct S { float x; }; ConstantBuffer<S> it;", "constantBuffer"),
        ("struct S { float x; }; ParameterBlock<S> it;", "parameterBlock"),
        ("uniform float it;", "uniform"),
        ("[vk::constant_id(0)] const int it = 1;", "specializationConstant"),
    ],
)
def test_a_kind_that_the_format_lacks_is_refused_by_name(declaration, kind):
    with pytest.raises(ShaderError, match=f"no word for `it`, which is of the kind {kind}$"):
        manifest(declaration + EMPTY)
