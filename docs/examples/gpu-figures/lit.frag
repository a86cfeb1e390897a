#version 450
layout(set = 0, binding = 1) uniform Sun { vec3 direction; vec3 colour; } sun;
layout(location = 0) in vec3 worldNormal;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(sun.colour * max(dot(normalize(worldNormal), sun.direction), 0.0), 1.0);
}
