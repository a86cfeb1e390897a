"""In a file with many entry points, Slang is spared the code of the others, and the modules stay the same."""

import pytest

from shader_assets.compilers.hlsl_by_slang import other_entries
from shader_assets.compilers.hlsl_by_slang.compiler import compile_unit
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError

KERNELS = "".join(f"[numthreads(1, 1, 1)] void k{n}() {{ data[{n}] = twice({n}); }}\n" for n in range(9))
SOURCE = f"""RWStructuredBuffer<uint> data; RWStructuredBuffer<float> counted; RWByteAddressBuffer raw;
    Texture2D picture; SamplerState smooth; groupshared uint tile[4]; cbuffer Frame {{ float4 tint; }};
    uint twice(uint x) {{ return 2 * x; }}
    {KERNELS}
    [numthreads(4, 1, 1)] void count(uint i : SV_GroupIndex) {{
        struct Local {{ uint n; }} local = {{ counted.IncrementCounter() }};
        tile[i] = local.n; raw.Store<float>(0, tile[0]);
    }}
    float4 grey(float2 uv : UV) : SV_Target {{ return picture.Sample(smooth, uv).r * tint; }}
    float4 darker(float2 uv : UV) : SV_Target {{ return grey(uv) / 2; }}
    [shader("vertex")] void place(out float4 at : SV_Position) {{ at = tint; }}
    namespace fx {{ [[vk::location(0)]] float4 white() : SV_Target {{ return 1; }}; }}
    float4 unbuilt() : SV_Target {{ return darker(0); }}
"""


def compiled(source, entry, stage="compute"):
    return compile_unit(Unit("a.hlsl", stage, "vulkan1.3", entry=entry, language="hlsl"), b"", source.get)


@pytest.mark.parametrize("entry", [("k0",), ("count",), ("darker", "fragment"), ("place", "vertex")])
def test_the_result_is_that_of_the_whole_file(monkeypatch, entry):
    files = {"a.hlsl": SOURCE.encode()}
    spared = compiled(files, *entry)
    monkeypatch.setattr(other_entries, "MOST_CHECKED", 100)
    assert spared == compiled(files, *entry)


def test_an_entry_point_fails_only_its_own_compile_and_any_other_function_always():
    files = {"a.hlsl": SOURCE.replace("twice(3)", "unknown").encode()}
    assert compiled(files, "k0").spirv
    with pytest.raises(ShaderError, match=r"a\.hlsl:7: .*unknown"):
        compiled(files, "k3")
    with pytest.raises(ShaderError, match="unknown"):
        compiled({"a.hlsl": f"{SOURCE} uint unused() {{ return unknown; }}".encode()}, "k0")
