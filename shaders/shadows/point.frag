#version 460
#include "point_light.glsl"

layout(location = 0) in vec3 position;

// Distance, unlike projected depth, compares the same way on all six faces.
void main() {
    gl_FragDepth = distance(position, cube.centre) / cube.radius;
}
