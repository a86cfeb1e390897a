"""Names that mean something in another language. SPIRV-Cross knows only some of them."""

import re

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ARRAYS
from shader_assets.spirv.module import Module, encode_string


class Reserved(Struct, frozen=True):
    """Patterns for whole names."""

    keywords: str
    """Nothing may have these names."""
    hidden: str
    """What the translation may refer to. A member keeps such a name, and so does a resource, for its host."""
    escape: str = "_{}"
    """How SPIRV-Cross changes the names that it does know."""


def _any(words: str) -> str:
    return "|".join(words.split())


_RESOURCES = (
    StorageClass.UniformConstant,
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.PushConstant,
)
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
    "{}0",
)
SLANG = Reserved(_any("let var func typealias This"), _any("none is as defer each expand no_diff spirv_asm"))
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
    module = Module.parse(shader.spirv)
    resources = {i.words[1] for i in module.globals if i.op == Op.Variable and i.words[2] in _RESOURCES}
    # In HLSL a constant buffer's members start with its variable's name, which makes any name safe.
    prefixed = _lone_blocks(module) if reserved is HLSL else set()
    for instruction in module.names:
        target, start = instruction.words[0], 1 if instruction.op == Op.Name else 2
        name = instruction.string(start).partition("(")[0]  # glslang adds a function's parameter types.
        if start == 2:
            is_taken = target not in prefixed and re.fullmatch(reserved.keywords, name)
        else:
            is_taken = re.fullmatch(
                reserved.keywords + ("" if target in resources else f"|{reserved.hidden}"), name
            )
        if is_taken:
            instruction.words[start:] = encode_string(reserved.escape.format(name))
    return structs.replace(shader, spirv=module.to_bytes())


def _lone_blocks(module: Module) -> set[int]:
    """The types of the uniform and push blocks that are in no array."""
    blocks = {i.words[0] for i in find_decorations(module, Decoration.Block)}
    storage = (StorageClass.Uniform, StorageClass.PushConstant)
    pointees = {i.words[2] for i in module.globals if i.op == Op.TypePointer and i.words[1] in storage}
    return (blocks & pointees) - {i.words[1] for i in module.globals if i.op in ARRAYS}


def check_resources(text: str, reserved: Reserved) -> None:
    for name in re.findall(r"(\w+)(?:\[\w*\])? (?:: register\(|\[\[(?:buffer|texture|sampler)\()", text):
        if re.fullmatch(reserved.hidden, name) and re.search(rf"(?<![.\w]){name}\(", text):
            raise ShaderError(f"the resource {name} hides a function that the translation calls; rename it")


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
        raise patterns.unknown("the entry point", "Slang declared")
    return text.replace("\nfn main(", f"\nfn {name}(")
