#pragma once

[[vk::binding(0, 0)]] cbuffer Camera {
    float4x4 to_clip;
    float4 eye;
    float4 lights[4];
};

struct Varyings {
    float4 clip : SV_Position;
    float3 world : WORLD;
    float3 facing : NORMAL;
    float2 uv : TEXCOORD0;
};

float lit_by(float3 lamp, Varyings at, float gloss) {
    float3 n = normalize(at.facing), l = normalize(lamp - at.world);
    float3 halfway = normalize(l + normalize(eye.xyz - at.world));
    return saturate(dot(n, l)) + pow(saturate(dot(n, halfway)), 64 * gloss);
}
