// What stays the same for a whole frame. Every pass binds it at set 0.
#ifndef SCENE_GLSL
#define SCENE_GLSL

const int MAX_LIGHTS = 4;
const int CASCADES = 4;

struct PointLight {
    vec3 position;
    float radius;
    vec3 colour;
    float intensity;
};

layout(set = 0, binding = 0) uniform Scene {
    mat4 world_to_clip;
    mat4 clip_to_world;
    mat4 world_to_cascade[CASCADES];
    vec4 cascade_ends;
    vec3 eye;
    float time;
    vec3 to_sun;
    float fog_density;
    vec3 sun_colour;
    float fog_falloff;
    PointLight lights[MAX_LIGHTS];
} scene;

vec3 world_position(vec2 uv, float depth) {
    vec4 position = scene.clip_to_world * vec4(uv * 2.0 - 1.0, depth, 1.0);
    return position.xyz / position.w;
}

#endif
