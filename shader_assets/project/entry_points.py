"""The entry points of an HLSL or Slang file: by its text, or where that may mislead, by its compiler."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.project import marks
from shader_assets.project.marks import Mark
from shader_assets.project.model import Entries, Settings
from shader_assets.project.texts import Text, Texts, marking
from shader_assets.project.variants import UNDEFINED
from shader_assets.source.text import Reference
from shader_assets.spirv.target import STAGES, stage_named

_Macros = dict[bytes, list[bytes]]
_PASTED = re.compile(rb"##\s*\w+\s*\(")
_MACRO_BY_ITSELF = re.compile(rb"^([A-Z][A-Z\d_]+)[ \t]*(?:\(|$)", re.MULTILINE)
_DEFINE_ARGUMENT = re.compile(r"^[-/]D\n?(\w+)=?(.*)", re.MULTILINE)
_FILE_NAME = re.compile(rb'"([^"\n]+)"|<([^>\n]+)>')


class Question(Struct, frozen=True):
    """Asks for a file's marks, and which of `functions` it has."""

    path: str
    language: str
    stage: str | None
    settings: Settings
    functions: tuple[str, ...]
    is_likely: bool
    """Whether the text shows signs of an entry point."""


class Seen(Struct, frozen=True):
    """The answer for one variant."""

    marks: tuple[Mark, ...]
    functions: tuple[str, ...]


class EntryPoints(Struct, frozen=True):
    entries: Entries = ()
    conditional: tuple[str, ...] = ()
    """Those that only some defines may have."""
    question: Question | None = None
    """If there is one, the entries are a guess."""
    unless_included: bool = False
    """Whether it has no stage and no `[shader]` of its own, so that it may be a body to include."""
    included: frozenset[str] = frozenset()
    """All that it may include, if any of that may hold an entry point."""
    marked: tuple[str, ...] = ()
    """The functions that its own text marks."""
    is_final: bool = False
    """Whether it leaves a marked function out only by a rule for this very file, or by a false `#if`."""
    is_part: bool = False
    inferred: tuple[str, ...] = ()


def stage_at(name: str, path: str, line: int | None) -> str:
    if stage := stage_named(name):
        return stage
    raise ShaderError(f"'{name}' is not a stage; the stages are {', '.join(STAGES)}", path, line)


def _given_macros(settings: Settings) -> _Macros:
    variants, arguments = settings.all_variants, settings.compile.compiler_args
    pairs = [
        *settings.compile.defines,
        *((name, value) for each in variants for name, values in each.axes for value in values),
        *(pair for each in variants for named in each.named for pair in named.defines),
        *_DEFINE_ARGUMENT.findall("\n".join(arguments.dxc + arguments.slang)),
    ]
    macros: _Macros = {}
    for name, value in dict.fromkeys(pairs):
        if value != UNDEFINED:
            macros.setdefault(name.encode(), []).append(f" {value}".encode())
    return macros


