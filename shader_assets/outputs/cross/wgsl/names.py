"""The names that are reserved on the way to WGSL: in Slang, which compiles the HLSL, and in WGSL itself."""

import re

from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.reserved import Reserved, any_of, entry_name_error

SLANG = Reserved(
    any_of("let var func typealias This"), any_of("none is as defer each expand no_diff spirv_asm")
)
_WGSL = any_of("""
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


def name_entry_point(text: str, name: str) -> str:
    """Returns the WGSL with its entry point renamed from `main` to `name`.

    A name that is no identifier stays `main`. Raises ShaderError if `name` is a keyword, or the text needs it
    for something else.
    """
    if name == "main" or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        return text
    # A function may hide a type or a built-in function, but only if nothing needs that.
    needed = re.sub(r"@\w+(\([^()]*\))?|\.\w+", "", text)
    if re.fullmatch(_WGSL, name) or re.search(rf"\b{name}\b", needed):
        raise entry_name_error(name)
    if "\nfn main(" not in text:
        raise patterns.unknown("the entry point", "Slang declared")
    return text.replace("\nfn main(", f"\nfn {name}(")
