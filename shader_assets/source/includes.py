"""Walks from a shader to the files that it includes and imports, without running a compiler.

The walker answers two questions. Which files may the shader include, under any defines? Discovery, lineage
and `init` ask that. Which files must one compilation include? The compilers' programs need that, since a
file that is read for them becomes a dependency.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from msgspec import Struct, structs

from shader_assets import limits
from shader_assets.base import memo
from shader_assets.errors import ShaderError
from shader_assets.source import directives
from shader_assets.source.directives import MODULE_STATEMENTS, Definitions, Directive, Source
from shader_assets.source.macros import UNSURE, Macros, expansions, merged, reached, users_of
from shader_assets.source.text import Read, clean, joined, narrowed, shortest

Chain = tuple[tuple[str, int], ...]
"""The file and line of each include that leads to a file, innermost first."""

COMPILED_MODULE = ".slang-module"
"""The file ending of a module that Slang has compiled, which is binary."""
UNREADABLE = Source("")
"""What `Possible.sources` has for a file that cannot be read. A compiler reports it, if it comes to it."""

_folder_of = lru_cache(maxsize=4096)(posixpath.dirname)
_PROSE_OR_FENCE = r"(?m)^ {0,3}(`{3,}|~{3,})(.*)((?s:.*?))(?:^ {0,3}\1.*|\Z)|^(?! {4}|\t).+"


class Search(Struct, frozen=True):
    """Where a compilation starts, and how it looks for further files."""

    mains: tuple[str, ...]
    folders: tuple[str, ...]
    """The include folders, in order."""
    macros: Macros = {}
    """Those that are defined at the start."""
    outward: bool = False
    """Whether `"file"` is also looked for beside the outer including files, as glslang and DXC do."""

    def folders_for(self, directive: Directive, near: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the folders in which a directive looks for its file, in order.

        `near` are the folders of the directive's own file and of those that included it, innermost first.
        """
        return (near if directive.local else ()) + self.folders

    def near(self, path: str, directive: Directive, near: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the `near` folders for the file at `path`, from those of the directive that found it."""
        outer = near if self.outward and directive.word == "include" else ()
        return tuple(dict.fromkeys([_folder_of(path), *outer]))


class Possible(Struct):
    """The files that a shader may include under some defines: itself first, then the nearest first."""

    sources: dict[str, Source] = {}
    chains: dict[str, Chain] = {}
    """The shortest chain of includes to each file."""
    missing: list[Directive] = []
    """The directives whose file was not found."""
    has_built_name: bool = False
    """Whether a macro with parameters gives the name of an include."""


class Certain(Struct):
    """The files that one compilation is known to include."""

    chains: dict[str, Chain] = {}
    """The first chain of includes to each file, in the compiler's order."""
    outer: dict[str, set[str]] = {}
    """For each file, the folders of the outer including files in which its includes are looked for."""
    decided: set[tuple[str, int]] = set()
    """The file and line of each include or import that was followed wherever it may be reached."""


def candidates(name: str, includers: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Returns the paths to try for an include, in order: beside each of `includers`, then in `folders`."""
    places = [*map(posixpath.dirname, includers), *folders]
    return list(dict.fromkeys(posixpath.normpath(joined(place, name)) for place in places))


def find(names: Iterable[str], folders: Sequence[str], read: Read) -> str | None:
    """Returns the path of the first file that exists, trying each name in all the folders before the next."""
    paths = (shortest(joined(folder, name), read) for name in names for folder in folders)
    return next((path for path in paths if read(path) is not None), None)


def slang_in_markdown(text: str) -> str:
    """Returns the code blocks that Slang compiles in a `.slang.md` file. Every line keeps its number."""

    def code(match: re.Match[str]) -> str:
        """Returns the content of a fenced block of Slang, and only the line ends of any other text."""
        is_slang = match[1] and match[2].strip() in ("", "slang")
        return match[3] if is_slang else "\n" * match[0].count("\n")

    return re.sub(_PROSE_OR_FENCE, code, text)


class Walker:
    """Follows includes and imports. It parses a file and makes a look-up once, however many shaders ask."""

    def __init__(self, read: Read) -> None:
        self.read = read
        self.sources: dict[str, Source] = {}
        """The files that have been parsed so far."""
        self._in_folder = cache(lambda name, folder: find([name], [folder], read))
        self._all_found = cache(self._find_all)
        self._askers: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        """For the names of each directive, the shaders for which `may_include` looked for them."""

    def source(self, path: str) -> Source:
        """Returns a file, parsed. Raises ShaderError if it cannot be read or is not text."""
        if path not in self.sources:
            text = b"" if path.endswith(COMPILED_MODULE) else clean(self.read(path) or b"", path)
            if path.endswith(".slang.md"):
                text = slang_in_markdown(text.decode(errors="replace")).encode()
            self.sources[path] = directives.parse(text)
        return self.sources[path]

    def find(self, names: tuple[str, ...], folders: tuple[str, ...]) -> str | None:
        """Returns the path of the first file that has one of `names` in one of `folders`, if any."""
        for name in names:
            for folder in folders:
                if path := self._in_folder(name, folder):
                    return path
        return None

    def forget(self, path: str) -> set[str]:
        """Drops what is known of a file that has changed, and returns the shaders that may have sought it."""
        self.sources.pop(path, None)
        self._in_folder.cache_clear()
        self._all_found.cache_clear()
        name = posixpath.basename(path)
        return {
            shader for names, askers in self._askers.items() if name in "/".join(names) for shader in askers
        }

    def may_include(
        self, search: Search, words: Collection[str], given: Definitions, visits: int = 8
    ) -> Possible:
        """Returns the files that the search's first main file may reach, whatever its conditions come to.

        `words` are the directives to follow, such as `include` and `import`. Where a macro gives a name,
        each definition counts that is `given` or that any of the files has. This never fails.

        In an `outward` search, a header may find other files when it is reached by way of other folders. The
        number of such ways can grow exponentially, so each header gets at most this many `visits`, and only
        one where the folders have no other file for it to find.
        """
        main = search.mains[0]
        if not ((source := self.source_if_readable(main)).searches or source.macros):
            return Possible({main: source}, {main: ()})
        possible, known = self._walk(search, words, {}, 1), 0
        while known < (known := len(possible.sources)):
            computed, has_built_name = through_macros(possible.sources, words, given)
            if visits > 1 and search.outward and (computed or self._may_find_more(search, possible)):
                possible = self._walk(search, words, computed, visits)
            elif computed:
                possible = self._walk(search, words, computed, 1)
            possible.has_built_name = has_built_name
        return possible

    def may_mention(self, search: Search, word: bytes) -> bool:
        """Returns whether a word stands anywhere in the files that the first main file names in includes.

        It lexes nothing, and so is far quicker than `may_include`, which it spares most files.
        """
        main = search.mains[0]
        seen = {main}
        for path in (found := [main]):
            try:
                names, has_word = _skimmed(self.read(path) or b"", word)
            except ShaderError:
                continue
            if has_word:
                return True
            for name in names:
                self._askers[(name,)].add(main)
                folders = (_folder_of(path), _folder_of(main), *search.folders)
                for other in self._all_found((name,), folders):
                    if other not in seen:
                        seen.add(other)
                        found.append(other)
        return False

    def _may_find_more(self, search: Search, possible: Possible) -> bool:
        """Returns whether an include might find a further file if its header were reached in another way."""
        folders = {*map(_folder_of, possible.sources), *search.folders}
        not_beside = {
            include.names
            for path, source in possible.sources.items()
            for include in source.includes
            if include.local and not self._all_found(include.names, (_folder_of(path),))
        }
        if len(not_beside) * len(folders) > 64 * len(possible.sources):
            return True  # To walk again costs less than to try each name in each folder.
        found = (self._all_found(names, (folder,)) for names in not_beside for folder in folders)
        return any(path not in possible.sources for paths in found for path in paths)

    def _walk(
        self,
        search: Search,
        words: Collection[str],
        computed: Mapping[str, list[Directive]],
        most_visits: int,
    ) -> Possible:
        """Returns the files that the directives with one of `words` lead to, following them breadth first.

        `computed` has further directives for each file, which macros may make.
        """
        main = search.mains[0]
        possible = Possible({main: self.source_if_readable(main)}, {main: ()})
        visits: dict[str, list[tuple[str, ...]]] = {main: [(posixpath.dirname(main),)]}
        for path, near in (queue := [(main, visits[main][0])]):
            for directive in (*possible.sources[path].searches, *computed.get(path, ())):
                if not (directive.names and directive.word in words):
                    continue
                self._askers[directive.names].add(main)
                found = self._all_found(directive.names, search.folders_for(directive, near))
                if not found:
                    possible.missing.append(directive)
                for other in found:
                    if other not in visits:
                        visits[other], possible.sources[other] = [], self.source_if_readable(other)
                        possible.chains[other] = ((path, directive.line), *possible.chains[path])
                    # By way of other folders, the same header may find other files.
                    if len(visits[other]) < most_visits and (possible.sources[other].searches or computed):
                        other_near = search.near(other, directive, near)
                        if other_near not in visits[other]:
                            visits[other].append(other_near)
                            queue.append((other, other_near))
        return possible

    def _find_all(self, names: tuple[str, ...], folders: tuple[str, ...]) -> list[str]:
        """Returns the path of the first file with one of `names` in `folders`, as a list that may be empty.

        An unreadable file counts too. A precompiled Slang module is followed by its source, if that is found.
        """
        try:
            found = self.find(names, folders)
        except ShaderError as error:
            found = error.diagnostics[0].path
        if found and found.endswith(COMPILED_MODULE):
            sources = tuple(name for name in names if not name.endswith(COMPILED_MODULE))
            return [found, *self._find_all(sources, folders)]
        return [found] if found else []

    def source_if_readable(self, path: str) -> Source:
        """Returns a file, parsed, or `UNREADABLE` if it cannot be read or is not text."""
        try:
            return self.source(path)
        except ShaderError:
            return UNREADABLE

    def must_include(self, search: Search, asked: Collection[str] = ()) -> Certain:
        """Returns the files that a compilation includes under conditions that are known to hold.

        No other file is read. An include that only the compiler can decide is followed if the compiler has
        `asked` for its name. Raises ShaderError for a file that cannot be read.
        """
        certain, once, undecided = Certain(), set[str](), set[tuple[str, int]]()
        visits, first_macros = 0, {"__cplusplus": None, **search.macros}

        def visit(path: str, chain: Chain, near: tuple[str, ...], macros: dict[str, str | None]) -> None:
            """Goes through one inclusion of a file, and visits each file that it is known to include.

            `chain` has the file and line of each include that led here. `near` are the folders in which its
            quoted includes are sought first. `macros` are those defined so far, and are updated in place.
            """
            nonlocal visits
            source = self.source(path)
            certain.chains.setdefault(path, chain)
            certain.outer.setdefault(path, set()).update(near[1:])
            if path in once or macros.get(source.guard or "") not in (None, UNSURE):
                return
            visits += 1
            if len(chain) > limits.INCLUDE_DEPTH or visits > limits.INCLUSIONS:
                undecided.update((path, directive.line) for directive in source.searches)
                return
            for directive, is_sure in reached(source, macros):
                if (directive.word, directive.text) == ("pragma", "once") and is_sure:
                    once.add(path)
                elif directive.word == "include" or directive.word in MODULE_STATEMENTS:
                    named = directive if directive.names else with_name(directive, macros)
                    is_decided = is_sure and bool(named.names)
                    (certain.decided if is_decided else undecided).add((path, directive.line))
                    names = named.names or tuple(sorted(asked))
                    if not (is_decided or any(name in asked for name in names)):
                        continue
                    found = self.find(names, search.folders_for(named, near))
                    # A module is compiled once, and sees none of its importer's macros.
                    if found and (named.word == "include" or found not in certain.chains):
                        inner = macros if named.word == "include" else dict(first_macros)
                        visit(found, ((path, named.line), *chain), search.near(found, named, near), inner)

        for main in search.mains:
            visit(main, (), (posixpath.dirname(main),), dict(first_macros))
        return structs.replace(certain, decided=certain.decided - undecided)


@memo.by_text
def _skimmed(data: bytes, word: bytes) -> tuple[list[str], bool]:
    """Returns the file names after each `include` in a file, also in comments, and whether it has a word."""
    names = re.findall(rb'include\s*["<]([^">\n]+)', data := narrowed(data))
    return [name.decode(errors="replace").replace("\\", "/") for name in names], word in data


def with_name(include: Directive, macros: Macros) -> Directive:
    """Returns an `#include MACRO` with the file's name put in, if macros without parameters give one."""
    text = include.text
    for _ in range(limits.INCLUDE_DEPTH):
        text = macros.get(text) or text
    return directives.include(text, include.line)


def through_macros(
    sources: Mapping[str, Source], words: Collection[str], given: Definitions
) -> tuple[dict[str, list[Directive]], bool]:
    """Returns, by file, the includes and module statements that macros may make, with their files' names.

    `words` are the directives to follow, such as `include` and `import`. Each definition of a macro counts
    that is `given` or that any of `sources` has. The second result says whether a macro with parameters gives
    the name of an include.
    """
    importing: set[str] = set()
    if any(source.has_statement_in_macro for source in sources.values()):
        importing = set(users_of(MODULE_STATEMENTS, macro_tables(sources, given))) - set(MODULE_STATEMENTS)
    uses = [
        (path, *use) for path, source in sources.items() for use in _open_to_macros(source, words, importing)
    ]
    tables = macro_tables(sources, given) if uses else []
    if len(uses) * len(tables) > sum(map(len, tables)):  # Merging is quicker than asking each for each use.
        tables = [merged(tables)]
    computed: dict[str, list[Directive]] = {}
    has_built_name = False
    for path, line, text in uses:
        texts = expansions(text, tables)
        has_built_name |= text.startswith("#") and any("(" in expansion for expansion in texts)
        made = (found for expansion in texts[1:] for found in Source(expansion).searches)
        for found in (found for found in made if found.names):
            computed.setdefault(path, []).append(structs.replace(found, line=line))
    return computed, has_built_name


def macro_tables(sources: Mapping[str, Source], given: Definitions) -> list[Definitions]:
    """Returns the macros that are `given` and those of each file, leaving out the empty tables."""
    return [table for table in (given, *(source.macros for source in sources.values())) if table]


def _open_to_macros(source: Source, words: Collection[str], importing: set[str]) -> Iterator[tuple[int, str]]:
    """Yields the line and text of each directive or macro call in a file that may expand to a file's name.

    `importing` are the macros that may expand to a whole module statement.
    """
    for directive in source.searches:
        if directive.word in words and directive.text[:1] not in '"<':
            form = "#{} {}" if directive.word == "include" else "{} {};"
            yield directive.line, form.format(directive.word, directive.text)
    for name in sorted(importing & source.words) if importing else ():
        for use in re.finditer(rf"\b{name}\b(?:\s*\([^;{{}}\n]*\)|[^;{{}}\n]*)", source.body):
            yield source.body.count("\n", 0, use.start()) + 1, f"{use[0]};"
