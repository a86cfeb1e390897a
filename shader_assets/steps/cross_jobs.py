"""The jobs that call SPIRV-Cross, and giving a group of modules their slots."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec import Struct, structs

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Done, Work
from shader_assets.errors import Diagnostic, ShaderError, ToolchainError
from shader_assets.spirv.slots import Language, SlotMap
from shader_assets.spirv.slots_assign import Needs, Scheme, assign
from shader_assets.steps.values import Refined
from shader_assets.toolchain.cross import locate
from shader_assets.toolchain.cross.options import Options

if TYPE_CHECKING:
    from shader_assets.spirv.layout import Layout

T = TypeVar("T")


class Wish(Struct, frozen=True):
    """A language, with one shader's options for it."""

    language: Language
    options: Options
    from_opengl: bool = False
    """Whether the module was made for OpenGL, and so has the bindings that it should keep."""


class Subject(Struct, frozen=True):
    """A module to translate."""

    spirv: Digest
    layout: Digest
    wish: Wish
    tool: str
    """Stands for the library's build. A worker finds its own copy."""

    def load(self, context: Context) -> "tuple[bytes, Layout]":
        from shader_assets.spirv.layout import Layout

        return context.load(self.spirv), msgspec.msgpack.decode(context.load(self.layout), type=Layout)

    def needs(self, context: Context) -> Needs:
        from shader_assets.toolchain.cross import translate

        found = translate.needs(*self.load(context), self.wish.language, self.wish.options)
        keep = self.wish.from_opengl and found.language in ("glsl", "essl")
        return structs.replace(found, scheme=Scheme("opengl")) if keep else found


class Text(Struct, frozen=True):
    text: Digest
    slots: SlotMap


class FindNeeds(Job[Needs], frozen=True):
    returns = Needs
    subject: Subject

    def blobs(self) -> Iterable[Digest]:
        return self.subject.spirv, self.subject.layout

    def run(self, context: Context) -> Needs:
        return self.subject.needs(context)


class Translate(Job[Text], frozen=True):
    returns = Text
    subject: Subject
    slots: SlotMap | None

    def blobs(self) -> Iterable[Digest]:
        return self.subject.spirv, self.subject.layout

    def run(self, context: Context) -> Text:
        from shader_assets.toolchain.cross import translate

        subject, wish = self.subject, self.subject.wish
        slots = self.slots or assign([subject.needs(context)])[0]
        result = translate.translate(*subject.load(context), wish.language, wish.options, slots)
        context.warn(result.warnings)
        return Text(context.store(result.text.encode()), result.slots)


class CrossReflect(Job[Digest], frozen=True):
    returns = Digest
    spirv: Digest
    tool: str

    def blobs(self) -> Iterable[Digest]:
        return [self.spirv]

    def run(self, context: Context) -> Digest:
        from shader_assets.toolchain.cross import translate

        return context.store(f"{translate.reflection(context.load(self.spirv))}\n".encode())


def tool_identity() -> str:
    """Empty if the library is missing. It is part of each recipe, so installing the library reruns them."""
    return locate.identity() if locate.find() else ""


def require(tool: str) -> None:
    """Fails the step that calls it, and not the build, if the library is missing."""
    try:
        if not tool:
            locate.library()
    except ToolchainError as error:
        raise ShaderError(error.diagnostics) from None


def subject_of(refined: Refined, wish: Wish, tool: str) -> Subject:
    return Subject(refined.for_vulkan or refined.spirv, refined.layout, wish, tool)


async def shared_slots(work: Work, group: Sequence[Subject]) -> dict[Subject, SlotMap]:
    """The map of each module that has one. The others work theirs out alone, or fail when they try."""
    distinct = list(dict.fromkeys(group))
    if len(distinct) < 2:
        return {}
    done = await work.attempt([FindNeeds(subject) for subject in distinct])
    found = {subject: each.value for subject, each in zip(distinct, done, strict=True) if each.value}
    needs = list(dict.fromkeys(found.values()))
    maps = dict(zip(needs, assign(needs), strict=True)) if needs else {}
    return {subject: maps[each] for subject, each in found.items()}


def advised(done: Sequence[Done[T]], advice: str) -> list[Done[T]]:
    """Adds to each error how to build without that output."""

    def advise(diagnostic: Diagnostic) -> Diagnostic:
        is_error = diagnostic.level == "error"
        return structs.replace(diagnostic, text=f"{diagnostic.text}; {advice}") if is_error else diagnostic

    return [structs.replace(each, diagnostics=tuple(map(advise, each.diagnostics))) for each in done]
