#version 450
// In no listed pipeline, so it is measured behind a generated vertex shader.
layout(set = 0, binding = 0) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec3 light = texture(scene, uv).rgb;
    colour = vec4(light / (1.0 + light), 1.0);
}
