#version 460
#extension GL_EXT_multiview : require
#include "scene.glsl"

layout(push_constant) uniform Caster {
    mat4 object_to_world;
    float normal_bias;
} caster;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 3) in vec2 uv;

layout(location = 0) out vec2 out_uv;

// Each view of the render pass is one cascade.
void main() {
    vec4 world = caster.object_to_world * vec4(position - normal * caster.normal_bias, 1.0);
    gl_Position = scene.world_to_cascade[gl_ViewIndex] * world;
    // Casters behind the near plane are flattened onto it, and still cast.
    gl_Position.z = max(gl_Position.z, 0.0);
    out_uv = uv;
}
