#version 460

layout(push_constant) uniform PointCaster {
    mat4 object_to_world;
} point_caster;

layout(location = 0) in vec3 position;
layout(location = 0) out vec3 out_position;

void main() {
    out_position = (point_caster.object_to_world * vec4(position, 1.0)).xyz;
}
