struct Camera {
    float4x4 to_clip;
    float exposure;
};

struct Sprite {
    float3 centre;
    float2 extent;
};

struct Varyings {
    float4 clip : SV_Position;
    float2 uv : TEXCOORD0;
};

[[vk::push_constant]] ConstantBuffer<Camera> camera;
[[vk::binding(0, 0)]] StructuredBuffer<Sprite> sprites;
[[vk::binding(0, 1)]] Texture2D<float4> sheet;
[[vk::binding(1, 1)]] SamplerState sheet_sampler;

[shader("vertex")]
Varyings vertexMain(float2 corner : POSITION, uint instance : SV_InstanceID) {
    Sprite sprite = sprites[instance];
    Varyings result;
    result.clip = mul(camera.to_clip, float4(sprite.centre + float3(corner * sprite.extent, 0), 1));
    result.uv = corner * 0.5 + 0.5;
    return result;
}

[shader("fragment")]
float4 fragmentMain(Varyings input) : SV_Target {
    return sheet.Sample(sheet_sampler, input.uv) * camera.exposure;
}
