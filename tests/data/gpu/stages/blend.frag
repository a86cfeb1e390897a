#version 460
layout(location = 0) in vec4 tint;
layout(location = 0, index = 0) out vec4 colour;
layout(location = 0, index = 1) out vec4 factor;
void main() { colour = tint; factor = sin(tint); }
