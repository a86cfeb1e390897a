"""What the generators are told about a set, and what they give back."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import EditedBinary

if TYPE_CHECKING:  # Defining their structs takes time that a build with only arrays need not spend.
    from shader_assets.layout.model import Layout
    from shader_assets.layout.slots import SlotMap

Load = Callable[[str], bytes]
"""Gives the bytes that have a digest."""


class SetName(Struct, frozen=True):
    name: str
    target: str
    cpp_namespace: str | None = None


class Embedded(Struct, frozen=True, gc=False):
    """A module whose words go into host code."""

    name: ModuleName
    digest: str
    size: int
    """In bytes."""
    function_offsets: tuple[int, ...] = ()
    """In words. Only a library has them."""
    texts: tuple[tuple[str, str], ...] = ()
    """The language and digest of each cross-compiled text to embed."""

    @classmethod
    def of(cls, name: ModuleName, binary: EditedBinary) -> "Embedded":
        """Returns what host code needs to know to embed the result of an edit step."""
        return cls(name, binary.spirv, binary.figures["size"], binary.function_offsets)


class Reflected(Struct, frozen=True):
    """A module whose interface goes into host code. Nothing here depends on function bodies."""

    name: ModuleName
    layout: "Layout"
    slots: "tuple[SlotMap, ...]" = ()
    language: str | None = None
    """Of its source. It tells a matrix's rows from its columns, since HLSL and Slang swap the two."""


class Generated(Struct, frozen=True):
    """A file that is rendered only when `inputs` has changed."""

    name: str
    inputs: object
    """Everything that the text depends on, with digests in place of modules. msgspec can encode it."""
    render: Callable[[], bytes]
