#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in mat3x4 model;
layout(location = 3) in dvec3 far;
layout(location = 5) in uvec2 ids[2];
layout(location = 7, component = 2) in vec2 uv;
layout(location = 7) in float weight;
layout(location = 0) out mat2x3 frame;
layout(location = 2) flat out dvec3 exact;
layout(location = 4) flat out uvec2 passed[2];
layout(location = 6, component = 1) out vec2 packed;
layout(location = 7) out f16vec2 small;
layout(location = 8) flat out int16_t index;
layout(location = 9) flat out uint64_t address;
void main() {
    gl_Position = model * vec3(uv, weight);
    gl_PointSize = weight;
    frame = mat2x3(model);
    exact = far;
    passed = ids;
    packed = uv;
    small = f16vec2(uv);
    index = int16_t(ids[0].x);
    address = pack64(ids[1]);
}
