"""HLSL for the tests of DXIL's reflection: each stage, each kind of resource, and random structs."""

import random

BLOCKS = """
namespace lights { struct Spot { float3 place; bool on; }; }
struct Base { float weight; };
struct Empty {};
struct Derived : Base { float2 uv; uint kind : 3; uint : 2; uint layer : 5; lights::Spot spots[2]; };
template<typename T, int N> struct Row { T cells[N]; };
cbuffer Scene : register(b0, space2) {
    float time; float3x2 turn; row_major float2x3 skew; float grid[2][3]; float after; Derived derived;
    float1x3 wide; float3x1 tall; float1 one; double3 far; Row<float2, 2> row; bool2 flags;
    row_major int2x3 counts; float4x4 bones[2]; Empty none; uint64_t id; float4 last;
};
cbuffer Placed : register(b9) { float2 early : packoffset(c0.z); float late : packoffset(c2.y); };
ConstantBuffer<Derived> draws[3] : register(b1);
float exposure; float4 spare;
tbuffer Table { float4 entry; };
TextureBuffer<Base> other;
StructuredBuffer<Derived> things;
StructuredBuffer<half2> halves;
StructuredBuffer<bool> switches;
RWStructuredBuffer<float3x2> turns;
RWStructuredBuffer<Row<double, 3> > rows[2];
RWStructuredBuffer<uint64_t2> ids;
ByteAddressBuffer raw;
RWByteAddressBuffer result;
[numthreads(2, 3, 4)] void main(uint3 at : SV_DispatchThreadID) {
    float sum = time + late + early.x + draws[at.x].weight + exposure + entry.x + other.weight +
        things[0].uv.x;
    sum += halves[0].x + switches[0] + turns[0][0][0] + rows[1][0].cells[1] + ids[0].x + raw.Load(0);
    result.Store(0, asuint(sum));
}
"""

RESOURCES = """
Texture1D<int> line1; Texture1DArray<uint2> lines; Texture2D<unorm float4> maps[] : register(t0, space1);
Texture2DArray<min16float> layers; Texture2DMS<float4, 4> samples; Texture2DMSArray<float> moreSamples;
Texture3D volume[2][3]; TextureCube sky; TextureCubeArray probes; Buffer<uint> texels; Texture2D unused;
RWTexture2D<float4> image; RWBuffer<int> counts; RWStructuredBuffer<uint> counted;
AppendStructuredBuffer<float4> appended; ConsumeStructuredBuffer<int> consumed;
RasterizerOrderedTexture2D<float> ordered; RasterizerOrderedByteAddressBuffer orderedBytes;
FeedbackTexture2D<SAMPLER_FEEDBACK_MIN_MIP> mips;
FeedbackTexture2DArray<SAMPLER_FEEDBACK_MIP_REGION_USED> regions;
SamplerState plain : register(s3, space1); SamplerComparisonState shadow;
RaytracingAccelerationStructure scene;
cbuffer Blur { uint taps; float spare; float weights[8]; };
struct Held { Texture2D map; float scale; }; Held held;
[earlydepthstencil]
float4 main(float4 at : SV_Position, nointerpolation uint i : INDEX,
    noperspective centroid float2 uv : TEXCOORD1,
            sample float2x3 m : TURN, out float4 second : SV_Target2, bool front : SV_IsFrontFace,
            out uint mask : SV_Coverage) : SV_Target {
    Texture2D fromHeap = ResourceDescriptorHeap[i];
    RayQuery<0> query; query.TraceRayInline(scene, 0, 1, (RayDesc)1); query.Proceed();
    mips.WriteSamplerFeedback(maps[i], plain, uv); regions.WriteSamplerFeedback(layers, plain, at.xyz);
    image[uv] += 1; counts[0] = counted.IncrementCounter() + consumed.Consume(); appended.Append(1);
    ordered[uv] = 1; orderedBytes.Store(0, query.CommittedStatus()); mask = WaveActiveSum(i);
    second = line1[0] + lines[uv].x + samples.Load(uv, 0) + moreSamples.Load(at.xyz,
        0) + volume[1][i][at.xyz];
    second += weights[7 - i] + taps + held.map[uv] * held.scale + fromHeap[uv];
    return sky.Sample(plain, m[0]) + probes.SampleCmp(shadow, at, 0) + texels[0];
}
"""

