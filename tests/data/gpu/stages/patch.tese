#version 460
layout(quads) in;
layout(location = 0) in vec4 corner[];
layout(location = 0) out vec4 tint;
void main() { gl_Position = tint = mix(corner[0], corner[3], gl_TessCoord.x); }
