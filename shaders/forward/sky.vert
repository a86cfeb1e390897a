#version 460
#include "scene.glsl"

layout(location = 0) out vec3 out_ray;

// One triangle that covers the screen, on the far plane.
void main() {
    vec2 uv = vec2((gl_VertexIndex << 1) & 2, gl_VertexIndex & 2);
    out_ray = world_position(uv, 1.0) - scene.eye;
    gl_Position = vec4(uv * 2.0 - 1.0, 1.0, 1.0);
}
