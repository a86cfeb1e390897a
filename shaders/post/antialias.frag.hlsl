// Finds edges by contrast, and blurs along them.
#include "luminance.hlsli"

struct Edges {
    float2 texel;
    float threshold;
    float longest_span;
};

[[vk::push_constant]] ConstantBuffer<Edges> edges;
[[vk::binding(0, 1)]] Texture2D<float4> picture;
[[vk::binding(1, 1)]] SamplerState bilinear;

float3 colour_at(float2 uv, float2 texels) {
    return picture.SampleLevel(bilinear, uv + texels * edges.texel, 0.0).rgb;
}

float4 main([[vk::location(0)]] float2 uv : TEXCOORD0) : SV_Target {
    float3 centre = colour_at(uv, float2(0.0, 0.0));
    float4 corners = float4(
        luminance(colour_at(uv, float2(-0.5, -0.5))), luminance(colour_at(uv, float2(0.5, -0.5))),
        luminance(colour_at(uv, float2(-0.5, 0.5))), luminance(colour_at(uv, float2(0.5, 0.5))));
    float2 slope = float2(dot(corners, float4(-1, 1, -1, 1)), dot(corners, float4(-1, -1, 1, 1)));
    float contrast = length(slope);
    if (contrast <= edges.threshold) {
        return float4(centre, 1.0);
    }
    // The nearer an edge is to an axis, the longer its steps are.
    float2 along = float2(-slope.y, slope.x) / contrast;
    along *= min(0.5 / max(min(abs(along.x), abs(along.y)), 1e-3), edges.longest_span);
    return float4((centre + colour_at(uv, along) + colour_at(uv, -along)) / 3.0, 1.0);
}
