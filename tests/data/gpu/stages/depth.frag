#version 460
layout(set = 0, binding = 0) uniform sampler2D mask;
layout(location = 0) in vec2 uv;
void main() { if (texture(mask, uv).a < 0.5) discard; }
