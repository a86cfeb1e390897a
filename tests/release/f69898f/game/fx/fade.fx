float4 PSMain(float4 colour : COLOR0) : SV_Target {
#ifdef DIM
    colour *= 0.5;
#endif
    return colour * 0.5;
}
