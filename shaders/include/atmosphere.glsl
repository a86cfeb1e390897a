#ifndef ATMOSPHERE_GLSL
#define ATMOSPHERE_GLSL

#include "maths.glsl"
#include "scene.glsl"

vec3 sky_colour(vec3 direction) {
    float daylight = smoothstep(-0.1, 0.3, scene.to_sun.y);
    vec3 horizon = mix(vec3(0.9, 0.4, 0.2), vec3(0.7, 0.8, 0.95), daylight);
    vec3 zenith = mix(vec3(0.01, 0.02, 0.06), vec3(0.15, 0.35, 0.8), daylight);
    float halo = pow(saturate(dot(direction, scene.to_sun)), 32.0);
    return mix(horizon, zenith, sqrt(saturate(direction.y))) + 0.1 * halo * scene.sun_colour;
}

// The fog thins exponentially with height, so its integral along a ray has a closed form.
vec3 with_fog(vec3 colour, vec3 position) {
    vec3 ray = position - scene.eye;
    float climb = scene.fog_falloff * ray.y;
    float mean = abs(climb) > 1e-3 ? (1.0 - exp(-climb)) / climb : 1.0;
    float depth = scene.fog_density * exp(-scene.fog_falloff * scene.eye.y) * mean * length(ray);
    return mix(sky_colour(normalize(ray)), colour, exp(-depth));
}

#endif
