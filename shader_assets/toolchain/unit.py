"""What a compiler is asked to do, and what it gives back."""

from msgspec import Struct

from shader_assets.errors import Diagnostic


class Unit(Struct, frozen=True):
    """One source file, to be compiled to one module."""

    path: str
    stage: str | None
    target: str
    include: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    entry: str | None = None
    library: bool = False
    debug: bool = False
    scalar_layout: bool = False
    declared: bool = True
    """Whether to ask Slang for a second module, which keeps unused declarations."""


class Compiled(Struct, frozen=True):
    spirv: bytes
    warnings: tuple[Diagnostic, ...] = ()
    declared: bytes | None = None
    """If the compiler drops unused declarations from `spirv`: a module that keeps them."""
