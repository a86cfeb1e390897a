#version 460
#include "point_light.glsl"

// One invocation for each face of the cube map.
layout(triangles, invocations = 6) in;
layout(triangle_strip, max_vertices = 3) out;

layout(location = 0) in vec3 position[];
layout(location = 0) out vec3 out_position;

void main() {
    vec4 clip[3];
    vec4 outside = vec4(1.0);
    for (int i = 0; i < 3; ++i) {
        clip[i] = cube.world_to_face[gl_InvocationID] * vec4(position[i], 1.0);
        outside *= step(clip[i].wwww, vec4(clip[i].xy, -clip[i].xy));
    }
    if (outside != vec4(0.0)) {
        return;
    }
    for (int i = 0; i < 3; ++i) {
        gl_Layer = gl_InvocationID;
        gl_Position = clip[i];
        out_position = position[i];
        EmitVertex();
    }
}
