"""The source languages and their compilers, a row each. Reading the rows loads no compiler."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol, cast

from msgspec import Struct

from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic
from shader_assets.source.text import Read


class CompilerFile(Protocol):
    """The functions in a compiler's file. Only `compile_unit` is always there. All raise ShaderError."""

    def compile_unit(self, unit: Unit, text: bytes, read: Read) -> Compiled:
        """`text` is the file at `unit.path`. Any other file must come through `read`."""

    def preprocess(self, unit: Unit, text: bytes, read: Read) -> tuple[bytes | None, list[Diagnostic]]:
        """Gives the text for `compile_code`, or None if only the source will do, and any warnings."""

    def compile_code(self, unit: Unit, code: bytes) -> Compiled: ...

    def whole_code(self, unit: Unit, read: Read) -> bytes:
        """Preprocessed, with all that it takes in. A language that `names_entries` needs it."""

    def code_digest(self, unit: Unit, read: Read, *, exact: bool) -> str | None:
        """Equal for variants that compile alike, or None. Unless `exact`, others may share it too."""


class Compiler(Struct, frozen=True):
    module: str
    """The module in this package that has its `compile_unit`, such as `glslang.compiler`."""
    tool: str | None = None
    """Under this key, `[tools]` can name a program to run."""
    built_in: bool = True
    """Whether it works without that program."""
    preprocesses: bool = False
    """Whether it has `preprocess` and `compile_code`, so that equal variants are compiled once."""
    compares: bool = False
    """Whether it has `code_digest`, which does the same for a compiler that needs the source itself."""
    drops_unused: bool = False
    """Whether it leaves unused declarations out, and so gives a second module that has them."""
    missing_entry: str | None = None
    """How its error about a missing entry point starts, if `#if` may leave one out."""
    ignores: tuple[str, ...] = ()
    """Options that make no difference to it, so that changing them recompiles nothing."""
    arguments: tuple[str, ...] = ()
    """The lists of `compiler_args` that it looks at."""
    advice: str | None = None
    """Goes with its first error about a shader, also if it crashes or gives an invalid module."""

    def load(self) -> CompilerFile:
        return cast(CompilerFile, import_module(f"{__package__}.{self.module}"))


class Language(Struct, frozen=True):
    title: str
    compilers: tuple[Compiler, ...]
    """The first that is built in, or whose tool is named, is used."""
    names_entries: bool = False
    """Whether a file has any number of named entry points and may `import`, as in Slang."""
    prebuilt: bool = False
    """Whether a file is one finished module, with no stage to find and no includes."""

    def compiler(self, programs: Mapping[str, object]) -> Compiler:
        return next((c for c in self.compilers if c.built_in or c.tool in programs), self.compilers[-1])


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
    arguments=("slang", "dxc"),
    advice="if DXC takes this shader, name a DXC with `[tools] dxc` in shaders.toml",
)

DXC_MISSING_ENTRY = "missing entry point definition"

DXC = Compiler(
    "dxc.compiler",
    "dxc",
    built_in=False,
    compares=True,
    drops_unused=True,
    missing_entry=DXC_MISSING_ENTRY,
    ignores=("auto_bind",),
    arguments=("dxc",),
)

DXIL = Compiler(
    "dxc.dxil",
    "dxc",
    built_in=False,
    compares=True,
    missing_entry=DXC_MISSING_ENTRY,
    ignores=("scalar_layout", "auto_bind", "entry_name"),
    arguments=("dxc", "dxil"),
)

BINARY = Compiler("prebuilt.binary")

LANGUAGES = {
    "glsl": Language("GLSL", (GLSLANG,)),
    "hlsl": Language("HLSL", (DXC, HLSL_BY_SLANG), names_entries=True),
    "slang": Language("Slang", (SLANG,), names_entries=True),
    "spvasm": Language("SPIR-V assembly", (Compiler("prebuilt.assembler"),), prebuilt=True),
    "spv": Language("SPIR-V", (BINARY,), prebuilt=True),
}
"""By their files' extension."""
