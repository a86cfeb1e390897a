#version 460
layout(vertices = 4) out;
layout(location = 0) in vec4 tint[];
layout(location = 0) out vec4 corner[];
void main() {
    corner[gl_InvocationID] = tint[gl_InvocationID];
    for (int i = 0; i < 4; ++i) gl_TessLevelOuter[i] = tint[i].x;
    gl_TessLevelInner[0] = gl_TessLevelInner[1] = 4.0;
}
