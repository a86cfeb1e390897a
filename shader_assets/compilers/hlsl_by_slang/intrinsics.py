"""The parameter and result types of HLSL's built-in functions, methods, structs and constants.

A signature is written as the result, and then the parameters:

- `N`, `F`, `D`, `I` and `A` are parameters that share one type, to which DXC converts them all. It is any
  number, a float of at most 32 bits, any float, any integer, or anything. `T` is that type as a result.
- `uint*` and its like have that scalar type, and the shape that the shared parameters have.
- `T1` is the shared type's scalar. `E` is the element type of a texture or buffer, or else the first
  argument's type. `E4` is four of its scalars.
- `_` is a parameter that is passed as it is, and `out` one that is written.

A call may leave out the last parameters. Any further ones are like the last, if that is `_` or `out`.
"""

import re

from shader_assets.compilers.hlsl_by_slang.declarations import Type

Signature = tuple[str, ...]


def _table(text: str) -> dict[str, Signature]:
    """Returns the signature for each name, from lines such as `T F F: atan2 pow`."""
    rows = (line.split(":") for line in text.strip().splitlines())
    return {name: tuple(signature.split()) for signature, names in rows for name in names.split()}


FUNCTIONS = _table("""
T F: acos asin atan ceil cos cosh degrees exp exp2 floor frac log log10 log2 normalize radians round rsqrt sin
T F: sinh sqrt tan tanh trunc ddx ddx_coarse ddx_fine ddy ddy_coarse ddy_fine fwidth
T F F: atan2 cross fmod ldexp pow reflect step
T F F F: faceforward lerp smoothstep
T F F T1: refract
T F out: frexp modf
void F out out: sincos
T1 F F: determinant distance length
bool* F: isfinite isinf isnan
float4 float float float: lit
T D D D: fma rcp saturate
T N N N: abs clamp dst mad max min
T1 N N: dot
T N N: mul
int* N: sign
T A: transpose NonUniformResourceIndex WaveReadLaneFirst
bool bool*: all any
bool* bool* bool*: and or
T bool* A A: select
T I: reversebits
uint* I: countbits firstbithigh firstbitlow
float* A: asfloat
int* A: asint
uint* A out out: asuint
half* A: asfloat16
int16_t* A: asint16
uint16_t* A: asuint16
double* uint* uint*: asdouble
float* uint*: f16tof32
uint* float*: f32tof16
int4 float4: D3DCOLORtoUBYTE4
void float*: clip
uint uint uint uint: dot4add_u8packed
int uint uint int: dot4add_i8packed
float _ _ float: dot2add
int4 _: unpack_s8s32
uint4 _: unpack_u8u32
int16_t4 _: unpack_s8s16
uint16_t4 _: unpack_u8u16
uint _: pack_s8 pack_u8 pack_clamp_s8 pack_clamp_u8
void _: abort printf AllMemoryBarrier AllMemoryBarrierWithGroupSync DeviceMemoryBarrier GroupMemoryBarrier
void _: DeviceMemoryBarrierWithGroupSync GroupMemoryBarrierWithGroupSync IgnoreHit AcceptHitAndEndSearch
void out E out: InterlockedAdd InterlockedAnd InterlockedOr InterlockedXor InterlockedMin InterlockedMax
void out E out: InterlockedExchange
void out E E out: InterlockedCompareExchange InterlockedCompareStore
T N _: EvaluateAttributeAtSample EvaluateAttributeCentroid EvaluateAttributeSnapped GetAttributeAtVertex
bool _: CheckAccessFullyMapped IsHelperLane WaveIsFirstLane
bool bool: WaveActiveAllTrue WaveActiveAnyTrue
uint bool _: WaveActiveCountBits WavePrefixCountBits WaveMultiPrefixCountBits
uint4 bool: WaveActiveBallot
uint4 N: WaveMatch
bool* A: WaveActiveAllEqual
T A uint: WaveReadLaneAt QuadReadLaneAt
T N: WaveActiveSum WaveActiveProduct WaveActiveMin WaveActiveMax WavePrefixSum WavePrefixProduct
T N: WaveActiveBitAnd WaveActiveBitOr WaveActiveBitXor QuadReadAcrossX QuadReadAcrossY QuadReadAcrossDiagonal
T N uint4: WaveMultiPrefixSum WaveMultiPrefixProduct WaveMultiPrefixBitAnd WaveMultiPrefixBitOr
T N uint4: WaveMultiPrefixBitXor
uint: WaveGetLaneIndex WaveGetLaneCount GetRenderTargetSampleCount
uint: PrimitiveIndex InstanceID InstanceIndex GeometryIndex HitKind RayFlags
uint3: DispatchRaysIndex DispatchRaysDimensions
float: RayTMin RayTCurrent
float3: WorldRayOrigin WorldRayDirection ObjectRayOrigin ObjectRayDirection
float3x4: ObjectToWorld WorldToObject ObjectToWorld3x4 WorldToObject3x4
float4x3: ObjectToWorld4x3 WorldToObject4x3
void _ uint uint uint uint uint _ out: TraceRay
void uint out: CallShader
bool float uint _: ReportHit
void uint uint uint _: DispatchMesh SetMeshOutputCounts
""")

