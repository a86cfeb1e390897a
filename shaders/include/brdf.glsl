// Lambert diffuse, and GGX specular with height-correlated Smith visibility.
#ifndef BRDF_GLSL
#define BRDF_GLSL

#include "maths.glsl"

struct Surface {
    vec3 albedo;
    float metallic;
    vec3 normal;
    float roughness;
};

float ggx_distribution(float n_dot_h, float alpha) {
    float alpha2 = alpha * alpha;
    float spread = n_dot_h * n_dot_h * (alpha2 - 1.0) + 1.0;
    return alpha2 / (PI * spread * spread);
}

float smith_visibility(float n_dot_v, float n_dot_l, float alpha) {
    float alpha2 = alpha * alpha;
    float masking = n_dot_l * sqrt(mix(n_dot_v * n_dot_v, 1.0, alpha2));
    float shadowing = n_dot_v * sqrt(mix(n_dot_l * n_dot_l, 1.0, alpha2));
    return 0.5 / max(masking + shadowing, 1e-5);
}

vec3 fresnel(vec3 head_on, float cosine) {
    return mix(head_on, vec3(1.0), pow(1.0 - cosine, 5.0));
}

// The share of a light that reaches the eye, with the cosine term.
vec3 reflected(Surface surface, vec3 to_eye, vec3 to_light) {
    vec3 halfway = normalize(to_eye + to_light);
    float n_dot_l = saturate(dot(surface.normal, to_light));
    float n_dot_v = max(dot(surface.normal, to_eye), 1e-4);
    float alpha = max(surface.roughness * surface.roughness, 0.002);

    vec3 mirror = fresnel(mix(vec3(0.04), surface.albedo, surface.metallic), saturate(dot(to_eye, halfway)));
    vec3 specular = mirror * ggx_distribution(saturate(dot(surface.normal, halfway)), alpha)
        * smith_visibility(n_dot_v, n_dot_l, alpha);
    vec3 diffuse = (1.0 - mirror) * (1.0 - surface.metallic) * surface.albedo / PI;
    return (diffuse + specular) * n_dot_l;
}

#endif
