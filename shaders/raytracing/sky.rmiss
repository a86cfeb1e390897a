#version 460
#extension GL_EXT_ray_tracing : require
#include "atmosphere.glsl"

layout(location = 0) rayPayloadInEXT vec3 radiance;

void main() {
    radiance = sky_colour(gl_WorldRayDirectionEXT);
}
