#version 450
// The median of TAPS by TAPS pixels, by counting how many others each one exceeds.
layout(local_size_x = 8, local_size_y = 8) in;
layout(set = 0, binding = 0, r32f) uniform readonly image2D source;
layout(set = 0, binding = 1, r32f) uniform writeonly image2D result;

const int COUNT = TAPS * TAPS;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    float values[COUNT];
    for (int i = 0; i < COUNT; ++i)
        values[i] = imageLoad(source, at + ivec2(i % TAPS, i / TAPS) - TAPS / 2).r;
    float median = values[0];
    for (int i = 0; i < COUNT; ++i) {
        int below = 0;
        for (int j = 0; j < COUNT; ++j)
            below += int(values[j] < values[i] || (values[j] == values[i] && j < i));
        if (below == COUNT / 2)
            median = values[i];
    }
    imageStore(result, at, vec4(median));
}