class Search:
    def __init__(
        self, path: str, language: str, stage: str | None, settings: Settings, texts: Texts, singled_out: bool
    ) -> None:
        self._language, self._stage, self._settings = language, stage, settings
        self._own, self._singled_out = texts.text(path), singled_out
        self._given = _given_macros(settings)
        self._has_built_name = False
        """Whether a macro builds the name of an include."""
        self._texts, self._lacks_an_include = texts.taken_in(self._own, settings.compile.include)
        names: list[Reference] = []
        while any(each.macro_includes for each in self._texts):
            if names == (names := list(self._names_in_macros())):
                break
            self._texts, _ = texts.taken_in(self._own, settings.compile.include, names)
        self._macros = list(filter(None, [self._given, *(each.macros for each in self._texts)]))
        self._clear = [each for each in self._own.marks if self._is_clear(each)]
        self._stated = [each for each in self._clear if each.stated]
        """The file's own `[shader]` attributes that need no preprocessor."""

    def _names_in_macros(self) -> Iterator[Reference]:
        tables = [self._given, *(each.macros for each in self._texts)]
        for macro in (macros := sorted({name for each in self._texts for name in each.macro_includes})):
            for text in (text.strip() for table in tables for text in table.get(macro, ())):
                if name := _FILE_NAME.fullmatch(text):
                    yield Reference((name[1] or name[2]).decode(errors="replace"), 0, bool(name[1]))
                elif not re.fullmatch(rb"\w*", text):
                    self._has_built_name = True
                elif text not in macros:
                    macros.append(text)

    def _is_clear(self, mark: Mark) -> bool:
        if mark.unclear or not (mark.name and mark.stage):
            return False
        return not (self._macros and any(word in table for table in self._macros for word in mark.words))

    def _reaches_the_code(self, words: Iterable[bytes]) -> bool:
        """Whether any of them stands outside a directive, or a macro that does may give it."""
        for word in (found := list(words)):
            if any(word in each.words for each in self._texts if word in each.code):
                return True
            found += {
                name
                for table in self._macros
                for name, texts in table.items()
                if any(word in text and re.search(rb"\b%b\b" % re.escape(word), text) for text in texts)
            }.difference(found)
        return False

    @cached_property
    def _named(self) -> list[str]:
        """Those of `entries` that count as the file's own. The setting may stand over a whole set."""
        wanted = [name for name, _ in self._settings.entries]
        present = [name for name in wanted if re.search(rf"\b{name}\s*\(".encode(), self._own.code)]
        return wanted if self._singled_out or (self._stage and not present) else present

    def _by_text(self, texts: Sequence[Text], *, only_stated: bool = False) -> Seen:
        found = [each for text in texts for each in text.marks if each.stated or not only_stated]
        wanted = [name for name, _ in self._settings.entries if name not in self._named]
        return Seen(
            tuple(each for each in found if each.name and stage_named(each.stage)),
            tuple(name for name in wanted if any(marks.declares(text.code, name) for text in texts)),
        )

    def stated(self) -> EntryPoints:
        if self._own.is_part:
            return EntryPoints(is_part=True)
        seen = self._by_text([self._own, *(each for each in self._texts if each.is_part)], only_stated=True)
        return EntryPoints(*self._entries([seen]))

    def entry_points(self, answer: Sequence[Seen] | None) -> EntryPoints:
        own = self._own
        marked = tuple(dict.fromkeys(each.name for each in self._clear))
        if own.is_part:
            return EntryPoints(marked=marked, is_part=True)
        question = None if answer else self._question()
        entries, conditional = self._entries(seen := answer or [self._by_text(self._texts)])
        asked_for = {
            *self._stages(seen, True),
            *dict(self._settings.entries),
            "main" if self._stage else None,
        }
        is_shader = self._stage or (
            self._named if self._settings.entries else any(m.stated for m in own.marks)
        )
        others = self._texts[1:]
        others_matter = (
            question or self._settings.entries or self._lacks_an_include or any(each.marks for each in others)
        )
        return EntryPoints(
            entries,
            conditional,
            question,
            unless_included=bool((entries or question) and not is_shader),
            included=frozenset(each.path for each in others if others_matter),
            marked=marked,
            inferred=tuple(name for name, _ in entries if name and name not in asked_for),
            is_final=self._singled_out or bool(answer and not self._settings.entries),
        )

    def _question(self) -> Question | None:
        if self._settings.entries:
            functions = tuple(name for name, _ in self._settings.entries if name not in self._named)
            is_likely = self._reaches_the_code(name.encode() for name in functions)
        else:
            functions, is_likely = ("main",), self._has_hidden_marks()
        is_possible = self._has_built_name or self._has_built_function() or self._has_unknown_macro()
        if not (is_likely or (functions and is_possible)):
            return None
        return Question(self._own.path, self._language, self._stage, self._settings, functions, is_likely)

    def _has_built_function(self) -> bool:
        """Whether a macro pastes a function's name together, which may be one of `entries`."""
        tables = [each.macros for each in self._texts if self._settings.entries and b"##" in each.code]
        return self._reaches_the_code(
            name for table in tables for name, texts in table.items() if any(map(_PASTED.search, texts))
        )

    def _has_unknown_macro(self) -> bool:
        """Whether all that makes it a shader may come from an include that cannot be found."""
        if not self._lacks_an_include or self._stage or self._own.marks or self._named:
            return False
        names = _MACRO_BY_ITSELF.findall(marks.without_directives(self._own.code))
        return any(all(name not in table for table in self._macros) for name in names)

    def _has_hidden_marks(self) -> bool:
        names = {each.name for each in self._stated}
        for text in self._texts:
            for mark in text.marks:
                is_default = mark.name == "main" and self._stage and not (mark.stated or names)
                is_plain = text is self._own and (mark.stated or not mark.conditional)
                if not ((is_default or is_plain or mark.name in names) and self._is_clear(mark)):
                    return True
        return self._reaches_the_code(marking(self._given).union(*(t.marking_macros for t in self._texts)))

    def _stages(self, seen: Sequence[Seen], stated: bool) -> dict[str, str | None]:
        stages: dict[str, str | None] = {}
        own = self._stated if stated else []
        for mark in [*own, *(mark for each in seen for mark in each.marks if mark.stated == stated)]:
            stage = stage_at(mark.stage, self._own.path, mark.line if mark in own else None)
            # Where branches of `#if` disagree, the compiler reads the stage from the one that is taken.
            stages[mark.name] = stage if stages.get(mark.name, stage) == stage else None
        return stages

    def _entries(self, seen: Sequence[Seen]) -> tuple[Entries, tuple[str, ...]]:
        stage, stated, implied = self._stage, self._stages(seen, True), self._stages(seen, False)
        if self._settings.entries:
            names = {*self._named, *(name for each in seen for name in each.functions)}
            entries = [
                (name, given or stated.get(name) or stage or implied.get(name))
                for name, given in self._settings.entries
                if name in names
            ]
            sure = {name for name in names if all(name in each.functions for each in seen)}
            return tuple(entries), tuple(sorted(names - sure - set(self._named)))
        found = dict(stated)
        # A generic function needs `-specialize`, so it takes `[shader]` or `entries` to ask for it.
        generic = {mark.name for each in seen for mark in each.marks if mark.generic}
        for name, own in implied.items():
            if name not in generic:
                # `[numthreads]` fits a task shader too.
                fits = stage and (name == "main" or (own, stage) == ("compute", "task"))
                found.setdefault(name, stage if fits else own)
        sure = set.intersection(*({m.name for m in each.marks if not m.conditional} for each in seen))
        if stage and "main" not in stated and (not found or self._has_main(seen)):
            found["main"] = stage
            sure.update(["main"] if len(found) == 1 else [])
        return tuple(found.items()), tuple(name for name in found if name not in sure)

    def _has_main(self, seen: Sequence[Seen]) -> bool:
        """Beside functions with `[shader]`, a `main` that one of them calls is no entry point."""
        if self._stated:
            code = self._own.code
            return len(re.findall(rb"\bmain\b", code)) == 1 and marks.declares(code, "main")
        return any("main" in each.functions for each in seen) or self._reaches_the_code([b"main"])


def left_out(files: Sequence[tuple[str, EntryPoints, bool]]) -> Iterator[Diagnostic]:
    """Warns of marked functions that get no module. Each file comes with whether it counts by itself."""
    missing = {path: dict.fromkeys(found.marked) for path, found, _ in files if found.marked}
    for path, found, counts in files:
        for each in missing.keys() & {path, *found.included} if counts else ():
            for name in list(missing[each]) if found.is_final else dict(found.entries):
                missing[each].pop(name or "", None)
    orphans = {path for path, found, _ in files if found.is_part}
    orphans -= {path for _, found, counts in files if counts for path in found.included}
    for path, names in missing.items():
        if names:
            cause = (
                "no shader takes in this part" if path in orphans else "it is not in `entries`, or is generic"
            )
            text = (
                f"no module is built for {', '.join(names)}: {cause}. "
                "If that is meant, exclude the file or give its shader a rule with `entries`"
            )
            yield Diagnostic(text, path, 1, "warning")
