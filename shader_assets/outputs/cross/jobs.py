"""The jobs that call SPIRV-Cross, and giving a group of modules their slots."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Work
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import find_spirv_cross
from shader_assets.outputs.cross.linking import Link
from shader_assets.outputs.cross.numbering import Needs, Scheme, assign
from shader_assets.project.cross_options import Options

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout


class Dialect(Struct, frozen=True):
    """A language to translate to, with one shader's options for it."""

    language: str
    options: Options
    from_opengl: bool = False
    """Whether the module was made for OpenGL, and so has the bindings that it should keep."""


class Translatable(Struct, frozen=True):
    """A module, and all that decides its translation but for its slots."""

    spirv: Digest
    layout: Digest
    dialect: Dialect
    spirv_cross: str
    """Stands for the library's build. A worker finds its own copy."""

    def load(self, context: Context) -> "tuple[bytes, Layout]":
        from shader_assets.layout.model import Layout

        return context.load(self.spirv), msgspec.msgpack.decode(context.load(self.layout), type=Layout)


class Text(Struct, frozen=True):
    text: Digest
    slots: SlotMap


class FindNeeds(Job[Needs], frozen=True):
    returns = Needs
    module: Translatable

    def blobs(self) -> Iterable[Digest]:
        return self.module.spirv, self.module.layout

    def run(self, context: Context) -> Needs:
        from shader_assets.outputs.cross import languages

        dialect = self.module.dialect
        found = languages.needs(*self.module.load(context), dialect.language, dialect.options)
        keep = dialect.from_opengl and found.language in ("glsl", "essl")
        return structs.replace(found, scheme=Scheme("opengl")) if keep else found


class Translate(Job[Text], frozen=True):
    returns = Text
    module: Translatable
    slots: SlotMap | None
    """None for a module that shares its slots with no other."""
    link: Link | None = None

    def blobs(self) -> Iterable[Digest]:
        return self.module.spirv, self.module.layout

    def run(self, context: Context) -> Text:
        from shader_assets.outputs.cross import languages

        module, dialect = self.module, self.module.dialect
        slots = self.slots or assign([FindNeeds(module).run(context)])[0]
        result = languages.translate(
            *module.load(context), dialect.language, dialect.options, slots, self.link
        )
        context.warn(result.warnings)
        return Text(context.store(result.text.encode()), result.slots)


class CrossReflect(Job[Digest], frozen=True):
    returns = Digest
    spirv: Digest
    spirv_cross: str

    def blobs(self) -> Iterable[Digest]:
        return [self.spirv]

    def run(self, context: Context) -> Digest:
        from shader_assets.outputs.cross import languages

        return context.store(f"{languages.reflection(context.load(self.spirv))}\n".encode())


def require(spirv_cross: str) -> None:
    """Fails the step that calls it, and not the build, if the library's `identity` is empty."""
    try:
        if not spirv_cross:
            find_spirv_cross.library()
    except ToolchainError as error:
        raise ShaderError(error.diagnostics) from None


async def find_needs(work: Work, group: Sequence[Translatable]) -> dict[Translatable, Needs]:
    """Leaves out a module that is alone, and those that will fail when they are translated."""
    distinct = list(dict.fromkeys(group))
    done = await work.attempt([FindNeeds(module) for module in distinct]) if len(distinct) > 1 else []
    return {module: each.value for module, each in zip(distinct, done, strict=False) if each.value}


def slots_for(found: Mapping[Translatable, Needs]) -> dict[Translatable, SlotMap]:
    needs = list(dict.fromkeys(found.values()))
    maps = dict(zip(needs, assign(needs), strict=True)) if needs else {}
    return {module: maps[each] for module, each in found.items()}


async def shared_slots(work: Work, group: Sequence[Translatable]) -> dict[Translatable, SlotMap]:
    """The map of each module that has one. The others work theirs out alone, or fail when they try."""
    return slots_for(await find_needs(work, group))
