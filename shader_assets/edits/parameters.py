"""The parameters of each built-in pass. docs/edits.md describes them.

They stand apart from the passes so that a project's settings can be checked without loading any pass.
`operands` loads the SPIR-V grammar, so only the passes that name an enumerant import it.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from shader_assets.spirv.target import STAGES, stage_named

Word = Annotated[int, Meta(ge=0, lt=2**32)]
Name = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
Operand = bool | int | float | str


class Parameters(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    optional: bool = False
    """Whether a name that the module lacks is passed over."""


class KeepCapabilities(Parameters, frozen=True):
    capabilities: tuple[str, ...] = ("Shader", "Linkage")
    extensions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        from shader_assets.edits import operands

        for name in self.capabilities:
            operands.enumerant("Capability", name)


class UnwrapExports(Parameters, frozen=True):
    wrappers: Annotated[dict[Name, Name], Meta(min_length=1)]


class ByValue(Parameters, frozen=True):
    functions: tuple[Name, ...] = ()


class SpecializeLength(Parameters, frozen=True):
    arrays: Annotated[tuple[Name, ...], Meta(min_length=1)]
    id: Word
    name: Name | None = None
    default: Annotated[int, Meta(ge=1, lt=2**31)] | None = None


class SetConstants(Parameters, frozen=True):
    values: dict[Name, bool | int | float] = {}
    freeze: bool | tuple[Name | Word, ...] = False

    def __post_init__(self) -> None:
        if not self.values and not self.freeze:
            raise ValueError("give `values`, `freeze` or both")


class RemapBindings(Parameters, frozen=True):
    bindings: dict[Name, tuple[Word, Word]] = {}
    sets: dict[str, Word] = {}
    shift: dict[str, int] = {}

    def __post_init__(self) -> None:
        if not (self.bindings or self.sets or self.shift):
            raise ValueError("give `bindings`, `sets` or `shift`")
        for key in (*self.sets, *self.shift):
            if not key.isdecimal():
                raise ValueError(f"the keys of `sets` and `shift` are set numbers, and `{key}` is not one")


class Decorate(Parameters, frozen=True):
    target: Name
    set: dict[str, Operand | tuple[Operand, ...]] = {}
    remove: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        from shader_assets.edits import operands

        if not self.set and not self.remove:
            raise ValueError("give `set`, `remove` or both")
        for name in self.remove:
            operands.enumerant("Decoration", name)
        for name, value in self.set.items():
            if value is not False:
                operands.encode(operands.enumerant("Decoration", name), value, find_id=lambda _: 0)


class RenameEntry(Parameters, frozen=True):
    to: Name
    old: Name | None = field(default=None, name="from")
    stage: str | None = None

    def __post_init__(self) -> None:
        if self.stage is not None and not stage_named(self.stage):
            raise ValueError(f"`{self.stage}` is not a stage; the stages are {', '.join(STAGES)}")


class SpirvOpt(Parameters, frozen=True):
    flags: tuple[Name, ...] = ("-O",)

    def __post_init__(self) -> None:
        for flag in self.flags:
            if not flag.startswith("-"):
                raise ValueError(f"`{flag}` is not a flag; write it as spirv-opt takes it, with its dashes")


PASSES: dict[str, type[Parameters]] = {
    "keep-capabilities": KeepCapabilities,
    "unwrap-exports": UnwrapExports,
    "by-value": ByValue,
    "specialize-length": SpecializeLength,
    "set-constants": SetConstants,
    "remap-bindings": RemapBindings,
    "decorate": Decorate,
    "rename-entry": RenameEntry,
    "robust-access": Parameters,
    "strip": Parameters,
    "spirv-opt": SpirvOpt,
}
"""Each is the function `run` in the file of the same name under `passes/`."""
