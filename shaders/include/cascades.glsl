#ifndef CASCADES_GLSL
#define CASCADES_GLSL

#include "maths.glsl"
#include "scene.glsl"

layout(constant_id = 0) const int SHADOW_TAPS = 12;
layout(set = 0, binding = 1) uniform sampler2DArrayShadow cascade_maps;

// From 0 in full shadow to 1 in full sun.
float sun_visibility(vec3 position, vec2 pixel) {
    vec4 passed = step(scene.cascade_ends, vec4(distance(position, scene.eye)));
    int cascade = int(dot(passed, vec4(1.0)));
    if (cascade == CASCADES) {
        return 1.0;
    }
    vec3 in_map = (scene.world_to_cascade[cascade] * vec4(position, 1.0)).xyz;
    vec2 radius = 2.0 / vec2(textureSize(cascade_maps, 0).xy);
    float lit = 0.0;
    for (int tap = 0; tap < SHADOW_TAPS; ++tap) {
        vec2 uv = in_map.xy * 0.5 + 0.5 + radius * spiral_point(tap, SHADOW_TAPS, pixel_noise(pixel));
        lit += textureGrad(cascade_maps, vec4(uv, cascade, in_map.z), vec2(0.0), vec2(0.0));
    }
    return lit / float(SHADOW_TAPS);
}

#endif
