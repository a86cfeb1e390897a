#version 450
#extension GL_EXT_control_flow_attributes : require
// It keeps TAPS vectors alive through a loop, so more taps cost registers and occupancy.
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) buffer Pixels { vec4 pixels[]; };
layout(push_constant) uniform Push { uint rounds; } push;
void main() {
    uint at = gl_GlobalInvocationID.x;
    vec4 taps[TAPS];
    [[unroll]] for (int i = 0; i < TAPS; ++i) taps[i] = pixels[at + 64 * i];
    for (uint pass = 0; pass < push.rounds; ++pass) {
        [[unroll]] for (int i = 0; i < TAPS; ++i) taps[i] = taps[i] * taps[(i + 1) % TAPS] + 1.0;
    }
    [[unroll]] for (int i = 0; i < TAPS; ++i) pixels[at + 64 * i] = taps[i];
}
