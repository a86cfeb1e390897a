"""Finds the entry points of an HLSL or Slang file, by its text and the text of its includes.

Where a macro or another file may change them, the result holds a `Question` for the file's compiler, and is
worked out again with the answers. docs/reference/slang.md has the rules.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.project.model import Entries, Settings
from shader_assets.project.variants import UNDEFINED
from shader_assets.source.attributes import NAMES, Attribute, declares, macros_with_attributes
from shader_assets.source.characters import first_odd
from shader_assets.source.directives import Definitions, Source
from shader_assets.source.includes import UNREADABLE, Search, Walker, macro_tables
from shader_assets.source.macros import definitions, users_of
from shader_assets.source.pasting import may_paste
from shader_assets.spirv.target import STAGES, stage_named

_MACRO_BY_ITSELF = r"(?m)^([A-Z][A-Z\d_]+)[ \t]*(?:\(|$)"
_DEFINE_ARGUMENT = r"(?m)^[-/]D\n?(\w+)=?(.*)"


class Question(Struct, frozen=True):
    """A request to preprocess a file, to learn its entry points' attributes and which functions it has."""

    path: str
    language: str
    stage: str | None
    settings: Settings
    functions: tuple[str, ...]
    """The names of the functions to look for."""
    is_likely: bool
    """Whether the text shows signs of an entry point."""


class Answer(Struct, frozen=True):
    """What one variant of a file has: its entry points' attributes, and the functions that were asked for."""

    attributes: tuple[Attribute, ...]
    functions: tuple[str, ...]


class EntryPoints(Struct, frozen=True):
    """A file's entry points, and what it takes to tell a shader from an include and to warn of omissions."""

    entries: Entries = ()
    conditional: tuple[str, ...] = ()
    """The entry points that only some variants may have."""
    question: Question | None = None
    """If there is one, the entries are a guess until the compiler has answered."""
    unless_included: bool = False
    """Whether the file has no stage and no `[shader]` of its own, so that it may be a body to include."""
    included: frozenset[str] = frozenset()
    """All the files that it may include, if any of them may hold an entry point."""
    attributed: tuple[str, ...] = ()
    """The functions in its own text that have an entry point's attribute."""
    is_final: bool = False
    """Whether it leaves such a function out only by a rule for this very file, or by a false `#if`."""
    is_part: bool = False
    """Whether it has Slang's `implementing`, and so is a part of another file's module."""
    inferred: tuple[str, ...] = ()
    """The entry points that neither `[shader]` nor a setting asks for, such as one with `[numthreads]`."""


def stage_at(name: str, path: str, line: int | None) -> str:
    """Returns the stage that a source spells as `name`, or raises ShaderError for this file and line."""
    if stage := stage_named(name):
        return stage
    text = f"'{name}' is not a stage{first_odd(name, 'it')}; the stages are {', '.join(STAGES)}"
    if name == "node":
        text = "a work graph's nodes are built together for d3d12; give this file `library = true` in a rule"
    raise ShaderError(text, path, line)


def has_known_stage(attribute: Attribute) -> bool:
    """Returns whether an attribute's stage can be read as it stands, and is not, say, a macro's name."""
    return bool(stage_named(attribute.stage) if attribute.unquoted else attribute.stage)


def include_search(path: str, language: str, folders: Iterable[str]) -> Search:
    """Returns how a shader's includes are looked for. Only Slang ignores the outer includers' folders."""
    return Search((path,), tuple(folders), outward=language != "slang")


def given_macros(settings: Settings) -> Definitions:
    """Returns every value that `defines`, a variant or a `-D` in `compiler_args` gives to each macro."""
    pairs = [*settings.compile.defines, *settings.dxil_defines]
    for variants in settings.all_variants:
        pairs += [(name, value) for name, values in variants.axes for value in values]
        pairs += [pair for named in variants.named for pair in named.defines]
    given = settings.compile.compiler_args
    if arguments := given.dxc_for_spirv + given.dxil + given.slang:
        pairs += re.findall(_DEFINE_ARGUMENT, "\n".join(arguments))
    return definitions([pair for pair in pairs if pair[1] != UNDEFINED])


