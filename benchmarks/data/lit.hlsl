#include "surface.hlsli"

[[vk::binding(0, 1)]] Texture2D albedo_map;
[[vk::binding(1, 1)]] Texture2D unused_map;
[[vk::binding(2, 1)]] SamplerState smooth;

[shader("vertex")]
Varyings place(float3 position : POSITION, float3 normal : NORMAL, float2 uv : TEXCOORD0) {
    Varyings result;
    result.world = position * $unique + normal * $a;
    result.facing = normal;
    result.uv = uv;
    result.clip = mul(to_clip, float4(result.world, 1));
    return result;
}

[shader("pixel")]
float4 light(Varyings input) : SV_Target {
    float3 albedo = albedo_map.Sample(smooth, input.uv).rgb * $unique, colour = 0;
    for (int i = 0; i < $taps; ++i)
        colour += albedo * lit_by(lights[i].xyz, input, $b);
    return float4(colour, 1);
}
