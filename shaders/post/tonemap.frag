#version 460
#include "maths.glsl"

layout(set = 1, binding = 0) uniform sampler2D radiance_map;
layout(set = 1, binding = 1) uniform sampler2D bloom_map;
layout(set = 1, binding = 2) readonly buffer Exposure {
    float adapted_luminance;
} exposure;

layout(push_constant) uniform Grade {
    float bloom;
    float vignette;
    float paper_white_nits;
    float peak_nits;
} grade;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 out_colour;

// Scales all channels alike, so that bright colours keep their hue.
vec3 roll_off(vec3 colour, float peak) {
    return colour / (1.0 + max(colour.r, max(colour.g, colour.b)) / peak);
}

#ifdef HDR10
const mat3 REC709_TO_REC2020 = mat3(0.6274, 0.0691, 0.0164, 0.3293, 0.9195, 0.0880, 0.0433, 0.0114, 0.8956);

// The PQ curve of SMPTE ST 2084.
vec3 for_display(vec3 colour) {
    vec3 nits = roll_off(REC709_TO_REC2020 * colour * grade.paper_white_nits, grade.peak_nits);
    vec3 y = pow(nits / 10000.0, vec3(0.1593017578));
    return pow((0.8359375 + 18.8515625 * y) / (1.0 + 18.6875 * y), vec3(78.84375));
}
#else
// The sRGB curve, dithered to hide 8-bit banding.
vec3 for_display(vec3 colour) {
    vec3 y = roll_off(colour, 1.0);
    vec3 encoded = mix(12.92 * y, 1.055 * pow(y, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, y));
    return encoded + (pixel_noise(gl_FragCoord.xy) - 0.5) / 255.0;
}
#endif

void main() {
    vec3 colour = mix(texture(radiance_map, uv).rgb, texture(bloom_map, uv).rgb, grade.bloom);
    colour *= 0.18 / max(exposure.adapted_luminance, 1e-4);
    colour *= saturate(1.0 - grade.vignette * dot(uv - 0.5, uv - 0.5));
    out_colour = vec4(for_display(colour), 1.0);
}
