#version 460

layout(constant_id = 1) const float ALPHA_CUTOFF = 0.5;
layout(set = 1, binding = 1) uniform sampler2D albedo_map;

layout(location = 0) in vec2 uv;

void main() {
    // Mip levels average alpha down, which would thin distant foliage.
    float level = max(textureQueryLod(albedo_map, uv).x, 0.0);
    if (texture(albedo_map, uv).a * (1.0 + 0.25 * level) < ALPHA_CUTOFF) {
        discard;
    }
}
