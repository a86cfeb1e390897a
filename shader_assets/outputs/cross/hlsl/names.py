"""The names that are reserved in HLSL."""

from shader_assets.outputs.cross.reserved import CPP_KEYWORDS, Reserved, any_of

HLSL = Reserved(
    any_of(rf"""{CPP_KEYWORDS}
        (?:bool|u?int|half|float|double|dword)[1-4](?:x[1-4])? dword string vector matrix
        (?:min1[026](?:float|u?int)|(?:u?int|float)(?:16|32|64)_t)(?:[1-4](?:x[1-4])?)?
        (?:RW|Append|Consume)?(?:ByteAddress|Structured)?Buffer (?:RW)?Texture(?:[123]D|Cube)(?:MS)?(?:Array)?
        Sampler(?:Comparison)?State ConstantBuffer (?:Input|Output)Patch (?:Point|Line|Triangle)Stream
        cbuffer tbuffer packoffset column_major row_major groupshared globallycoherent nointerpolation linear
        snorm unorm point line lineadj triangle triangleadj export technique(?:1[01])? pass compile
        compile_fragment asm_fragment pixelfragment vertexfragment stateblock(?:_state)? fxgroup sampler_state
    """),
    any_of(r"""
        lerp frac mul rsqrt saturate atan2 fmod mad rcp clip dd[xy](?:_fine|_coarse)? fwidth
        as(?:float|u?int|double) f16tof32 f32tof16 countbits reversebits firstbit(?:high|low) Interlocked\w+
        Wave[A-Z]\w+ EvaluateAttribute\w+ \w+MemoryBarrier\w*
        stage_input stage_output (?:vert|frag|comp|mesh|task)_main
    """),
    prefixes_members=True,
)
