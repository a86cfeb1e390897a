#version 450
// A tiled product of a matrix with BITS bits a weight and a matrix of floats. Each invocation makes
// TILE by TILE results, and its loops are unrolled, which is what keeps the optimiser busy.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant) uniform Shape { uint rows; uint columns; uint depth; } shape;
layout(binding = 0) readonly buffer Weights { uint weights[]; };
layout(binding = 1) readonly buffer Scales { float scales[]; };
layout(binding = 2) readonly buffer Inputs { float inputs[]; };
layout(binding = 3) writeonly buffer Results { float results[]; };

const uint SIDE = 8 * TILE;
shared float left[SIDE][8];
shared float right[SIDE][8];

float weight(uint row, uint k) {
    uint index = row * shape.depth + k;
    int level = bitfieldExtract(int(weights[index * BITS / 32]), int(index * BITS % 32), BITS);
    return float(level) * scales[index / 32];
}

float activate(float x) {
#if ACTIVATION == 1
    return max(x, 0.0);
#elif ACTIVATION == 2
    return x / (1.0 + exp(-x));
#elif ACTIVATION == 3
    return 0.5 * x * (1.0 + tanh(0.79788456 * (x + 0.044715 * x * x * x)));
#else
    return x;
#endif
}

void main() {
    uvec2 lane = gl_LocalInvocationID.xy;
    uvec2 corner = gl_WorkGroupID.xy * SIDE + lane * TILE;
    float sums[TILE * TILE];
    [[unroll]] for (int i = 0; i < TILE * TILE; ++i) {
        sums[i] = 0.0;
    }
    for (uint k = 0; k < shape.depth; k += 8) {
        [[unroll]] for (int i = 0; i < TILE; ++i) {
            left[lane.y * TILE + i][lane.x] = weight(corner.y + i, k + lane.x);
            right[lane.x * TILE + i][lane.y] = inputs[(k + lane.y) * shape.columns + corner.x + i];
        }
        barrier();
        [[unroll]] for (int step = 0; step < 8; ++step) {
            [[unroll]] for (int i = 0; i < TILE * TILE; ++i) {
                sums[i] += left[lane.y * TILE + i / TILE][step] * right[lane.x * TILE + i % TILE][step];
            }
        }
        barrier();
    }
    [[unroll]] for (int i = 0; i < TILE * TILE; ++i) {
        results[(corner.y + i / TILE) * shape.columns + corner.x + i % TILE] = activate(sums[i]);
    }
}
