"""Gives glslang `#pragma once`, which it lacks, as an include guard that moves no line."""

import posixpath
from collections.abc import Sequence
from functools import partial

from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.includes import find
from shader_assets.source.text import Read, clean


class Guards:
    """The include guards of one compilation's `#pragma once` headers.

    A build knows files by their bytes. So equal headers share a guard, unless they include different files.

    `folders` are the include folders, and `read` gives the bytes of a file.
    """

    def __init__(self, folders: Sequence[str], read: Read) -> None:
        self.repeated: dict[str, bytes] = {}
        """The guarded text of each header that was included again. The others compile as they are."""
        self._folders, self._read = folders, read
        self._headers: list[dict[str, bytes]] = []

    def guarded(self, path: str, text: bytes) -> bytes:
        """Returns a header's text for one inclusion, with an include guard if it has `#pragma once`."""
        pragmas = parse(text).having("pragma") if lexer.mentions(text, b"once") else ()
        if not (lines := [pragma.line for pragma in pragmas if pragma.text == "once"]):
            return text
        known = (
            n for n, paths in enumerate(self._headers) if self._are_equal(next(iter(paths)), path, set())
        )
        if is_new := (number := next(known, len(self._headers))) == len(self._headers):
            self._headers.append({})
        guard = f"SHADER_ASSETS_ONCE_{number}"
        define = partial(lexer.replace_words, replacements={"pragma": "define", "once": guard})
        text = lexer.rewrite(text, dict.fromkeys(lines, define))
        # glslang ends a directive at CR, and counts only LF.
        self._headers[number][path] = b"#ifndef %s\r%s\n\n#endif\n" % (guard.encode(), text)
        if not is_new:
            self.repeated |= self._headers[number]
        return self._headers[number][path]

    def _are_equal(self, first: str, second: str, assumed: set[tuple[str, str]]) -> bool:
        """Returns whether two paths are one header: their texts are equal, and so are their includes.

        `assumed` has the pairs that are already being compared, which ends a cycle of includes.
        """
        if first == second or (first, second) in assumed:
            return True
        text, other = (clean(self._read(path) or b"", path) for path in (first, second))
        if text != other:
            return False
        assumed.add((first, second))
        for names in (include.names for include in parse(text).includes if include.local):
            here, there = (
                find(names, [posixpath.dirname(path), *self._folders], self._read) for path in (first, second)
            )
            # A link to a file may stand where that file's includes cannot be found.
            if there and not (here and self._are_equal(here, there, assumed)):
                return False
        return True
