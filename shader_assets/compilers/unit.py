"""What a compiler is asked to do, and what it gives back."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from shader_assets.errors import Diagnostic
from shader_assets.toolchain.install import Program

if TYPE_CHECKING:
    from shader_assets.layout.facts import SourceFacts

_Shift = Annotated[int, Meta(ge=0, lt=2**31)]
USUAL_SHIFTS = "shifts = { t = 0, s = 128, b = 256, u = 384 }"
"""The line of `[hlsl]` that keeps the kinds of register apart."""


class Shifts(Struct, frozen=True):
    """What is added to the number of each kind of register, in every space."""

    t: _Shift = 0
    s: _Shift = 0
    b: _Shift = 0
    u: _Shift = 0


class HlslOptions(Struct, frozen=True):
    shifts: Shifts = Shifts()
    matrices: Literal["column-major", "row-major"] = "column-major"
    packing: Literal["vulkan", "dx", "gl", "scalar"] | None = None
    """None follows `scalar_layout`."""
    shader_model: Literal["6.0", "6.1", "6.2", "6.3", "6.4", "6.5", "6.6", "6.7", "6.8", "6.9"] = "6.6"
    version: Literal[2016, 2017, 2018, 2021] = 2021
    types_16bit: bool = False


class CompilerArguments(Struct, frozen=True):
    dxc: tuple[str, ...] = ()
    slang: tuple[str, ...] = ()
    glslang: tuple[str, ...] = ()
    dxil: tuple[str, ...] = ()
    """For DXC when it writes DXIL, after those of `dxc`."""


class CompileOptions(Struct, frozen=True):
    """The settings that compilers heed. Each field is a build setting of that name in shaders.toml."""

    include: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    library: bool = False
    debug: bool = False
    scalar_layout: bool = False
    auto_bind: bool = False
    """Whether GLSL without bindings or locations gets them assigned."""
    entry_name: Literal["source", "main"] | None = None
    """None leaves it to the compiler: DXC keeps the function's name, and the others say `main`."""
    compiler_args: CompilerArguments = CompilerArguments()
    hlsl: HlslOptions = HlslOptions()

    @property
    def hlsl_packing(self) -> str:
        return self.hlsl.packing or ("scalar" if self.scalar_layout else "vulkan")


class Unit(Struct, frozen=True):
    """One source file, to be compiled to one module."""

    path: str
    stage: str | None
    target: str
    options: CompileOptions = CompileOptions()
    entry: str | None = None
    language: str = "glsl"
    program: Program | None = None
    """To run in place of a built-in library."""
    declared: bool = True
    """Whether a compiler that drops unused declarations is to give `Compiled.declared`."""
    reflection: bool = False
    """Whether Slang is to give `Compiled.reflection`."""

    def search_and_defines(self) -> list[str]:
        """`-I` and `-D` arguments, which all the compilers spell alike."""
        options = self.options
        return [f"-I{folder}" for folder in options.include] + [
            f"-D{n}={value}" for n, value in options.defines
        ]

    def argument(self) -> str:
        """The path, spelled so that no program takes it for an option."""
        return f"./{self.path}" if self.path.startswith(("-", "@")) else self.path


class Compiled(Struct, frozen=True):
    spirv: bytes
    warnings: tuple[Diagnostic, ...] = ()
    declared: bytes | None = None
    """A second module, which keeps the unused declarations. It is only reflected."""
    reflection: bytes | None = None
    """Slang's own reflection, as JSON."""
    facts: "SourceFacts | None" = None