_METHODS = _table("""
E _: Sample SampleBias SampleGrad SampleLevel Load SubpassLoad Consume Get
E4 _: Gather GatherRed GatherGreen GatherBlue GatherAlpha
E4 _: GatherCmp GatherCmpRed GatherCmpGreen GatherCmpBlue GatherCmpAlpha
float _: SampleCmp SampleCmpLevel SampleCmpLevelZero SampleCmpBias SampleCmpGrad
float _: CalculateLevelOfDetail CalculateLevelOfDetailUnclamped
void out: GetDimensions
uint: IncrementCounter DecrementCounter
void E: Append
void: RestartStrip
""")
_RAW_METHODS = _table("""
uint uint out: Load
uint2 uint out: Load2
uint3 uint out: Load3
uint4 uint out: Load4
void uint _: Store
void uint uint2: Store2
void uint uint3: Store3
void uint uint4: Store4
void out: GetDimensions
void uint uint out: InterlockedAdd InterlockedAnd InterlockedOr InterlockedXor InterlockedExchange
void uint I out: InterlockedMin InterlockedMax InterlockedMin64 InterlockedMax64
void uint uint uint out: InterlockedCompareExchange InterlockedCompareStore
void uint uint64_t out: InterlockedAdd64 InterlockedAnd64 InterlockedOr64 InterlockedXor64
void uint uint64_t out: InterlockedExchange64
void uint uint64_t uint64_t out: InterlockedCompareExchange64 InterlockedCompareStore64
void uint float out: InterlockedExchangeFloat
""")
# Without the `Candidate` or `Committed` that most of them start with.
_RAY_QUERY_METHODS = _table("""
void _ uint uint _: TraceRayInline
void float: Abort CommitNonOpaqueTriangleHit CommitProceduralPrimitiveHit
bool: Proceed ProceduralPrimitiveNonOpaque TriangleFrontFace
uint: Status Type RayFlags InstanceIndex InstanceID GeometryIndex PrimitiveIndex
uint: InstanceContributionToHitGroupIndex
float: RayT RayTMin TriangleRayT
float2: TriangleBarycentrics
float3: WorldRayOrigin WorldRayDirection ObjectRayOrigin ObjectRayDirection
float3x4: ObjectToWorld3x4 WorldToObject3x4
float4x3: ObjectToWorld4x3 WorldToObject4x3
""")

STRUCTS = {
    "RayDesc": {"Origin": "float3", "TMin": "float", "Direction": "float3", "TMax": "float"},
    "BuiltInTriangleIntersectionAttributes": {"barycentrics": "float2"},
}
"""The built-in structs, with the type of each member."""
OTHER_TYPES = {
    "vector",
    "matrix",
    "void",
    "RayQuery",
    "InputPatch",
    "OutputPatch",
    "vk.BufferPointer",
    *STRUCTS,
}
"""The built-in types that a function may name, other than numbers and resources."""
UINT_CONSTANTS = re.compile(r"(RAY_FLAG|RAYQUERY_FLAG|COMMITTED|CANDIDATE|HIT_KIND)_[A-Z_0-9]+")
_WRITABLE = re.compile(r"(RW|RasterizerOrdered|Append|Consume)[A-Z].*|.*Stream|RayQuery")
_CHANGING = re.compile(
    r"Store.?|Interlocked.*|Append|Consume|RestartStrip|Proceed|TraceRayInline|Abort|Commit[NP].*"
)


def method(owner: Type, name: str) -> Signature | None:
    """Returns the signature of a method of a built-in type, or None if it has no such method."""
    if owner.name == "RayQuery":
        return _RAY_QUERY_METHODS.get(name.removeprefix("Candidate").removeprefix("Committed"))
    return (_RAW_METHODS if is_raw_buffer(owner) else _METHODS).get(name)


def is_raw_buffer(kind: Type) -> bool:
    """Returns whether a type is a ByteAddressBuffer, writable or not."""
    return kind.record is None and kind.name.endswith("ByteAddressBuffer")


def is_writable(kind: Type) -> bool:
    """Returns whether a type is a built-in object that a shader can change, such as an `RWTexture2D`."""
    return kind.record is None and bool(_WRITABLE.fullmatch(kind.name))


def changes_its_object(method_name: str) -> bool:
    """Returns whether the built-in method with this name writes to the object that it is called on."""
    return bool(_CHANGING.fullmatch(method_name))
