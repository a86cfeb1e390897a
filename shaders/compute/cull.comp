#version 460
#extension GL_KHR_shader_subgroup_ballot : require
#include "scene.glsl"

layout(local_size_x = 64) in;

struct Instance {
    vec3 centre;
    float radius;
    uint first_index;
    uint index_count;
    int vertex_offset;
};

// A VkDrawIndexedIndirectCommand.
struct DrawCommand {
    uint index_count;
    uint instance_count;
    uint first_index;
    int vertex_offset;
    uint first_instance;
};

layout(set = 1, binding = 0) readonly buffer Instances {
    Instance items[];
} instances;

layout(set = 1, binding = 1) buffer Draws {
    uint count;
    DrawCommand commands[];
} draws;

bool in_frustum(vec3 centre, float radius) {
    mat4 row = transpose(scene.world_to_clip);
    vec4 planes[6] = {row[3] + row[0], row[3] - row[0], row[3] + row[1], row[3] - row[1], row[2], row[3] - row[2]};
    for (int i = 0; i < 6; ++i) {
        if (dot(planes[i], vec4(centre, 1.0)) < -radius * length(planes[i].xyz)) {
            return false;
        }
    }
    return true;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= instances.items.length()) {
        return;
    }
    Instance instance = instances.items[index];
    bool visible = in_frustum(instance.centre, instance.radius);

    // One atomic add reserves room for the whole subgroup.
    uvec4 votes = subgroupBallot(visible);
    uint first = 0;
    if (subgroupElect()) {
        first = atomicAdd(draws.count, subgroupBallotBitCount(votes));
    }
    uint slot = subgroupBroadcastFirst(first) + subgroupBallotExclusiveBitCount(votes);
    if (visible) {
        draws.commands[slot] =
            DrawCommand(instance.index_count, 1, instance.first_index, instance.vertex_offset, index);
    }
}
