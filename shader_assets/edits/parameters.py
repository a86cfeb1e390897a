"""The parameters of each built-in pass.

The docstrings of the classes and fields are the help that editors show. They stand apart from the passes so
that a project's settings can be checked without loading any pass. `operands` loads the SPIR-V grammar, so
only the passes that name an enumerant import it.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from shader_assets.base.suggestions import hint
from shader_assets.edits.parameter_types import DecorationValue, Name, Word
from shader_assets.spirv.target import STAGES, stage_named


class Parameters(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What every built-in pass takes."""

    optional: bool = False
    """Whether to skip a name that the module lacks, instead of failing. It suits an edit that a whole set
    shares."""


class KeepCapabilities(Parameters, frozen=True):
    """Removes every SPIR-V capability and extension that is not listed, and fails if the module needs one."""

    capabilities: tuple[str, ...] = ("Shader", "Linkage")
    """The SPIR-V capabilities to keep."""
    extensions: tuple[str, ...] = ()
    """The SPIR-V extensions to keep, such as SPV_KHR_ray_query. By default none is kept."""

    def __post_init__(self) -> None:
        """Raises ValueError for a capability that SPIR-V does not have."""
        from shader_assets.edits import operands

        for name in self.capabilities:
            operands.enumerant("Capability", name)


class UnwrapExports(Parameters, frozen=True):
    """Deletes exported wrapper functions from a library, and exports the functions that they call instead."""

    wrappers: Annotated[dict[Name, Name], Meta(min_length=1)]
    """The new name for the function that each wrapper calls, by the wrapper's name."""


class ByValue(Parameters, frozen=True):
    """Makes functions take their parameters by value, and not by pointer, wherever that changes no result."""

    functions: tuple[Name, ...] = ()
    """Exported functions, or single parameters such as "shade.x", whose parameters no caller outside the
    module reads back. "*" is all."""


class SpecializeLength(Parameters, frozen=True):
    """Turns the length of some arrays into a specialization constant."""

    arrays: Annotated[tuple[Name, ...], Meta(min_length=1)]
    """The parameters, variables or members that share the length."""
    id: Word
    """The new constant's SpecId, which GLSL calls constant_id."""
    name: Name | None = None
    """The new constant's debug name."""
    default: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    """The new constant's default value. If it is not given, it is the arrays' present length."""


class SetConstants(Parameters, frozen=True):
    """Gives specialization constants new defaults, or turns them into plain constants."""

    values: dict[Name, bool | int | float] = {}
    """The new defaults, by each constant's name or SpecId, such as { TAPS = 7, 3 = 0.5 }."""
    freeze: bool | tuple[Name | Word, ...] = False
    """The constants to turn into plain ones, by name or SpecId. `true` means those in `values`, or all if
    there is no `values`."""

    def __post_init__(self) -> None:
        """Raises ValueError unless `values` or `freeze` is given."""
        if not self.values and not self.freeze:
            raise ValueError("give `values`, `freeze` or both")


class RemapBindings(Parameters, frozen=True):
    """Moves resources to other descriptor sets and bindings. All keys mean the numbers before the pass."""

    bindings: dict[Name, tuple[Word, Word]] = {}
    """A new [set, binding] for each resource, by its name or its "set.binding", such as { albedo = [1, 0] }.
    It wins over `sets` and `shift`."""
    sets: dict[str, Word] = {}
    """A new number for each descriptor set, such as { 0 = 2 }."""
    shift: dict[str, int] = {}
    """A number to add to each binding of a descriptor set, by the set's number, such as { 1 = 16 }."""

    def __post_init__(self) -> None:
        """Raises ValueError if nothing is to be moved, or a key of `sets` or `shift` is not a set number."""
        if not (self.bindings or self.sets or self.shift):
            raise ValueError("give `bindings`, `sets` or `shift`")
        for key in (*self.sets, *self.shift):
            if not key.isdecimal():
                raise ValueError(f"the keys of `sets` and `shift` are set numbers, and `{key}` is not one")


class Decorate(Parameters, frozen=True):
    """Sets or removes SPIR-V decorations on a variable, member, function, constant or type."""

    target: Name
    """What to decorate: a debug name such as "scene", a member such as "scene.view", a "set.binding" such as
    "1.4", or an id such as "%57"."""
    set: dict[str, DecorationValue] = {}
    """The decorations to set, with their operands, such as { Flat = true, Location = 3, BuiltIn = "FragCoord"
    }."""
    remove: tuple[str, ...] = ()
    """The names of the decorations to remove."""

    def __post_init__(self) -> None:
        """Raises ValueError if no decoration is named, or one is unknown or has a value that does not fit."""
        from shader_assets.edits import operands

        if not self.set and not self.remove:
            raise ValueError("give `set`, `remove` or both")
        for name in self.remove:
            operands.enumerant("Decoration", name)
        for name, value in self.set.items():
            if value is not False:
                operands.encode(operands.enumerant("Decoration", name), value, find_id=lambda _: 0)


class RenameEntry(Parameters, frozen=True):
    """Gives an entry point another name."""

    to: Name
    """The entry point's new name."""
    old: Name | None = field(default=None, name="from")
    """The entry point's present name, for a module that has several."""
    stage: str | None = None
    """The entry point's stage, for a module that has several."""

    def __post_init__(self) -> None:
        """Raises ValueError if `stage` is given and names no shader stage."""
        if self.stage is not None and not stage_named(self.stage):
            advice = hint(self.stage, STAGES, "docs/reference/settings.md lists the stages")
            raise ValueError(f"`{self.stage}` is not a stage{advice}")


class RobustAccess(Parameters, frozen=True):
    """Clamps every index into a buffer or a composite value, so that none can be out of bounds."""


class Strip(Parameters, frozen=True):
    """Removes names, source text and line numbers. Unlike the `strip` setting, this runs before reflection,
    so the manifest loses its names too."""


class SpirvOpt(Parameters, frozen=True):
    """Runs passes of SPIRV-Tools' optimiser. Unlike the `optimize` setting, this runs before reflection, so a
    binding that it removes is gone from the manifest."""

    flags: tuple[Name, ...] = ("-O",)
    """The passes to run, as spirv-opt spells them."""

    def __post_init__(self) -> None:
        """Raises ValueError for a flag that does not start with a dash."""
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
    "robust-access": RobustAccess,
    "strip": Strip,
    "spirv-opt": SpirvOpt,
}
"""The parameters of each built-in pass, by its name. The pass is `run` in the file of that name in `passes/`.
"""
