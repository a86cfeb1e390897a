#extension GL_EXT_ray_tracing : require

// Places in the shader binding table's list of miss shaders.
const uint MISS_SKY = 0;
const uint MISS_SHADOW = 1;

const float NEAREST = 0.01;
const float FARTHEST = 1000.0;

layout(set = 1, binding = 0) uniform accelerationStructureEXT world;
