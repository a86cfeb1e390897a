#version 460
#include "maths.glsl"
#include "scene.glsl"

layout(constant_id = 2) const int OCCLUSION_TAPS = 16;
layout(set = 1, binding = 0) uniform sampler2D depth_map;

layout(push_constant) uniform Occlusion {
    vec2 uv_per_metre;
    float radius;
    float strength;
} occlusion;

layout(location = 0) in vec2 uv;
layout(location = 0) out float out_visibility;

vec3 position_at(vec2 place) {
    return world_position(place, textureLod(depth_map, place, 0.0).r);
}

void main() {
    vec3 centre = position_at(uv);
    vec3 normal = normalize(cross(dFdy(centre), dFdx(centre)));
    vec2 reach = occlusion.uv_per_metre * occlusion.radius / distance(centre, scene.eye);
    float turn = pixel_noise(gl_FragCoord.xy);

    float blocked = 0.0;
    for (int tap = 0; tap < OCCLUSION_TAPS; ++tap) {
        vec3 offset = position_at(uv + reach * spiral_point(tap, OCCLUSION_TAPS, turn)) - centre;
        float gap = max(length(offset), 1e-4);
        blocked += saturate(dot(offset, normal) / gap - 0.1) * saturate(2.0 - gap / occlusion.radius);
    }
    out_visibility = saturate(1.0 - occlusion.strength * blocked / float(OCCLUSION_TAPS));
}
