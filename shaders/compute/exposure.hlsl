// Automatic exposure: count pixels by brightness, then ease towards their mean.
#include "luminance.hlsli"

struct Metering {
    uint2 size;
    float seconds;
    float adaptation_rate;
};

[[vk::push_constant]] ConstantBuffer<Metering> metering;
[[vk::binding(0, 1)]] Texture2D<float4> radiance;
[[vk::binding(1, 1)]] RWStructuredBuffer<uint> histogram;
[[vk::binding(2, 1)]] RWStructuredBuffer<float> adapted_luminance;

groupshared uint counts[HISTOGRAM_BINS];
groupshared float sums[HISTOGRAM_BINS];

[shader("compute")]
[numthreads(16, 8, 1)]
void count(uint3 pixel : SV_DispatchThreadID, uint bin : SV_GroupIndex) {
    counts[bin] = 0;
    GroupMemoryBarrierWithGroupSync();
    if (all(pixel.xy < metering.size)) {
        InterlockedAdd(counts[bin_of(radiance[pixel.xy].rgb)], 1);
    }
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(histogram[bin], counts[bin]);
}

[shader("compute")]
[numthreads(HISTOGRAM_BINS, 1, 1)]
void adapt(uint bin : SV_GroupIndex) {
    sums[bin] = float(histogram[bin]) * bin;
    histogram[bin] = 0;
    for (uint stride = HISTOGRAM_BINS / 2; stride > 0; stride /= 2) {
        GroupMemoryBarrierWithGroupSync();
        if (bin < stride) {
            sums[bin] += sums[bin + stride];
        }
    }
    if (bin == 0) {
        float wanted = luminance_of_bin(sums[0] / (metering.size.x * metering.size.y));
        float kept = exp(-metering.seconds * metering.adaptation_rate);
        adapted_luminance[0] = lerp(wanted, adapted_luminance[0], kept);
    }
}
