"""Chooses the files to copy for a compiler's program, without reading those that it will not open.

Every read is a dependency, so a file under a false `#if` must stay unread. The include walker follows the
conditions that are plain enough, and the program asks for any other file by failing to find it. It would not
ask if a file that was copied for one include also fitted another, although the project has a nearer file for
that one. So each such look-up is made in the project too.

Each file that the program asks for costs a run. So once it has asked for several, it gets all that it may
include, and those become dependencies.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from itertools import product

from shader_assets.errors import ShaderError
from shader_assets.source.directives import MODULE_STATEMENTS, Directive, file_names
from shader_assets.source.includes import COMPILED_MODULE, UNREADABLE, Search, Walker
from shader_assets.source.text import Read, clean_utf8, joined

_MOST_ASKED = 8
_WORDS = ("include", *MODULE_STATEMENTS)
_BUILT_NAME = re.compile(r"__has_include\s*\(\s*\w+\s*\(")
# For these the compilers fall back on files of their own, and so never ask.
_SUPPLIED = re.compile(r"(vk|dx|slang|experimental)/|(enable_if|type_traits|vector_utils)$")

_LookUp = tuple[str, Directive, bool]
"""A file, one of its directives, and whether to look for its file even if the copy has nothing that fits."""


class Inputs:
    """The files for one run of DXC or slangc. Call `gather` first, and `ask` for each file that it misses."""

    def __init__(self, search: Search, read: Read) -> None:
        self.search, self._walker = search, Walker(read)
        self.climb = 0
        """How many folders above the project a look-up may reach."""
        self._sources = self._walker.sources
        self._asked: set[str] = set()
        self._decided: set[tuple[str, int]] = set()
        """The file and line of each include that the walker has followed."""
        self._outer: dict[str, set[str]] = {}
        """The further folders in which each file's includes may be looked for."""
        self._unforeseen: set[str] = set()
        """The files that the program may enter by another way than the walker did."""

    @property
    def files(self) -> dict[str, bytes]:
        """The files so far, by path, as the program is to see them."""
        files = {path: self._walker.read(path) or b"" for path in self._sources}
        return {p: data if p.endswith(COMPILED_MODULE) else clean_utf8(data, p) for p, data in files.items()}

    def gather(self) -> None:
        """Adds the main files, what they are known to include, and what another copied file would hide."""
        certain = self._walker.must_include(self.search, self._asked)
        self._decided = certain.decided
        for path, folders in certain.outer.items():
            self._outer.setdefault(path, set()).update(folders)
        self._add_hidden_files()

    def ask(self, name: str) -> bool:
        """Looks for a file that the program could not find, and returns whether that adds any file."""
        before = len(self._sources)
        self._asked.add(name := name.replace("\\", "/"))
        if len(self._asked) == _MOST_ASKED:
            self._asked.update(self._possible_names())
        self.gather()
        if len(self._sources) == before:  # No directive shows the name, as when a macro gives an import's.
            for path in list(self._sources):
                self._add_possible(path, _include(name, True))
            self._add_hidden_files()
        return len(self._sources) > before

    def _possible_names(self) -> list[str]:
        """Returns the names of all includes and imports under any condition.

        There are none if a file would raise an error, since the program may never open that one.
        """
        sources = Walker(self._walker.read).may_include(self.search, _WORDS, {}).sources.values()
        if any(source is UNREADABLE or _BUILT_NAME.search(source.code) for source in sources):
            return []
        return [name for source in sources for directive in source.searches for name in directive.names]

    def _add_hidden_files(self) -> None:
        """Makes in the project each look-up that the walker left out and that could succeed in the copy."""
        state = None
        while state != (
            state := (len(self._sources), len(self._unforeseen), sum(map(len, self._outer.values())))
        ):
            copied = set(map(posixpath.normpath, self._sources))
            for path, directive, is_needed in list(self._open_look_ups()):
                places = product(self.search.folders_for(directive, self._near(path)), directive.names)
                tried = [posixpath.normpath(joined(*place)) for place in places]
                self.climb = max([self.climb, *(place.count("../") for place in tried)])
                # The program sees an absolute path without a copy.
                if is_needed or not copied.isdisjoint(tried) or any(map(os.path.isabs, tried)):
                    self._add_possible(path, directive)

    def _near(self, path: str) -> tuple[str, ...]:
        """Returns a file's own folder, and then those of all the files that may include it."""
        return posixpath.dirname(path), *sorted(self._outer.get(path, ()))

    def _add_possible(self, path: str, directive: Directive) -> None:
        """Adds each file that a directive in `path` may find, by way of any of its outer including files."""
        own, *outer = self._near(path)
        find, name = self._walker.find, directive.names[:1]
        possible = [find(directive.names, self.search.folders_for(directive, (own,)))]
        if outer and directive.local and not find(name, (own,)):
            possible += [find(name, (folder,)) for folder in outer]
        for found in filter(None, possible):
            self._walker.source(found)
            self._unforeseen.add(found)
            if self.search.outward:
                self._outer.setdefault(found, set()).update([own, *outer])

    def _open_look_ups(self) -> Iterator[_LookUp]:
        """Yields the look-ups that the program may make, other than those that the walker has decided."""
        yield from self._presence_tests()
        for path, source in self._sources.items():
            for directive in source.searches:
                if (path, directive.line) in self._decided and path not in self._unforeseen:
                    continue
                if names := directive.names:
                    yield path, directive, any(name in self._asked or _SUPPLIED.match(name) for name in names)
                    continue
                copied = _names_within(self.search.folders_for(directive, self._near(path)), self._sources)
                possible = {name for name, _ in self._names_in_macros()} | copied | self._asked
                for name, local in product(sorted(possible), (True, False)):
                    yield path, _include(name, local), name in self._asked

    def _presence_tests(self) -> Iterator[_LookUp]:
        """Yields a look-up for each name that `__has_include` may test. The program never asks for those."""
        tests = [
            (path, directive)
            for path, source in self._sources.items()
            for directive in (source.directives if "__has_include" in source.code else ())
            if "__has_include" in directive.text
        ]
        for path, test in tests:
            if _BUILT_NAME.search(test.text):
                raise ShaderError(
                    "__has_include cannot be tracked if a macro builds the name", path, test.line
                )
        # A macro may hold the test, or the name.
        has_macro = any(test.word == "define" or not file_names(test.text) for _, test in tests)
        in_macros = self._names_in_macros() if has_macro else []
        for path, source in self._sources.items() if tests else ():
            conditions = "\n".join(condition.text for condition in source.having("if", "elif"))
            for name, local in [*file_names(conditions), *in_macros] if conditions else ():
                yield path, _include(name, local), True

    def _names_in_macros(self) -> list[tuple[str, bool]]:
        """Returns the name of each `"file"` and `<file>` in any macro so far, and whether it is in quotes."""
        texts = [define.text for source in self._sources.values() for define in source.having("define")]
        return file_names("\n".join([*texts, *filter(None, self.search.macros.values())]))


def _include(name: str, local: bool) -> Directive:
    """Returns an `#include` of this name, for a look-up that no directive spells out.

    With `local` it is `#include "name"`, and otherwise `#include <name>`.
    """
    return Directive("include", "", 0, (name,), local)


def _names_within(folders: Collection[str], paths: Collection[str]) -> set[str]:
    """Returns the names under which a search of `folders` finds one of `paths`."""
    starts = {f"{posixpath.normpath(folder)}/".removeprefix("./") for folder in folders}
    return {path.removeprefix(start) for start in starts for path in paths if path.startswith(start)}
