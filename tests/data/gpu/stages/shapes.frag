#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in mat2x3 frame;
layout(location = 2) flat in dvec3 exact;
layout(location = 4) flat in uvec2 passed[2];
layout(location = 6, component = 1) noperspective in vec2 packed;
layout(location = 7) sample in f16vec2 small;
layout(location = 8) flat in int16_t index;
layout(location = 9) flat in uint64_t address;
layout(location = 0) out vec4 colours[2];
layout(location = 3) out uvec2 ids;
layout(location = 4) out int number;
void main() {
    colours[0] = vec4(frame * packed, exact.z);
    colours[1] = vec4(small, gl_PointCoord);
    ids = passed[index] + unpack32(address);
    number = gl_SampleID;
    gl_FragDepth = packed.x;
}
