"""The inputs and the results of the C++ and Rust generators."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets.project.model import HostTypes
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import EditedBinary, LinkedPipeline

if TYPE_CHECKING:  # Defining their structs takes time that a build with only arrays need not spend.
    from shader_assets.layout.model import Layout
    from shader_assets.layout.slots import SlotMap

Load = Callable[[str], bytes]
"""A function that returns the stored bytes with a given digest."""


class SetName(Struct, frozen=True):
    """A set's name and target, from which the generated files and namespaces are named."""

    name: str
    target: str
    cpp_namespace: str | None = None
    """The setting that replaces the C++ namespace `<set>::<target>`, if there is one."""

    @property
    def is_dxil(self) -> bool:
        """Whether the set's modules are DXIL, so that its host code is for Direct3D."""
        return TARGETS[self.target].is_dxil


class Embedded(Struct, frozen=True, gc=False, cache_hash=True):
    """A module whose words go into host code as an array."""

    name: ModuleName
    digest: str
    """The key under which `Load` finds the module's bytes."""
    size: int
    """In bytes."""
    function_offsets: tuple[int, ...] = ()
    """Where each function starts, in words. Only a library has these offsets."""
    texts: tuple[tuple[str, str], ...] = ()
    """The language and digest of each cross-compiled text to embed."""

    @classmethod
    def of(cls, name: ModuleName, binary: EditedBinary) -> "Embedded":
        """Returns what host code needs to know to embed the result of an edit step."""
        return cls(name, binary.spirv, binary.figures["size"], binary.function_offsets)

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The endings that are added to the module's identifier to name each of its symbols in host code.

        The first is empty, for the words themselves. Then come `_size` and the likes of `_function_0_offset`.
        """
        offsets = (f"_function_{n}_offset" for n in range(len(self.function_offsets)))
        texts = (f"_{language}{end}" for language, _ in self.texts for end in ("", "_size"))
        return "", "_size", *offsets, *texts


class Reflected(Struct, frozen=True):
    """A module whose interface goes into host code. Nothing here depends on function bodies."""

    name: ModuleName
    layout: "Layout"
    slots: "tuple[SlotMap, ...]" = ()
    """For each language that the module is translated to, where its resources are bound there."""
    language: str | None = None
    """The source's language, which tells a matrix's rows from its columns: HLSL and Slang swap the two."""
    is_from_slang: bool = False
    """Whether the layout's structs have Slang's names, such as `Light_std430`."""


class ReflectedSet(Struct, frozen=True):
    """Everything from which a set's host structs, binding numbers and pipeline tables are generated."""

    set: SetName
    modules: Sequence[Reflected]
    pipelines: Sequence[LinkedPipeline]
    host_types: HostTypes
    """The host's own vector and matrix types, in the language that is being generated."""


class Generated(Struct, frozen=True):
    """A file of host code that is not rendered yet. `render` is called only if `inputs` has changed."""

    name: str
    inputs: object
    """Everything that the text depends on, with digests in place of modules. msgspec can encode it."""
    render: Callable[[], bytes]
