#version 450
#include "frame.glsl"
layout(location = 0) in vec3 position;
layout(location = 0) out vec2 uv;
void main() {
    uv = position.xy;
    gl_Position = frame.to_clip * vec4(position, 1.0);
}