ROOT = (
    "RootFlags(ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT | DENY_MESH_SHADER_ROOT_ACCESS), "
    "RootConstants(num32BitConstants=5, b1, space=2, visibility=SHADER_VISIBILITY_VERTEX), CBV(b0), UAV(u7), "
    "DescriptorTable(SRV(t2, numDescriptors=3), CBV(b4, offset=8), UAV(u0, space=1, "
    "numDescriptors=unbounded)), "
    "DescriptorTable(Sampler(s1), visibility=SHADER_VISIBILITY_PIXEL), "
    "StaticSampler(s0, filter=FILTER_MINIMUM_MIN_MAG_MIP_POINT, addressV=TEXTURE_ADDRESS_MIRROR_ONCE, "
    "mipLODBias=-0.1, maxLOD=4, borderColor=STATIC_BORDER_COLOR_TRANSPARENT_BLACK)"
)
FLAGGED = "SRV(t0, flags=DATA_VOLATILE), DescriptorTable(UAV(u1, flags=DESCRIPTORS_VOLATILE | DATA_VOLATILE))"

STAGES = f"""
#define ROOT "{ROOT}"
#define FLAGGED "{FLAGGED}"
struct Corner {{ float4 at : SV_Position; float2 uv[2] : TEXCOORD3; float2 clip : SV_ClipDistance1; }};
struct Patch {{ float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor;
float3 centre : CENTRE; }};
struct Face {{ uint colour : COLOUR; bool culled : SV_CullPrimitive; }};
struct Side {{ int value : VALUE; }};
struct Meshlets {{ uint first[4]; float2 scale; }};
Corner vs(float3 at : POSITION, uint id : SV_VertexID, row_major int2x4 m : TURN) {{ return (Corner)at.x; }}
Patch patch() {{ return (Patch)1; }}
[domain("tri")] [partitioning("pow2")] [outputtopology("triangle_ccw")] [outputcontrolpoints(4)]
[patchconstantfunc("patch")] Corner hs(InputPatch<Corner, 5> corners) {{ return corners[0]; }}
[domain("tri")] Corner ds(Patch p, OutputPatch<Corner, 4> corners) {{ return corners[p.centre.x]; }}
[maxvertexcount(6)] [instance(2)]
void gs(lineadj Corner corners[4], inout PointStream<Corner> first, inout PointStream<Side> second) {{
    first.Append(corners[0]); second.Append((Side)1);
}}
groupshared Meshlets shared_;
[numthreads(32, 1, 1)] void as() {{ shared_ = (Meshlets)1; DispatchMesh(1, 1, 1, shared_); }}
[numthreads(8, 2, 1)] [outputtopology("line")]
void ms(in payload Meshlets m, out vertices Corner corners[6], out indices uint2 lines[3],
    out primitives Face faces[3]) {{
    SetMeshOutputCounts(6, 3); corners[0] = (Corner)m.scale.x; lines[0] = 0; faces[0] = (Face)0;
}}
[numthreads(64, 1, 1)] [WaveSize(16, 64, 32)] void cs() {{}}
"""

LIBRARY = """
struct Hit { float3 colour; float2x3 turns[2]; }; struct Shadow { bool lit; }; struct Call { int k; };
RaytracingAccelerationStructure scene : register(t0); StructuredBuffer<Hit> hits : register(t1);
RWTexture2D<float4> image : register(u0); cbuffer Light : register(b0) { float power; min16float small; };
Buffer<float> unplaced;
GlobalRootSignature global = { "SRV(t0)" }; LocalRootSignature local = { "CBV(b0)" };
TriangleHitGroup group = { "", "closest" }; ProceduralPrimitiveHitGroup box = { "a", "b", "c" };
SubobjectToExportsAssociation link = { "local", "group;box" }; RaytracingShaderConfig sizes = { 60, 8 };
RaytracingPipelineConfig depth = { 2 };
export float helper(float x) { return x * power; }
[shader("raygeneration")] void generate() {
    Hit hit = hits[0]; TraceRay(scene, 0, 1, 0, 0, 0, (RayDesc)0, hit);
    Call call = {1}; CallShader(0, call); image[uint2(0, 0)] = hit.colour.xyzz;
}
[shader("closesthit")] void closest(inout Hit hit, BuiltInTriangleIntersectionAttributes at) {
    Shadow shadow = {true}; TraceRay(scene, 0, 1, 0, 0, 0, (RayDesc)0, shadow);
    hit.colour = power + shadow.lit;
}
[shader("callable")] void called(inout Call call) { call.k = unplaced[0]; }
"""

NOT_INLINED = """
RWBuffer<float> values : register(u0); RWBuffer<float> others : register(u1);
[noinline] float far(uint i) { return values[i]; }
[shader("compute")] [numthreads(1, 1, 1)] void first(uint i : SV_GroupIndex) { others[0] = far(i); }
[shader("compute")] [numthreads(1, 1, 1)] void second() { others[0] = 1; }
"""

