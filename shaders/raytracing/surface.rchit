#version 460
#extension GL_EXT_buffer_reference : require
#include "rays.glsl"
#include "atmosphere.glsl"
#include "brdf.glsl"

layout(buffer_reference, std430) readonly buffer Indices {
    uint items[];
};

layout(buffer_reference, std430) readonly buffer Normals {
    vec4 items[];
};

struct Mesh {
    Indices indices;
    Normals normals;
    vec3 albedo;
    float roughness;
};

layout(set = 1, binding = 4) readonly buffer Meshes {
    Mesh items[];
} meshes;

layout(location = 0) rayPayloadInEXT vec3 radiance;
layout(location = 1) rayPayloadEXT bool sunlit;
hitAttributeEXT vec2 barycentrics;

void main() {
    Mesh mesh = meshes.items[gl_InstanceCustomIndexEXT];
    vec3 weights = vec3(1.0 - barycentrics.x - barycentrics.y, barycentrics);
    vec3 normal = vec3(0.0);
    for (int corner = 0; corner < 3; ++corner) {
        normal += weights[corner] * mesh.normals.items[mesh.indices.items[3 * gl_PrimitiveID + corner]].xyz;
    }
    Surface surface = Surface(mesh.albedo, 0.0, normalize((normal * gl_WorldToObjectEXT).xyz), mesh.roughness);
    vec3 position = gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT;

    sunlit = false;
    uint flags = gl_RayFlagsOpaqueEXT | gl_RayFlagsTerminateOnFirstHitEXT | gl_RayFlagsSkipClosestHitShaderEXT;
    traceRayEXT(world, flags, 0xff, 0, 0, MISS_SHADOW, position, NEAREST, scene.to_sun, FARTHEST, 1);

    radiance = 0.3 * surface.albedo * sky_colour(surface.normal);
    if (sunlit) {
        radiance += scene.sun_colour * reflected(surface, -gl_WorldRayDirectionEXT, scene.to_sun);
    }
}
