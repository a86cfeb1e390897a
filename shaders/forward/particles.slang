// Draws each particle as a soft disc that faces the camera.
import particle;

struct Billboards {
    float4x4 world_to_clip;
    float3 right;
    float size;
    float3 up;
    float glow;
    float4 colour;
}

[[vk::push_constant]] ConstantBuffer<Billboards> billboards;
[[vk::binding(0, 1)]] StructuredBuffer<Particle> particles;

struct Corner {
    float4 clip : SV_Position;
    float2 offset : OFFSET;
    float opacity : OPACITY;
}

[shader("vertex")]
Corner place(uint corner : SV_VulkanVertexID, uint index : SV_VulkanInstanceID) {
    Particle drawn = particles[index];
    float2 offset = float2(corner & 1, corner >> 1) * 2.0 - 1.0;
    float size = drawn.alive() ? billboards.size : 0.0;
    float3 position = drawn.position + size * (offset.x * billboards.right + offset.y * billboards.up);
    return Corner(mul(billboards.world_to_clip, float4(position, 1.0)), offset, drawn.opacity());
}

[shader("fragment")]
float4 shade(Corner corner) : SV_Target {
    float cover = saturate(1.0 - dot(corner.offset, corner.offset));
    float alpha = cover * cover * corner.opacity * billboards.colour.a;
    return float4(billboards.colour.rgb * billboards.glow * alpha, alpha);
}
