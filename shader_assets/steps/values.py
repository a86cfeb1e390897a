"""What steps hand to later ones. Digests name data in the cache."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
from msgspec import Struct

from shader_assets.engine.files import Digest
from shader_assets.engine.step import Record
from shader_assets.project.module_name import ModuleName

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout, Pipeline

T = TypeVar("T")


class Binary(Struct, frozen=True, array_like=True, gc=False):
    """A compiler's output."""

    spirv: Digest
    size: int
    declared: Digest | None = None
    """A module that keeps the unused declarations, if the compiler drops them from `spirv`."""
    reflection: Digest | None = None
    facts: Digest | None = None
    """Its `SourceFacts`."""


class EditedBinary(Struct, frozen=True, array_like=True, gc=False):
    """A module as it is shipped."""

    spirv: Digest
    figures: dict[str, int]
    layout: Digest
    contract: Digest
    """The layout without what follows function bodies."""
    function_offsets: tuple[int, ...] = ()
    for_vulkan: tuple[Digest, Digest] | None = None
    """The module that `spirv` was translated from, if it was, and its layout. Other languages start there."""


class CompiledModule(Struct, frozen=True, array_like=True, gc=False):
    """A compiled step's value is a list of these."""

    name: ModuleName
    binary: Binary


class EditedModule(Struct, frozen=True, array_like=True, gc=False):
    """An edited step's value is a list of these."""

    name: ModuleName
    binary: EditedBinary


class TranslatedModule(Struct, frozen=True, array_like=True, gc=False):
    """A translating step's value is a list of these."""

    name: ModuleName
    language: str
    text: Digest


class Interface(Struct, frozen=True, array_like=True, gc=False):
    """A manifest step's value is a list of these, so a body edit stops there."""

    name: ModuleName
    contract: Digest


class Linked(Struct, frozen=True):
    """A pipeline, for one combination of its stages' layouts."""

    name: str
    """With the variants that make the combination, as in `lit.FOG-1`."""
    pipeline: "Pipeline"
    plain_name: str
    """As the settings name it."""
    modules: tuple[ModuleName, ...] = ()
    """All that can be its stages."""


@cache
def _list_decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(list[kind])


def modules_of(records: Iterable[Record], kind: type[T]) -> list[T]:
    decoder = _list_decoder(cast(Hashable, kind))
    return [module for record in records for module in decoder.decode(record.value)]


def layout_loader(load: Callable[[Digest], bytes]) -> "Callable[[Digest], Layout]":
    """Decodes each layout once, since most variants share theirs."""
    from shader_assets.layout.model import Layout

    return cache(lambda blob: msgspec.msgpack.decode(load(blob), type=Layout))


def labels(modules: Iterable[CompiledModule | EditedModule]) -> list[str]:
    return [each.name.label for each in modules]
