// Bloom on a mip chain: shrink level by level, then grow back and add.
struct Level {
    float2 source_texel;
    uint2 size;
    float spread;
}

[[vk::push_constant]] ConstantBuffer<Level> level;
[[vk::binding(0, 1)]] Sampler2D<float4> source;
[[vk::binding(1, 1)]] [format("rgba16f")] RWTexture2D<float4> target;

float3 tap(uint2 pixel, float2 texels) {
    float2 uv = (float2(pixel) + 0.5) / float2(level.size);
    return source.SampleLevel(uv + texels * level.source_texel, 0.0).rgb;
}

[shader("compute")]
[numthreads(8, 8, 1)]
void shrink(uint2 pixel : SV_DispatchThreadID) {
    if (any(pixel >= level.size))
        return;
    float3 sum = 4.0 * tap(pixel, float2(0.0));
    for (int corner = 0; corner < 4; ++corner)
        sum += tap(pixel, float2(corner & 1, corner >> 1) * 2.0 - 1.0);
    target[pixel] = float4(sum / 8.0, 1.0);
}

[shader("compute")]
[numthreads(8, 8, 1)]
void grow(uint2 pixel : SV_DispatchThreadID) {
    if (any(pixel >= level.size))
        return;
    float3 sum = float3(0.0);
    for (int y = -1; y <= 1; ++y)
        for (int x = -1; x <= 1; ++x)
            sum += (2 - abs(x)) * (2 - abs(y)) * tap(pixel, float2(x, y));
    target[pixel] = float4(lerp(target[pixel].rgb, sum / 16.0, level.spread), 1.0);
}
