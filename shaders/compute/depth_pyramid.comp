#version 460

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) uniform sampler2D finer;
layout(set = 1, binding = 1, r32f) writeonly uniform image2D coarser;

// Each texel keeps the farthest depth that it covers.
void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(texel, imageSize(coarser)))) {
        return;
    }
    ivec2 size = textureSize(finer, 0);
    // A level of odd size has one more row or column to cover.
    ivec2 span = 2 + (size & 1);
    float farthest = 0.0;
    for (int y = 0; y < span.y; ++y) {
        for (int x = 0; x < span.x; ++x) {
            farthest = max(farthest, texelFetch(finer, min(2 * texel + ivec2(x, y), size - 1), 0).r);
        }
    }
    imageStore(coarser, texel, vec4(farthest));
}
