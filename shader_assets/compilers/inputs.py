"""Which files a compiler's program needs, found without reading those that it will not open.

Every read is a dependency, so a file under a false `#if` must stay unread. The conditions that are plain
enough are followed here, and the program asks for any other file by failing to find it. It would not ask if
a file that was copied for one include also fitted another, so each such search is made in the project too.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import product

from msgspec import Struct

from shader_assets import limits
from shader_assets.compilers import directives
from shader_assets.compilers.conditions import Macros
from shader_assets.compilers.directives import CODE, Directive, Header, Source, quoted
from shader_assets.errors import ShaderError
from shader_assets.source import text as sources
from shader_assets.source.text import Read

Chain = tuple[tuple[str, int], ...]
"""The file and line of each include that leads to a file, innermost first."""

_BUILT_NAME = re.compile(r"__has_include\s*\(\s*\w+\s*\(")
# For these the compilers fall back on files of their own, and so never ask.
_SUPPLIED = re.compile(r"(vk|dx|slang|experimental)/|(enable_if|type_traits|vector_utils)$")


class Search(Struct, frozen=True):
    """Where a compile starts, and how it looks for further files."""

    mains: tuple[str, ...]
    folders: tuple[str, ...]
    macros: Macros
    outward: bool = False
    """Whether `"file"` is also looked for beside the files that included the including one."""


class Inputs:
    """`on_code` is given each piece of code that is sure to be compiled, with the macros at that place."""

    def __init__(
        self, search: Search, read: Read, on_code: Callable[[str, Macros], None] | None = None
    ) -> None:
        self.search, self._read, self._on_code = search, read, on_code
        self.files: dict[str, bytes] = {}
        """As the program is to see them."""
        self.chains: dict[str, Chain] = {}
        """Of the files that are expected."""
        self.climb = 0
        """How many folders above the project a search may look."""
        self._in_folder = cache(lambda name, folder: sources.find(name, (), [folder], read))
        self._asked: set[str] = set()
        self._followed: set[tuple[str, int]] = set()
        self._unsure: set[tuple[str, int]] = set()
        """A directive is in both if its file is included twice, and its condition is known only once."""
        self._outer: dict[str, set[str]] = {}
        """The further folders in which each file's includes may be looked for."""
        self._unforeseen: set[str] = set()
        """The files that the program may enter by another way than the expected ones."""
        self._once: set[str] = set()
        self._visits = 0

    def gather(self) -> None:
        self.add_expected()
        self._add_rivals()

    def ask(self, name: str) -> bool:
        """Takes a name that the program could not find. Whether that adds a file."""
        before = len(self.files)
        self._asked.add(name := name.replace("\\", "/"))
        self.gather()
        if len(self.files) == before:  # No directive shows the name, as when a macro gives an import's.
            for path in list(self.files):
                self._add_possible(path, [Header(name)])
            self._add_rivals()
        return len(self.files) > before

    def add_expected(self) -> None:
        """Adds the main files, and what they include under conditions that are known to hold."""
        self._once, self._visits = set(), 0
        for path in self.search.mains:
            self._visit(path, (), [], self._first_macros())

    def _first_macros(self) -> dict[str, str | None]:
        return {"__cplusplus": None, **self.search.macros}

    def _source(self, path: str) -> Source:
        is_binary = path.endswith(".slang-module")
        if path not in self.files:
            data = self._read(path) or b""
            self.files[path] = data if is_binary else sources.clean_utf8(data, path)
        return directives.parse(b"" if is_binary else self.files[path])

    def _found(self, choices: Sequence[Header], near: Sequence[str]) -> Iterator[str]:
        """The files that fit, best first. Only as many are looked for as are taken."""
        for header in choices:
            for folder in (*(near if header.local else ()), *self.search.folders):
                if found := self._in_folder(header.name, folder):
                    yield found

    def _visit(self, path: str, chain: Chain, outer: list[str], macros: dict[str, str | None]) -> None:
        source, near = self._source(path), list(dict.fromkeys([posixpath.dirname(path), *outer]))
        self.chains.setdefault(path, chain)
        self._outer.setdefault(path, set()).update(outer)
        self._visits += 1
        if len(chain) > limits.INCLUDE_DEPTH or self._visits > limits.INCLUSIONS:
            self._unforeseen.add(path)
            return
        for each, is_sure in () if path in self._once else directives.reached(source, macros):
            if each.word == CODE:
                if is_sure and self._on_code:
                    self._on_code(each.rest, macros)
            elif (each.word, each.rest) == ("pragma", "once") and is_sure:
                self._once.add(path)
            elif each.word in ("include", "import") and (
                found := self._follow(path, each, is_sure, near, macros)
            ):
                further = ((path, each.line), *chain)
                if each.word == "include":
                    self._visit(found, further, near if self.search.outward else [], macros)
                elif found not in self.chains:
                    self._visit(found, further, [], self._first_macros())

    def _follow(
        self, path: str, each: Directive, is_sure: bool, near: list[str], macros: Macros
    ) -> str | None:
        """The file that a directive is expected to take in."""
        choices = each.headers or _through_macros(each.rest, macros)
        if choices and is_sure:
            self._followed.add((path, each.line))
        else:
            self._unsure.add((path, each.line))
            choices = choices or tuple(map(Header, sorted(self._asked)))
            if self._asked.isdisjoint(header.name for header in choices):
                return None
        return next(self._found(choices, near), None)

    def _add_rivals(self) -> None:
        """Makes each search that was not followed, if it could succeed in the copy."""
        state = None
        while state != (
            state := (len(self.files), len(self._unforeseen), sum(map(len, self._outer.values())))
        ):
            copied = set(map(posixpath.normpath, self.files))
            for path, choices, is_needed in list(self._other_searches()):
                near = [posixpath.dirname(path), *self._outer.get(path, ())]
                tried = [
                    _place(folder, header.name)
                    for header in choices
                    for folder in (*(near if header.local else ()), *self.search.folders)
                ]
                self.climb = max([self.climb, *(place.count("../") for place in tried)])
                # The program sees an absolute path without a copy.
                if is_needed or not copied.isdisjoint(tried) or any(place[0] == "/" for place in tried):
                    self._add_possible(path, choices)

    def _add_possible(self, path: str, choices: Sequence[Header]) -> None:
        """Adds where a search may end. Which outer folders come into it, and in what order, is unknown."""
        own, outer = posixpath.dirname(path), sorted(self._outer.get(path, ()))
        possible = [next(self._found(choices, [own]), None)]
        if outer and choices[0].local and not self._in_folder(choices[0].name, own):
            possible += [self._in_folder(choices[0].name, folder) for folder in outer]
        for found in filter(None, possible):
            self._source(found)
            self._unforeseen.add(found)
            if self.search.outward:
                self._outer.setdefault(found, set()).update([own, *outer])

    def _other_searches(self) -> Iterator[tuple[str, Sequence[Header], bool]]:
        """Each with the file that makes it, and whether to make it even if the copy has nothing that fits."""
        searches = [(path, each) for path in self.files for each in self._source(path).searches]
        foreseen = self._followed - self._unsure
        if tests := [(path, each) for path, each in searches if "__has_include" in each.rest]:
            yield from self._tests_for_files(tests)
        for path, each in searches:
            if (path, each.line) in foreseen and path not in self._unforeseen:
                continue
            if each.headers:
                yield (
                    path,
                    each.headers,
                    any(h.name in self._asked or _SUPPLIED.match(h.name) for h in each.headers),
                )
            elif each.word == "include":
                folders = [posixpath.dirname(path), *self._outer.get(path, ()), *self.search.folders]
                names = {header.name for header in self._in_macros()} | _names_within(folders, self.files)
                for name, local in product(sorted(names | self._asked), (True, False)):
                    yield path, [Header(name, local)], name in self._asked

    def _tests_for_files(
        self, tests: list[tuple[str, Directive]]
    ) -> Iterator[tuple[str, Sequence[Header], bool]]:
        for path, each in tests:
            if _BUILT_NAME.search(each.rest):
                raise ShaderError(
                    "__has_include cannot be tracked if a macro builds the name", path, each.line
                )
        # A macro may stand for the test, or for the name.
        in_macros = (
            self._in_macros()
            if any(each.word == "define" or not quoted(each.rest) for _, each in tests)
            else []
        )
        for path in self.files:
            conditions = [each.rest for each in self._source(path).directives if each.word in ("if", "elif")]
            for header in [*quoted("\n".join(conditions)), *in_macros] if conditions else ():
                yield path, [header], True

    def _in_macros(self) -> list[Header]:
        lines = (each for path in self.files for each in self._source(path).directives)
        texts = [each.rest for each in lines if each.word == "define"]
        return quoted("\n".join([*texts, *filter(None, self.search.macros.values())]))


@cache
def _place(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _names_within(folders: Collection[str], paths: Collection[str]) -> set[str]:
    """The names under which a search of `folders` finds one of `paths`."""
    starts = {f"{posixpath.normpath(folder)}/".removeprefix("./") for folder in folders}
    return {path.removeprefix(start) for start in starts for path in paths if path.startswith(start)}


def _through_macros(text: str, macros: Macros) -> tuple[Header, ...]:
    for _ in range(limits.INCLUDE_DEPTH):
        text = macros.get(text) or text
    return directives.included(text)
