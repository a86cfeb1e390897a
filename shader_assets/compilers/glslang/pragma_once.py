"""`#pragma once`, which glslang lacks, as an include guard that moves no line."""

import re
from collections.abc import Sequence

from shader_assets.source import text as sources
from shader_assets.source.text import Read

_PRAGMA = re.compile(rb"[ \t]*#[ \t]*pragma[ \t]+once[ \t]*")
_WORDS = re.compile(rb"pragma(.*?)once")


class Guards:
    """A build knows files by their bytes, so equal headers are one, unless they include different files."""

    def __init__(self, folders: Sequence[str], read: Read) -> None:
        self.repeated: dict[str, bytes] = {}
        """The guarded text of each header that was included again. The others compile as they are."""
        self._folders, self._read = folders, read
        self._headers: list[dict[str, bytes]] = []

    def guarded(self, path: str, text: bytes) -> bytes:
        """The text for one inclusion."""
        code = sources.live_code(text).split(b"\n") if b"once" in text else []
        if not (pragmas := [number for number, line in enumerate(code) if _PRAGMA.fullmatch(line)]):
            return text
        known = (
            n for n, paths in enumerate(self._headers) if self._are_equal(next(iter(paths)), path, set())
        )
        if is_new := (number := next(known, len(self._headers))) == len(self._headers):
            self._headers.append({})
        guard, lines = b"SHADER_ASSETS_ONCE_%d" % number, text.split(b"\n")
        for index in pragmas:
            lines[index] = _WORDS.sub(rb"define\1" + guard, lines[index], 1)
        # glslang ends a directive at CR, and counts only LF.
        self._headers[number][path] = b"#ifndef %s\r%s\n\n#endif\n" % (guard, b"\n".join(lines))
        if not is_new:
            self.repeated |= self._headers[number]
        return self._headers[number][path]

    def _are_equal(self, first: str, second: str, assumed: set[tuple[str, str]]) -> bool:
        if first == second or (first, second) in assumed:
            return True
        text, other = (sources.clean(self._read(path) or b"", path) for path in (first, second))
        if text != other:
            return False
        assumed.add((first, second))
        for name in (each.name for each in sources.references(text) if each.local):
            here, there = (sources.find(name, [path], self._folders, self._read) for path in (first, second))
            # A link to a file may stand where that file's includes cannot be found.
            if there and not (here and self._are_equal(here, there, assumed)):
                return False
        return True