class Finder:
    """Works out the entry points of one HLSL or Slang file under one set of settings.

    `stage` is the file's own, by its name, a pragma or a setting. `has_own_entries` says that `entries` is
    set by a rule for this very file, and not for many.
    """

    def __init__(
        self,
        path: str,
        language: str,
        stage: str | None,
        settings: Settings,
        walker: Walker,
        has_own_entries: bool,
    ) -> None:
        self._path, self._language, self._stage, self._settings = path, language, stage, settings
        self._own, self._has_own_entries = walker.source(path), has_own_entries
        self._given = given_macros(settings)
        search = include_search(path, language, settings.compile.include)
        # Planning does this for every shader on every edit, so each header is visited once.
        self._possible = walker.may_include(search, ("include", "__include"), self._given, visits=1)
        self._sources = list(self._possible.sources.values())
        """The file itself, and then all that it may include."""
        self._lacks_an_include = UNREADABLE in self._sources or any(
            directive.word == "include" for directive in self._possible.missing
        )
        self._macros = macro_tables(self._possible.sources, self._given)
        self._clear = list(filter(self._is_clear, self._own.entry_attributes))
        self._stated = [attribute for attribute in self._clear if attribute.stated]
        """The file's own `[shader]` attributes that need no preprocessor."""

    def _is_clear(self, attribute: Attribute) -> bool:
        """Returns whether an attribute's function and stage can be told without the preprocessor."""
        if attribute.unclear or not (attribute.function and has_known_stage(attribute)):
            return False
        return not (self._macros and any(word in table for table in self._macros for word in attribute.words))

    def _is_in_code(self, words: Iterable[str]) -> bool:
        """Returns whether any of `words` stands outside directives, or a macro that does may expand to it."""
        users = users_of(words, self._macros)
        return any(word in source.body and word in source.words for word in users for source in self._sources)

    @cached_property
    def _own_entries(self) -> list[str]:
        """The functions of `entries` that count as the file's own. The setting may stand over a whole set."""
        wanted = [name for name, _ in self._settings.entries]
        present = [name for name in wanted if re.search(rf"\b{name}\s*\(", self._own.code)]
        return wanted if self._has_own_entries or (self._stage and not present) else present

    @property
    def _other_entries(self) -> tuple[str, ...]:
        """The remaining functions of `entries`, which an include or a macro may give the file."""
        return tuple(name for name, _ in self._settings.entries if name not in self._own_entries)

    def _guess(self, sources: Sequence[Source], *, only_stated: bool = False) -> Answer:
        """Returns the answer that the text of `sources` suggests. `only_stated` counts only `[shader]`."""
        found = [a for source in sources for a in source.entry_attributes if a.stated or not only_stated]
        return Answer(
            tuple(attribute for attribute in found if attribute.function and stage_named(attribute.stage)),
            tuple(name for name in self._other_entries if any(declares(s.code, name) for s in sources)),
        )

    def stated(self) -> EntryPoints:
        """Returns the entry points by the settings, and by `[shader]` in the file and its parts alone."""
        if self._own.is_part:
            return EntryPoints(is_part=True)
        parts = [source for source in self._sources if source.is_part]
        return EntryPoints(*self._entries([self._guess([self._own, *parts], only_stated=True)]))

    def is_surely_shader(self) -> bool:
        """Returns whether the file has an entry point that no `#if` and no macro can take away."""
        defined = Counter(name for table in self._macros for name in table)
        sources = [source.unconditional for source in self._sources if defined[source.guard or ""] < 2]
        named = sum(bool(search.names) for source in sources for search in source.searches)
        if named < sum(len(source.searches) for source in self._sources):  # Some include may not be reached.
            sources = [source for source in sources if source is self._own.unconditional]
        guess = self._guess(sources)
        attributes = tuple(filter(self._is_clear, guess.attributes))
        functions = tuple(name for name in guess.functions if name not in defined)
        return bool(self._entries([Answer(attributes, functions)])[0])

    def entry_points(self, answers: Sequence[Answer] | None) -> EntryPoints:
        """Returns the entry points by the compiler's `answers`, one for each variant, or else by the text."""
        own, wanted = self._own, self._settings.entries
        attributed = tuple(dict.fromkeys(attribute.function for attribute in self._clear))
        if own.is_part:
            return EntryPoints(attributed=attributed, is_part=True)
        question = None if answers else self._question()
        entries, conditional = self._entries(known := answers or [self._guess(self._sources)])
        stated = (a.function for answer in known for a in (*self._stated, *answer.attributes) if a.stated)
        asked_for = {*stated, *dict(wanted), "main" if self._stage else None}
        has_own = self._own_entries if wanted else any(attribute.stated for attribute in own.entry_attributes)
        others_matter = (
            question
            or wanted
            or self._lacks_an_include
            or any(source.entry_attributes for source in self._sources[1:])
        )
        return EntryPoints(
            entries,
            conditional,
            question,
            unless_included=bool((entries or question) and not (self._stage or has_own)),
            included=frozenset(self._possible.sources.keys() - {self._path} if others_matter else ()),
            attributed=attributed,
            inferred=tuple(name for name, _ in entries if name and name not in asked_for),
            is_final=self._has_own_entries or bool(answers and not wanted),
        )

    def _question(self) -> Question | None:
        """Returns what to ask the compiler, or None if the text alone settles the entry points."""
        if self._settings.entries:
            functions, is_likely = self._other_entries, self._is_in_code(self._other_entries)
        else:
            functions, is_likely = ("main",), self._has_hidden_attributes()
        is_possible = self._possible.has_built_name or self._may_be_assembled() or self._has_unknown_macro()
        if not (is_likely or (functions and is_possible)):
            return None
        return Question(self._path, self._language, self._stage, self._settings, functions, is_likely)

    def _may_be_assembled(self) -> bool:
        """Returns whether macros may put an entry point's attribute or name together from parts.

        `CAT(num, threads)` pastes one, and `ATTRIBUTE(numthreads, 8)` gives one its brackets.
        """
        if not self._macros:
            return False
        if self._settings.entries:
            return may_paste(self._other_entries, self._sources, self._given)
        callers = (name for source in self._sources for name in source.attribute_callers)
        return (
            any(source.has_loose_attribute for source in self._sources)
            or any(name in table for name in callers for table in self._macros)
            or may_paste(
                [*NAMES, *users_of(self._attribute_macros, self._macros)], self._sources, self._given
            )
        )

    @cached_property
    def _attribute_macros(self) -> set[str]:
        """The macros, given or in any of the files, that have the name of an attribute in their text."""
        return macros_with_attributes(self._given).union(*(s.attribute_macros for s in self._sources))

    def _has_unknown_macro(self) -> bool:
        """Returns whether all that makes the file a shader may come from an include that cannot be found."""
        if not self._lacks_an_include or self._stage or self._own.entry_attributes or self._own_entries:
            return False
        names = re.findall(_MACRO_BY_ITSELF, self._own.body)
        return any(all(name not in table for table in self._macros) for name in names)

    def _has_hidden_attributes(self) -> bool:
        """Returns whether an include, an `#if` or a macro may give the file an entry point or change one."""
        if len(self._sources) == 1 and not self._macros and self._stated == self._own.entry_attributes:
            return False  # Most Slang files.
        names = {attribute.function for attribute in self._stated}
        for source in self._sources:
            for attribute in source.entry_attributes:
                is_default = attribute.function == "main" and self._stage and not (attribute.stated or names)
                is_plain = source is self._own and (attribute.stated or not attribute.conditional)
                if not (
                    (is_default or is_plain or attribute.function in names) and self._is_clear(attribute)
                ):
                    return True
        return self._is_in_code(self._attribute_macros)

    def _stages(self, answers: Sequence[Answer]) -> tuple[dict[str, str | None], dict[str, str | None]]:
        """Returns each function's stage by `[shader]`, and then each function's by the other attributes.

        Where branches of `#if` disagree, the stage is None: the compiler reads it in the one that is taken.
        """
        stated: dict[str, str | None] = {}
        implied: dict[str, str | None] = {}
        own = self._stated
        for attribute in own + [a for answer in answers for a in answer.attributes if a not in own]:
            stages = stated if attribute.stated else implied
            stage = stage_at(attribute.stage, self._path, attribute.line if attribute in own else None)
            stages[attribute.function] = stage if stages.get(attribute.function, stage) == stage else None
        return stated, implied

    def _entries(self, answers: Sequence[Answer]) -> tuple[Entries, tuple[str, ...]]:
        """Returns the entry points with their stages, and the names of those that some variant may lack."""
        stage, (stated, implied) = self._stage, self._stages(answers)
        if self._settings.entries:
            names = {*self._own_entries, *(name for answer in answers for name in answer.functions)}
            entries = [
                (name, given or stated.get(name) or stage or implied.get(name))
                for name, given in self._settings.entries
                if name in names
            ]
            sure = {name for name in names if all(name in answer.functions for answer in answers)}
            return tuple(entries), tuple(sorted(names - sure - set(self._own_entries)))
        found = dict(stated)
        # A generic function needs `-specialize`, so it takes `[shader]` or `entries` to ask for it.
        generic = {a.function for answer in answers for a in answer.attributes if a.generic}
        for name, own in implied.items():
            if name not in generic:
                # `[numthreads]` fits a task shader too.
                fits = stage and (name == "main" or (own, stage) == ("compute", "task"))
                found.setdefault(name, stage if fits else own)
        sure = set.intersection(
            *({a.function for a in answer.attributes if not a.conditional} for answer in answers)
        )
        if stage and "main" not in stated and (not found or self._has_main(answers)):
            found["main"] = stage
            sure.update(["main"] if len(found) == 1 else [])
        return tuple(found.items()), tuple(name for name in found if name not in sure)

    def _has_main(self, answers: Sequence[Answer]) -> bool:
        """Returns whether the file has a `main` that is an entry point beside its others.

        Beside functions with `[shader]`, a `main` that one of them calls is none.
        """
        if self._stated:
            return len(re.findall(r"\bmain\b", self._own.code)) == 1 and declares(self._own.code, "main")
        return any("main" in answer.functions for answer in answers) or self._is_in_code(["main"])


def left_out(files: Sequence[tuple[str, EntryPoints, bool]]) -> Iterator[Diagnostic]:
    """Yields a warning for each file with functions that have an entry point's attribute and get no module.

    `files` has each file's path, its entry points, and whether it counts by itself and not as an include.
    """
    missing = {path: dict.fromkeys(found.attributed) for path, found, _ in files if found.attributed}
    for path, found, counts in files:
        for covered in missing.keys() & {path, *found.included} if counts else ():
            for name in list(missing[covered]) if found.is_final else dict(found.entries):
                missing[covered].pop(name or "", None)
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
