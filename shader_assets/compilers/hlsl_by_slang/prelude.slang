// Slang code that goes before each HLSL source. It redefines the functions that DXC computes
// otherwise than Slang, or with fewer device features. A definition here outranks Slang's where its types
// fit as well. prelude.py switches each part on only for a source that uses it.

#if USES_dst
float4 dst(float4 a, float4 b) { return float4(1, a.y * b.y, a.z, b.w); }
#endif

#if USES_lit
// For SPIR-V, DXC multiplies by the exponent.
float4 lit(float l, float h, float m) { return float4(1, max(l, 0), min(l, h) < 0 ? 0 : h * m, 1); }
#endif

#define FOR_VECTORS(F, R, T) \
    R##2 F(T##2 x) { return R##2(F(x.x), F(x.y)); } \
    R##3 F(T##3 x) { return R##3(F(x.xy), F(x.z)); } \
    R##4 F(T##4 x) { return R##4(F(x.xy), F(x.zw)); }

#if USES_f32tof16
uint f32tof16(float x)
{
    float2 pair = float2(x, 0);
    return spirv_asm { result:$$uint = OpExtInst glsl450 PackHalf2x16 $pair };
}
FOR_VECTORS(f32tof16, uint, float)
#endif

#if USES_f16tof32
float f16tof32(uint x)
{
    float2 pair = spirv_asm { result:$$float2 = OpExtInst glsl450 UnpackHalf2x16 $x };
    return pair.x;
}
FOR_VECTORS(f16tof32, float, uint)
#endif

#define SIGNED(F) extension RWByteAddressBuffer { \
    [ForceInline] void F(uint at, int x, out int was) \
    { ::F(__getEquivalentStructuredBuffer<int>(this)[at / 4], x, was); } \
    [ForceInline] void F(uint at, int x, out uint was) { int found; F(at, x, found); was = found; } \
    [ForceInline] void F(uint at, int x) { int found; F(at, x, found); } }

#if USES_InterlockedMin
SIGNED(InterlockedMin)
#endif
#if USES_InterlockedMax
SIGNED(InterlockedMax)
#endif

// The instructions below take a whole buffer, which no valid module does. They are placeholders, and
// structured_buffers.py replaces them.

#if USES_IncrementCounter || USES_DecrementCounter
extension<T, L : IBufferDataLayout> RWStructuredBuffer<T, L>
{
    [ForceInline] uint shader_assets_IncrementCounter()
    {
        return spirv_asm { result:$$uint = OpAtomicIIncrement $this $(1u) $(0u) };
    }
    [ForceInline] uint shader_assets_DecrementCounter()
    {
        uint was = spirv_asm { result:$$uint = OpAtomicIDecrement $this $(1u) $(0u) };
        return was - 1;
    }
}
#endif

#if USES_GetDimensions
#define MEASURED(BUFFER) extension<T, L : IBufferDataLayout> BUFFER<T, L> { \
    [ForceInline] void shader_assets_GetDimensions(out uint count, out uint stride) \
    { uint2 both = spirv_asm { result:$$uint2 = OpSizeOf $this }; count = both.x; stride = both.y; } }
MEASURED(StructuredBuffer) MEASURED(RWStructuredBuffer)
#endif
