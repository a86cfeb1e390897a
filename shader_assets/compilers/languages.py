"""The table of source languages and their compilers. Reading it loads no compiler."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol, cast

from msgspec import Struct, structs

from shader_assets.compilers.unit import Compiled, CompileOptions, Unit
from shader_assets.errors import Diagnostic
from shader_assets.source.text import Read
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain.install import Program


class CompilerFile(Protocol):
    """The functions in a compiler's Python module. Only `compile_unit` is always there.

    All raise ShaderError for a fault in the shader. Any file but the source must be read through `read`.
    """

    def compile_unit(self, unit: Unit, text: bytes, read: Read) -> Compiled:
        """Compiles `text`, the source file at `unit.path`, and returns the module."""

    def preprocess(self, unit: Unit, text: bytes, read: Read) -> tuple[bytes | None, list[Diagnostic]]:
        """Returns the preprocessed source, for `compile_code`, and any warnings.

        The text is None if only the source itself would compile correctly.
        """

    def compile_code(self, unit: Unit, code: bytes) -> Compiled:
        """Returns the module for `code`, the text that `preprocess` gave."""

    def whole_code(self, unit: Unit, read: Read) -> bytes:
        """Returns the preprocessed source with all that it includes or imports, for finding entry points.

        The compilers of a language that `names_entries` must have it.
        """

    def code_digest(self, unit: Unit, read: Read) -> str | None:
        """Returns a hash of a unit's preprocessed code, to find the variants that compile to the same module.

        The result is None if the code alone cannot tell.
        """


class Compiler(Struct, frozen=True):
    """A description of one compiler: where its code is, and what it can do."""

    module: str
    """The module in this package that has its `compile_unit`, such as `glslang.compiler`."""
    tool: str | None = None
    """The key under which `[tools]` can name a program to run for it."""
    built_in: bool = True
    """Whether it works without that program."""
    preprocesses: bool = False
    """Whether it has `preprocess` and `compile_code`, so that equal variants are compiled once."""
    has_code_digest: bool = False
    """Whether it has `code_digest`, which does the same for a compiler that needs the source itself."""
    drops_unused: bool = False
    """Whether it leaves unused declarations out, and so gives a second module that has them."""
    missing_entry: str | None = None
    """How its error about a missing entry point starts, which is no fault if `#if` leaves that one out."""
    ignores: tuple[str, ...] = ()
    """Fields of `CompileOptions` that make no difference to it, so that changing them recompiles nothing."""
    arguments: tuple[str, ...] = ()
    """The lists of `compiler_args` that it looks at."""
    is_repaired: bool = True
    """Whether its output gets the repairs that all compilers need. DXIL and prebuilt modules do not."""
    advice: str | None = None
    """Text to add to its first error about a shader, also if it crashes or gives an invalid module."""

    def load(self) -> CompilerFile:
        """Imports and returns the Python module that has the compiler's functions."""
        return cast(CompilerFile, import_module(f"{__package__}.{self.module}"))

    def repaired(self, compiled: Compiled) -> Compiled:
        """Returns this compiler's output with the repairs that all compilers need."""
        if not self.is_repaired:
            return compiled
        from shader_assets.compilers import repairs

        return structs.replace(compiled, spirv=repairs.repaired(compiled.spirv))


class Language(Struct, frozen=True):
    """A source language, such as GLSL, and the compilers for it."""

    title: str
    compilers: tuple[Compiler, ...]
    """In order of preference."""
    names_entries: bool = False
    """Whether a file has any number of named entry points and may `import`, as in Slang."""
    prebuilt: bool = False
    """Whether a file is one finished module, with no stage to find and no includes."""
    to_dxil: Compiler | None = None
    """Its compiler for Direct3D 12, if it has one."""

    def compiler(self, options: CompileOptions, programs: Mapping[str, object]) -> Compiler:
        """Returns the compiler for SPIR-V: the first that is built in, or whose tool is a key of `programs`.

        `programs` has what `[tools]` names, and any DXC that was found. `hlsl.compiler` in `options` can rule
        out DXC. If no compiler qualifies, it is the last.
        """
        allowed = (c for c in self.compilers if c.tool != "dxc" or options.hlsl.compiler != "slang")
        usable = (compiler for compiler in allowed if compiler.built_in or compiler.tool in programs)
        return next(usable, self.compilers[-1])


GLSLANG = Compiler(
    "glslang.compiler",
    "glslang",
    preprocesses=True,
    ignores=("scalar_layout", "entry_name", "hlsl"),
    arguments=("glslang",),
)

SLANG = Compiler(
    "slang.compiler",
    "slangc",
    drops_unused=True,
    missing_entry="E38000",
    ignores=("auto_bind", "hlsl"),
    arguments=("slang",),
)
HLSL_BY_SLANG = Compiler(
    "hlsl_by_slang.compiler",
    "slangc",
    drops_unused=True,
    missing_entry="E38000",
    ignores=("auto_bind",),
    arguments=("slang", "dxc", "spirv"),
    advice='if DXC takes this shader, set `hlsl.compiler = "dxc"`, with a DXC on PATH or in `[tools] dxc`',
)

DXC_MISSING_ENTRY = "missing entry point definition"

DXC = Compiler(
    "dxc.compiler",
    "dxc",
    built_in=False,
    has_code_digest=True,
    drops_unused=True,
    missing_entry=DXC_MISSING_ENTRY,
    ignores=("auto_bind",),
    arguments=("dxc", "spirv"),
)

DXIL = Compiler(
    "dxc.dxil",
    "dxc",
    built_in=False,
    has_code_digest=True,
    missing_entry=DXC_MISSING_ENTRY,
    ignores=("scalar_layout", "auto_bind", "entry_name"),
    arguments=("dxc", "dxil"),
    is_repaired=False,
)

SLANG_TO_DXIL = Compiler(
    "slang_to_dxil.compiler",
    "slangc",
    missing_entry=SLANG.missing_entry,
    ignores=DXIL.ignores,
    arguments=("slang", "dxil"),
    is_repaired=False,
)

BINARY = Compiler("prebuilt.binary", is_repaired=False)

LANGUAGES = {
    "glsl": Language("GLSL", (GLSLANG,)),
    "hlsl": Language("HLSL", (DXC, HLSL_BY_SLANG), names_entries=True, to_dxil=DXIL),
    "slang": Language("Slang", (SLANG,), names_entries=True, to_dxil=SLANG_TO_DXIL),
    "spvasm": Language(
        "SPIR-V assembly", (Compiler("prebuilt.assembler", is_repaired=False),), prebuilt=True
    ),
    "spv": Language("SPIR-V", (BINARY,), prebuilt=True),
}
"""The languages by their files' extension, which is also how the `language` setting names them."""


DXC_WITHOUT_SPIRV = "dxc-without-spirv"
"""Among a project's programs, the key of a DXC that was found and can only write DXIL."""


def programs_for(target: str, programs: Mapping[str, Program]) -> Mapping[str, Program]:
    """Returns a project's programs as a target sees them: for DXIL, a DXC without SPIR-V will do."""
    if DXC_WITHOUT_SPIRV in programs and TARGETS[target].is_dxil:
        return {**programs, "dxc": programs[DXC_WITHOUT_SPIRV]}
    return programs
