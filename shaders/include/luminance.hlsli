#pragma once

static const uint HISTOGRAM_BINS = 128;
static const float DARKEST_STOP = -10.0;
static const float STOPS = 24.0;

float luminance(float3 colour) {
    return dot(colour, float3(0.2126, 0.7152, 0.0722));
}

uint bin_of(float3 colour) {
    float stop = log2(max(luminance(colour), 1e-6));
    return uint(saturate((stop - DARKEST_STOP) / STOPS) * (HISTOGRAM_BINS - 1) + 0.5);
}

float luminance_of_bin(float bin) {
    return exp2(bin / (HISTOGRAM_BINS - 1) * STOPS + DARKEST_STOP);
}
