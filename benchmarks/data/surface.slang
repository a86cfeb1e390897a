module surface;

public struct Camera {
    public float4x4 projection;
    public float4x4 view;
    public float4 eye;
    public float4 lights[4];
}

public float3 shade(float3 albedo, float3 n, float3 v, float3 l, float gloss) {
    return albedo * max(dot(n, l), 0.0) + pow(max(dot(n, normalize(v + l)), 0.0), gloss);
}
