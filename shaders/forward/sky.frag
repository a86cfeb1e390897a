#version 460
#include "atmosphere.glsl"

layout(location = 0) in vec3 ray;
layout(location = 0) out vec4 out_colour;

void main() {
    vec3 direction = normalize(ray);
    float disc = smoothstep(0.99995, 0.99999, dot(direction, scene.to_sun));
    out_colour = vec4(sky_colour(direction) + 50.0 * disc * scene.sun_colour, 1.0);
}
