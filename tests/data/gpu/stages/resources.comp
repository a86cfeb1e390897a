#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const int LIGHTS = 3;
layout(set = 0, binding = 0) uniform texture2D textures[];
layout(set = 0, binding = 5) uniform sampler nearest;
layout(set = 3, binding = 0, scalar) uniform Light { vec3 a; vec3 b; } lights[LIGHTS];
layout(set = 3, binding = 1) uniform samplerBuffer texels;
layout(set = 3, binding = 2, r32ui) uniform uimageBuffer counts;
layout(buffer_reference) buffer Result { vec4 values[]; };
layout(push_constant) uniform Push { layout(offset = 16) Result result; } push;
shared vec4 tile[64];
void main() {
    uint at = gl_LocalInvocationIndex;
    tile[at] = texelFetch(sampler2D(textures[nonuniformEXT(at)], nearest), ivec2(at), 0) + texelFetch(texels, 0);
    barrier();
    push.result.values[imageAtomicAdd(counts, 0, 1u)] = tile[63 - at] * lights[2].b.x;
}
