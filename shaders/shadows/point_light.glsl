layout(set = 1, binding = 0) uniform Cube {
    mat4 world_to_face[6];
    vec3 centre;
    float radius;
} cube;
