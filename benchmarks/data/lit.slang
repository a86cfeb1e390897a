import surface;

[[vk::binding(0, 0)]] ConstantBuffer<Camera> camera;
[[vk::binding(0, 1)]] Sampler2D albedo_map;

struct Varyings {
    float4 clip : SV_Position;
    float3 world;
    float3 normal;
    float2 uv;
}

[shader("vertex")]
Varyings place(float3 position, float3 normal, float2 uv, uniform float4x4 model) {
    float4 world = mul(model, float4(position * $unique, 1.0));
    return Varyings(mul(camera.projection, mul(camera.view, world)), world.xyz, mul(float3x3(model), normal), uv);
}

[shader("fragment")]
float4 colour(Varyings input) : SV_Target {
    float3 albedo = albedo_map.Sample(input.uv * $a).rgb;
    float3 to_eye = normalize(camera.eye.xyz - input.world);
    float3 sum = albedo * $unique;
    for (int i = 0; i < $taps; ++i)
        sum += shade(albedo, normalize(input.normal), to_eye, normalize(camera.lights[i].xyz - input.world), 32.0 * $b);
    return float4(sum, 1.0);
}