HULL_LIBRARY = """
cbuffer Detail : register(b0) { float level; };
struct Patch { float edges[2] : SV_TessFactor; }; Patch patch() { return (Patch)level; }
[shader("hull")] [domain("isoline")] [partitioning("integer")] [outputtopology("line")]
[outputcontrolpoints(1)] [patchconstantfunc("patch")] void hull() {}
"""

WORK_GRAPH = """
struct Job { uint3 grid : SV_DispatchGrid; };
RWBuffer<uint> done : register(u0);
[Shader("node")] [NodeLaunch("broadcasting")] [NodeMaxDispatchGrid(8, 1, 1)] [NumThreads(4, 2, 1)]
void work(DispatchNodeInputRecord<Job> job,
    [MaxRecords(1)] NodeOutput<Job> next) { done[0] = job.Get().grid.x; }
"""

ODD_ARRAYS = """
cbuffer Odd { row_major double2x2 square[2][2]; half1x3 wide[3]; uint16_t3 narrow; half last; };
struct Inner { StructuredBuffer<float> values; float scale; };
namespace other { Texture2D map; }
cbuffer Mixed { float first; Texture2D map; Inner inner; };
RWBuffer<float> result;
[numthreads(1, 1, 1)] void main() {
    result[0] = last + first + inner.values[0] + map[uint2(0, 0)].x + other::map[uint2(0, 0)].x;
}
"""

FROM_THE_SOURCE = """
#define KIND half2
struct Material { float gloss; }; struct Light { float3 at; }; struct Wind { KIND way; };
struct Bone { int up; };
struct Bound { Material Material; }; ConstantBuffer<Bound> bound; ByteAddressBuffer raw;
StructuredBuffer<Wind> winds() { return ResourceDescriptorHeap[1]; }
float4 uncalled() { ConstantBuffer<Bone> bone = ResourceDescriptorHeap[2]; return bone.up; }
[shader("vertex")] float4 main(float at : POSITION, float uv : TEXCOORD0) : SV_Position {
    return bound.Material.gloss + raw.Load<Light>(0).at.x + winds()[0].way.x + at + uv;
}
"""

OLD_SCALARS = ("float", "int", "uint", "bool", "double", "half", "min16float", "min16int", "uint64_t")
NATIVE_SCALARS = ("float", "int", "bool", "double", "half", "int16_t", "uint16_t", "int64_t")


def random_structs(seed, scalars, count=8):
    """A compute shader with random structs, each in a `cbuffer`, a ConstantBuffer and a StructuredBuffer."""
    rng, lines, reads = random.Random(seed), [], []

    def member(name, structs):
        scalar, (rows, columns) = rng.choice(scalars), rng.choices(range(1, 5), k=2)
        matrix = f"{rng.choice(['', 'row_major '])}{scalar}{rows}x{columns}"
        type_ = rng.choice(
            [scalar, f"{scalar}{rows}", matrix, f"S{rng.randrange(structs)}" if structs else scalar]
        )
        # DXC's reflection takes an array of matrices for one matrix if it has as many elements as that.
        arrays = ["[1]", "[5]"] if type_ == matrix else ["[1]", "[3]", "[2][2]"]
        return f"{type_} {name}{rng.choice(['', '', '', *arrays])};"

    for index in range(count):
        inner = min(index, 3)
        members = [member(f"m{index}_{i}", inner) for i in range(rng.randint(1, 5))]
        if rng.random() < 0.3:
            members.append(f"uint a{index} : {rng.randint(1, 20)}; uint b{index} : {rng.randint(1, 20)};")
        members.insert(rng.randrange(len(members)), f"float read{index};")
        base = f" : S{rng.randrange(inner)}" if inner and rng.random() < 0.3 else ""
        loose = " ".join(member(f"g{index}_{i}", inner) for i in range(4))
        lines += [
            f"struct S{index}{base} {{ {' '.join(members)} }};",
            f"cbuffer C{index} {{ {loose} float loose{index}; }}; ConstantBuffer<S{index}> c{index};",
        ]
        reads.append(f"loose{index} + c{index}.read{index}")
        if index < 2:  # An element may have at most 2,048 bytes.
            lines.append(f"StructuredBuffer<S{index}> s{index};")
            reads.append(f"s{index}[0].read{index}")
    body = f"RWBuffer<float> sum; [numthreads(1, 1, 1)] void main() {{ sum[0] = {' + '.join(reads)}; }}"
    return "\n".join([*lines, body])
