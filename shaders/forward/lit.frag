#version 460
#include "atmosphere.glsl"
#include "brdf.glsl"
#include "cascades.glsl"

layout(set = 1, binding = 0) uniform Material {
    vec4 tint;
    vec3 emission;
    float normal_strength;
} material;
layout(set = 1, binding = 1) uniform sampler2D albedo_map;
layout(set = 1, binding = 2) uniform sampler2D normal_map;
// Occlusion, roughness and metalness, packed as in glTF.
layout(set = 1, binding = 3) uniform sampler2D finish_map;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec2 uv;

layout(location = 0) out vec4 out_colour;

vec3 mapped_normal() {
    vec3 up = normalize(gl_FrontFacing ? normal : -normal);
    vec3 across = normalize(tangent.xyz - up * dot(up, tangent.xyz));
    vec3 bump = texture(normal_map, uv).xyz * 2.0 - 1.0;
    bump.xy *= material.normal_strength;
    return normalize(mat3(across, cross(up, across) * tangent.w, up) * bump);
}

vec3 from_point_light(PointLight light, Surface surface, vec3 to_eye) {
    vec3 to_light = light.position - position;
    float distance2 = max(dot(to_light, to_light), 1e-4);
    // The inverse square, eased to zero at the light's radius.
    float window = saturate(1.0 - pow(distance2 / (light.radius * light.radius), 2.0));
    vec3 arriving = light.colour * light.intensity * window * window / distance2;
    return arriving * reflected(surface, to_eye, to_light * inversesqrt(distance2));
}

void main() {
    vec4 albedo = texture(albedo_map, uv) * material.tint;
    vec3 finish = texture(finish_map, uv).rgb;
    Surface surface = Surface(albedo.rgb, finish.b, mapped_normal(), finish.g);
    vec3 to_eye = normalize(scene.eye - position);

    vec3 colour = material.emission + 0.3 * finish.r * surface.albedo * sky_colour(surface.normal);
    float sun = sun_visibility(position, gl_FragCoord.xy);
    colour += sun * scene.sun_colour * reflected(surface, to_eye, scene.to_sun);
    for (int i = 0; i < LIGHTS; ++i) {
        colour += from_point_light(scene.lights[i], surface, to_eye);
    }
#if FOG
    colour = with_fog(colour, position);
#endif
    out_colour = vec4(colour, albedo.a);
}
