#version 460
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 tint;
void main() { gl_Position = position; tint = position.wzyx; }
