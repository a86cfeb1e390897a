"""What a compiler is asked to do, and what it gives back."""

from msgspec import Struct

from shader_assets.errors import Diagnostic
from shader_assets.toolchain.install import Program


class CompileOptions(Struct, frozen=True):
    """The settings that compilers heed. Each field is a build setting of that name in shaders.toml."""

    include: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    library: bool = False
    debug: bool = False
    scalar_layout: bool = False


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
