#version 450
#include "frame.glsl"
layout(set = 0, binding = 1) uniform sampler2D albedo;
layout(push_constant) uniform Tint { vec4 colour; } tint;
layout(constant_id = 7) const float EXPOSURE = 1.5;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() {
    colour = texture(albedo, uv) * tint.colour * frame.time * EXPOSURE * float(LIGHTS * GAIN);
#if FOG
    colour.rgb += frame.sun;
#endif
}
