"""HLSL and Slang files, and what each takes in. A header is scanned once, however many shaders include it."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from shader_assets.errors import ShaderError
from shader_assets.project import marks
from shader_assets.source import text as sources
from shader_assets.source.text import Read, Reference

_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)")
_ATTRIBUTE = re.compile(rb"(?i)\b(?:%b)\s*(?:\(|$)" % b"|".join(marks.ATTRIBUTE_NAMES))
_IMPLEMENTING = re.compile(rb'(?:^|;)\s*implementing\b\s*(?:"[^"\n]+"|[\w.\s]+)\s*;', re.MULTILINE)

_Search = tuple[str, tuple[str, ...]]
"""A name, and the folders to try."""


class Text:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.code = code = sources.live_code(sources.clean(data, path))
        self.marks = list(marks.find(code))
        self.is_part = b"implementing" in code and bool(_IMPLEMENTING.search(code))
        mentions = code.count(b"include")
        self.includes = sources.includes(code) if mentions else []
        has_more = mentions > len(self.includes)
        self.parts = list(chain(*sources.modules(code, b"__include"))) if has_more else []
        self.macro_includes: list[bytes] = sources.MACRO_INCLUDE.findall(code) if has_more else []
        self.macros: dict[bytes, list[bytes]] = {}
        """Each one's texts, with any parameters."""
        for name, text in _DEFINE.findall(code):
            self.macros.setdefault(name, []).append(text)
        self.marking_macros = marking(self.macros) if self.macros else set()

    @cached_property
    def words(self) -> set[bytes]:
        """Outside directives."""
        return set(re.findall(rb"\w+", marks.without_directives(self.code)))


def marking(macros: dict[bytes, list[bytes]]) -> set[bytes]:
    """The macros that hold the name of an entry point's attribute."""
    return {name for name, texts in macros.items() if any(map(_ATTRIBUTE.search, texts))}


class Texts:
    def __init__(self, read: Read) -> None:
        self.read = read
        self._texts: dict[str, Text] = {}
        self._found: dict[_Search, Text | None] = {}
        self._searches: dict[str, set[_Search]] = {}
        """Those that looked at each path."""
        self._searchers: dict[_Search, set[str]] = {}

    def text(self, path: str) -> Text:
        if path not in self._texts:
            self._texts[path] = Text(path, self.read(path) or b"")
        return self._texts[path]

    def taken_in(
        self, main: Text, folders: tuple[str, ...], further: Sequence[Reference] = ()
    ) -> tuple[list[Text], bool]:
        """`main`, then all that it may include under some defines. And whether an include is missing.

        An include through a macro may be any of `further`.
        """
        lacks_one = False
        found = [main]
        near: dict[str, tuple[str, ...]] = {main.path: (posixpath.dirname(main.path),)}
        for text in found:
            for each in (*text.includes, *text.parts, *(further if text.macro_includes else ())):
                other = self._find(
                    main.path, (each.name, near[text.path] + folders if each.local else folders)
                )
                lacks_one |= not other and each in text.includes
                if other and other.path not in near:
                    near[other.path] = tuple(dict.fromkeys([posixpath.dirname(other.path), *near[text.path]]))
                    found.append(other)
        return found, lacks_one

    def _find(self, searcher: str, search: _Search) -> Text | None:
        self._searchers.setdefault(search, set()).add(searcher)
        if search not in self._found:

            def read(path: str) -> bytes | None:
                self._searches.setdefault(path, set()).add(search)
                return self.read(path)

            name, folders = search
            try:
                path = sources.find(name, (), folders, read)
                self._found[search] = self.text(path) if path else None
            except ShaderError:  # The compiler reports it, if it comes to that file.
                self._found[search] = None
        return self._found[search]

    def forget(self, path: str) -> set[str]:
        """Gives the files that have looked for this one."""
        self._texts.pop(path, None)
        for search in (searches := self._searches.get(path, set())):
            self._found.pop(search, None)
        return {searcher for search in searches for searcher in self._searchers[search]}
