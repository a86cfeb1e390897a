layout(set = 0, binding = 0) uniform Camera {
    mat4 projection;
    mat4 view;
    vec4 eye;
    vec4 lights[4];
    float time;
} camera;
