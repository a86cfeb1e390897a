#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 4) in;
buffer Water { vec4 colour; uint64_t ticks; } water;
void main() {
    water.ticks += 1;
#ifdef WAVES
    water.colour *= 0.5;
#endif
}
