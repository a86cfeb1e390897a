"""Random declarations, for comparing the HLSL compilers. Each gives a stage, a source and its settings."""

_POSITION, _INSTANCE = ("float4", "SV_Position"), ("uint", "SV_InstanceID")
_DISTANCES = [("float2", "SV_ClipDistance1"), ("float", "SV_ClipDistance0"), ("float3", "sv_culldistance")]
_LAYERS = [("uint", "SV_RenderTargetArrayIndex"), ("uint", "SV_ViewportArrayIndex")]
_PATCH = "struct P { float e[3] : SV_TessFactor; float3 x : MID; "
_PATCH += "float i : SV_InsideTessFactor; float2 y[2] : AA; };"
_MAINS = {
    "vert": "O main(I i) {{ O o; float k = {read}; {write} return o; }}",
    "frag": "O main(I i) {{ O o; float k = {read}; {write} return o; }}",
    "geom": """[maxvertexcount(3)] void main(triangle I all[3], inout TriangleStream<O> s)
        {{ I i = all[1]; O o; float k = {read}; {write} s.Append(o); }}""",
    # DXC gives `constants` an undefined patch unless `main` reads its own.
    "tesc": """{patch} P constants(InputPatch<I, 3> all)
        {{ P p = (P)0; I i = all[0]; p.x = {read}; return p; }}
        [domain("tri")] [partitioning("fractional_odd")] [outputtopology("triangle_ccw")]
        [outputcontrolpoints(3)] [patchconstantfunc("constants")]
        O main(InputPatch<I, 3> all, uint k : SV_OutputControlPointID)
        {{ I own = all[k]; O o; {write} return o; }}""",
    "tese": """{patch} [domain("tri")] O main(P p, float3 w : SV_DomainLocation, const OutputPatch<I, 3> all)
        {{ I i = all[2]; O o; float k = w.x + p.x.x + p.y[1].x + {read}; {write} return o; }}""",
    "mesh": """[outputtopology("triangle")] [numthreads(3, 1, 1)]
        void main(out indices uint3 t[1], out vertices O all[3], uint k : SV_GroupIndex)
        {{ SetMeshOutputCounts(3, 1); t[0] = 1; O o; {write} all[k] = o; }}""",
}


def _numeric(rng, *further):
    scalar = rng.choice([*["float"] * 5, "int", "uint", "half", "min16float", *further])
    shape = rng.choice(["", "vector", "matrix"])
    if shape == "matrix" and scalar in ("float", "half"):
        order = rng.choice(["", "", "row_major ", "column_major "])
        return f"{order}{scalar}{rng.randint(2, 4)}x{rng.randint(2, 4)}"
    return f"{scalar}{rng.randint(2, 4)}" if shape else scalar


def buffers(rng):
    lines, types, names = [], [], iter(range(1000))

    def members():
        kinds = [
            rng.choice(types) if types and rng.random() < 0.3 else _numeric(rng, "bool", "double")
            for _ in range(rng.randint(1, 5))
        ]
        return " ".join(f"{kind} m{next(names)}{rng.choice(['', '', '[2]', '[3]'])};" for kind in kinds)

    def add(line):
        if rng.random() < 0.15:
            lines.append(f"#pragma pack_matrix({rng.choice(['row', 'column'])}_major)")
        lines.append(line)

    for index in range(rng.randint(0, 4)):
        add(rng.choice([f"typedef {_numeric(rng)} T{index};", *[f"struct T{index} {{ {members()} }};"] * 2]))
        types.append(f"T{index}")
    add(f"struct Z {{ float z; {members()} }};")
    add("[[vk::push_constant]] Z push;")
    reads = ["push.z"]
    for n in range(rng.randint(1, 6)):
        form, register, read = rng.choice(
            [
                (f"cbuffer C{n} @ {{ float z{n}; {members()} }}", "b", f"z{n}"),
                (f"tbuffer C{n} @ {{ float z{n}; {members()} }}", "t", f"z{n}"),
                (f"ConstantBuffer<Z> r{n} @", "b", f"r{n}.z"),
                (f"StructuredBuffer<Z> r{n} @", "t", f"r{n}[0].z"),
                (f"AppendStructuredBuffer<{_numeric(rng)}> r{n} @", "u", "0"),
                (f"Buffer<{rng.choice(['float', 'uint2', 'float3'])}> r{n} @", "t", "0"),
            ]
        )
        slot = rng.choice(
            ["", f": register({register}{n})", f": register({register}{n}, space1)", ": register(space2)"]
        )
        add(rng.choice(["", "", f"[[vk::binding({n}, 3)]] "]) + form.replace("@", slot) + ";")
        reads.append(read)
    add(f"float loose; {members()}")
    add("[[vk::binding(0, 5)]] RWStructuredBuffer<Z> o;")
    add(f"[numthreads(1, 1, 1)] void main() {{ o[0].z = loose + {' + '.join(reads)}; }}")
    options = [
        f'packing = "{rng.choice(["vulkan", "vulkan", "dx", "gl", "scalar"])}"',
        f'matrices = "{rng.choice(["row", "column"])}-major"',
        rng.choice(["shifts = {}", "shifts = { t = 10, b = 20, u = 30 }"]),
    ]
    return "comp", "\n".join(lines), f"hlsl = {{ {', '.join(options)} }}"


def stages(rng):
    stage = rng.choice(list(_MAINS))
    semantics = rng.sample(
        [name + index for name in ("A", "b", "TEXCOORD") for index in ("", "1", "12", "3")], 8
    )

    def struct(name, system_values, is_targets=False):
        members = [
            (kind, "", semantic)
            for kind, semantic in system_values
            if semantic == "SV_Position" or rng.random() < 0.4
        ]
        for index in range(rng.randint(1, 4)):
            kind = rng.choice(["float4", "uint2", "half"]) if is_targets else _numeric(rng)
            if "int" not in kind and not is_targets:
                kind = rng.choice(["", "", "nointerpolation ", "centroid noperspective ", "sample "]) + kind
            lengths = "" if is_targets or "int" in kind else rng.choice(["", "", "[2]"])
            members.append((kind, lengths, f"SV_Target{7 - 2 * index}" if is_targets else semantics.pop()))
        rng.shuffle(members)
        text = " ".join(
            f"{kind} m{n}{lengths} : {semantic};" for n, (kind, lengths, semantic) in enumerate(members)
        )
        parts = [
            (f"m{n}{at}", kind)
            for n, (kind, lengths, _) in enumerate(members)
            for at in (["[0]", "[1]"] if lengths else [""])
        ]
        return f"struct {name} {{ {text} }};", parts

    between = [_POSITION, *_DISTANCES, *_LAYERS, _INSTANCE]
    given = {
        "vert": [_POSITION, _INSTANCE, ("uint", "SV_VertexID")],
        "frag": [*between, ("bool", "SV_IsFrontFace")],
    }
    made = {"frag": [("float", "SV_Depth"), ("uint", "SV_Coverage")], "mesh": [_POSITION, *_DISTANCES]}
    inputs, read = struct("I", given.get(stage, between))
    outputs, written = struct("O", made.get(stage, between), is_targets=stage == "frag")
    main = _MAINS[stage].format(
        patch=_PATCH,
        read=" + ".join(
            f"(float)i.{name}{'[1][0]' if 'x' in kind.split()[-1] else '.x'}" for name, kind in read
        ),
        write=" ".join(f"o.{name} = (float)k;" for name, _ in written),
    )
    return stage, f"{inputs}\n{outputs}\n{main}", ""
