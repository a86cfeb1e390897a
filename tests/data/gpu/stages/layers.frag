#version 460
layout(location = 0) out vec2 colour;
void main() { colour = vec2(gl_Layer, gl_ViewportIndex); }
