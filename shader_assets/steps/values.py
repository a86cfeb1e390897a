"""The values that steps hand to later steps. Each digest in them names data in the cache."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
from msgspec import Struct

from shader_assets.base.subsets import Traits
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Record
from shader_assets.project.module_name import ModuleName

if TYPE_CHECKING:
    from shader_assets.layout.facts import SourceFacts
    from shader_assets.layout.model import Layout, Pipeline

T = TypeVar("T")


class Binary(Struct, frozen=True, array_like=True, gc=False):
    """A compiler's output for one module, as digests of data in the cache."""

    spirv: Digest
    size: int
    declared: Digest | None = None
    """As `Compiled.declared`: a module with the declarations that `spirv` lacks."""
    reflection: Digest | None = None
    """The compiler's own reflection, if it was asked for."""
    facts: Digest | None = None
    """Its `SourceFacts`: what the source says and SPIR-V does not, such as HLSL's semantics."""
    pdb: Digest | None = None
    """For DXIL with `symbols_to`: its debug information."""

    def source_facts(self, load: Callable[[Digest], bytes]) -> "SourceFacts | None":
        """Returns the `facts` themselves, which `load` finds by their digest, or None if there are none."""
        from shader_assets.layout.facts import SourceFacts

        return msgspec.msgpack.decode(load(self.facts), type=SourceFacts) if self.facts else None


class EditedBinary(Struct, frozen=True, array_like=True, gc=False):
    """An edited module and its layout, as digests of data in the cache, with figures such as its size."""

    spirv: Digest
    """The module. For Direct3D it is a DXIL container."""
    figures: dict[str, int]
    layout: Digest
    host_interface: Digest
    """The layout without what follows function bodies, so that most edits of code leave it the same."""
    function_offsets: tuple[int, ...] = ()
    """For a library: where each function starts in the module."""
    for_vulkan: tuple[Digest, Digest] | None = None
    """The module that `spirv` was translated from, if it was, and its layout. Other languages start there."""
    twin: tuple[Digest, str] | None = None
    """For `symbols_to`: the module before it was stripped, and the `symbol_key` of the stripped one.

    For DXIL they are its PDB, and the file name by which the module refers to that.
    """


class CompiledModule(Struct, frozen=True, array_like=True, gc=False):
    """A module's name with the compiler's output. A compile step's value is a list of these."""

    name: ModuleName
    binary: Binary


class EditedModule(Struct, frozen=True, array_like=True, gc=False):
    """A module's name with its edited SPIR-V and layout. An edit step's value is a list of these."""

    name: ModuleName
    binary: EditedBinary


class TranslatedModule(Struct, frozen=True, array_like=True, gc=False):
    """A module's name with its text in another language. A translating step's value is a list of these."""

    name: ModuleName
    language: str
    text: Digest


class ModuleLayout(Struct, frozen=True, array_like=True, gc=False):
    """A module's name with the digest of its layout. A manifest step's value is a list of these.

    The layout lacks what follows function bodies, so an edit to a body redoes no step after the manifest.
    """

    name: ModuleName
    host_interface: Digest


class LinkedPipeline(Struct, frozen=True):
    """A linked pipeline, for one combination of its stages' layouts."""

    name: str
    """With the variants that make the combination, as in `lit.FOG-1`."""
    pipeline: "Pipeline"
    plain_name: str
    """The pipeline's name in the settings, without variants."""
    modules: tuple[ModuleName, ...] = ()
    """All the modules that can be its stages."""


@cache
def _list_decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    """Returns a MessagePack decoder for a list of `kind`, which is made once for each type."""
    return msgspec.msgpack.Decoder(list[kind])


def modules_of(records: Iterable[Record], kind: type[T]) -> list[T]:
    """Decodes the values of steps, each a list of `kind`, and returns all their items in one list."""
    decoder = _list_decoder(cast(Hashable, kind))
    return [module for record in records for module in decoder.decode(record.value)]


def layout_loader(load: Callable[[Digest], bytes]) -> "Callable[[Digest], Layout]":
    """Returns a function that takes a layout's digest, and returns the layout that `load` finds for it.

    It decodes each layout once, since most variants share theirs.
    """
    from shader_assets.layout.model import Layout

    return cache(lambda blob: msgspec.msgpack.decode(load(blob), type=Layout))


def labels(modules: Iterable[CompiledModule | EditedModule]) -> list[Traits]:
    """Returns the traits of each module, by which a message names its entry point and variant."""
    return [module.name.traits for module in modules]
