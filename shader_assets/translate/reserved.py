"""Names that mean something in another language. SPIRV-Cross knows only some of them."""

import re

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module, encode_string
from shader_assets.translate.shader import PreparedShader


class Reserved(Struct, frozen=True):
    """Patterns for whole names."""

    keywords: str
    """Nothing may have these names."""
    hidden: str
    """What the translation refers to. Only a member may have these names."""


def _any(words: str) -> str:
    return "|".join(words.split())


_CPP = """
    auto catch char const_cast delete dynamic_cast explicit friend mutable new operator private protected
    reinterpret_cast signed static_cast throw try typename virtual typeid register NULL
"""
HLSL = Reserved(
    _any(rf"""{_CPP}
        (?:bool|u?int|half|float|double|dword)[1-4](?:x[1-4])? dword string vector matrix
        (?:min1[026](?:float|u?int)|(?:u?int|float)(?:16|32|64)_t)(?:[1-4](?:x[1-4])?)?
        (?:RW|Append|Consume)?(?:ByteAddress|Structured)?Buffer (?:RW)?Texture(?:[123]D|Cube)(?:MS)?(?:Array)?
        Sampler(?:Comparison)?State ConstantBuffer (?:Input|Output)Patch (?:Point|Line|Triangle)Stream
        cbuffer tbuffer packoffset column_major row_major groupshared globallycoherent nointerpolation linear
        snorm unorm point line lineadj triangle triangleadj export technique(?:1[01])? pass compile
        compile_fragment asm_fragment pixelfragment vertexfragment stateblock(?:_state)? fxgroup sampler_state
    """),
    _any(r"""
        lerp frac mul rsqrt saturate atan2 fmod mad rcp clip dd[xy](?:_fine|_coarse)? fwidth
        as(?:float|u?int|double) f16tof32 f32tof16 countbits reversebits firstbit(?:high|low) Interlocked\w+
        Wave[A-Z]\w+ EvaluateAttribute\w+ \w+MemoryBarrier\w*
        stage_input stage_output (?:vert|frag|comp|mesh|task)_main
    """),
)
MSL = Reserved(
    _any(rf"""{_CPP}
        alignas alignof and and_eq bitand bitor compl constexpr decltype noexcept not_eq nullptr or or_eq
        static_assert thread_local wchar_t xor xor_eq export constant device thread threadgroup
        threadgroup_imageblock ray_data object_data kernel vertex fragment
    """),
    _any(r"""
        (?:packed_)?(?:bool|u?char|u?short|u?int|u?long|half|float)[2-4](?:x[2-4])? uchar ushort ulong size_t
        (?:texture|depth)(?:[123]d|cube)(?:_ms)?(?:_array)? array metal fast access as_type select rsqrt atan2
        powr rint fmod fmin fmax dfd[xy] popcount discard_fragment threadgroup_barrier mem_flags
    """),
)
_WGSL = _any("""
    alias break case const const_assert continue continuing default diagnostic discard else enable false fn
    for if let loop override requires return struct switch true var while NULL Self abstract active alignas
    alignof as asm asm_fragment async attribute auto await become cast catch class co_await co_return
    co_yield coherent column_major common compile compile_fragment concept const_cast consteval constexpr
    constinit crate debugger decltype delete demote demote_to_helper do dynamic_cast enum explicit export
    extends extern external fallthrough filter final finally friend from fxgroup get goto groupshared highp
    impl implements import inline instanceof interface layout lowp macro macro_rules match mediump meta mod
    module move mut mutable namespace new nil noexcept noinline nointerpolation non_coherent noncoherent
    noperspective null nullptr of operator package packoffset partition pass patch pixelfragment precise
    precision premerge priv protected pub public readonly ref regardless register reinterpret_cast require
    resource restrict self set shared sizeof smooth snorm static static_assert static_cast std subroutine
    super target template this thread_local throw trait try type typedef typeid typename typeof union unless
    unorm unsafe unsized use using varying virtual volatile wgsl where with writeonly yield
""")


def avoid(shader: PreparedShader, reserved: Reserved) -> PreparedShader:
    """Appends a 0 to each such name, as SPIRV-Cross does in MSL."""
    module = Module.parse(shader.spirv)
    for instruction in module.names:
        start = 1 if instruction.op == Op.Name else 2
        name = instruction.string(start).partition("(")[0]  # glslang adds a function's parameter types.
        if re.fullmatch(reserved.keywords, name) or (start == 1 and re.fullmatch(reserved.hidden, name)):
            instruction.words[start:] = encode_string(f"{name}_0" if name[-1].isdigit() else f"{name}0")
    return structs.replace(shader, spirv=module.to_bytes())


def _refusal(name: str) -> ShaderError:
    return ShaderError(f"the name of its entry point, {name}, has another meaning there; rename it")


def check_msl_entry(text: str, name: str) -> None:
    """Some versions of SPIRV-Cross rename some such entry points."""
    is_reserved = re.fullmatch(f"{MSL.keywords}|{MSL.hidden}", name)
    if is_reserved and re.search(rf"\b(vertex|fragment|kernel) \w+ {name}\(", text):
        raise _refusal(name)


def name_wgsl_entry(text: str, name: str) -> str:
    """A name that is no identifier stays `main`."""
    if name == "main" or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        return text
    # A function may hide a type or a built-in function, but only if nothing needs that.
    needed = re.sub(r"@\w+(\([^()]*\))?|\.\w+", "", text)
    if re.fullmatch(_WGSL, name) or re.search(rf"\b{name}\b", needed):
        raise _refusal(name)
    if "\nfn main(" not in text:
        raise ShaderError("Slang declared the entry point in a way that shader-assets does not know")
    return text.replace("\nfn main(", f"\nfn {name}(")
