#version 460
#include "scene.glsl"

layout(push_constant) uniform Draw {
    mat4 object_to_world;
    uint first_joint;
} draw;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec2 uv;
#if SKINNED
layout(location = 4) in uvec4 joints;
layout(location = 5) in vec4 weights;

layout(set = 2, binding = 0) readonly buffer Skeleton {
    mat4 poses[];
} skeleton;
#endif

layout(location = 0) out vec3 out_position;
layout(location = 1) out vec3 out_normal;
layout(location = 2) out vec4 out_tangent;
layout(location = 3) out vec2 out_uv;

void main() {
    mat4 to_world = draw.object_to_world;
#if SKINNED
    mat4 pose = mat4(0.0);
    for (int i = 0; i < 4; ++i) {
        pose += weights[i] * skeleton.poses[draw.first_joint + joints[i]];
    }
    to_world *= pose;
#endif
    out_position = (to_world * vec4(position, 1.0)).xyz;
    out_normal = transpose(inverse(mat3(to_world))) * normal;
    out_tangent = vec4(mat3(to_world) * tangent.xyz, tangent.w);
    out_uv = uv;
    gl_Position = scene.world_to_clip * vec4(out_position, 1.0);
}
