"""Gives glslang `#pragma once`, which it lacks, as an include guard that moves no line."""

from functools import partial

from shader_assets.compilers.identities import Identities
from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.text import Read


class Guards:
    """The include guards of one compilation's `#pragma once` headers. All paths to one file share a guard."""

    def __init__(self, read: Read) -> None:
        self.repeated: dict[str, bytes] = {}
        """The guarded text of each header that was included again. The others compile as they are."""
        self._identities = Identities(read)
        self._headers: dict[str, tuple[int, dict[str, bytes]]] = {}
        """By a header's first path: its guard's number, and its guarded text under each of its paths."""

    def guarded(self, path: str, text: bytes) -> tuple[bytes, bool]:
        """Returns a header's text for one inclusion, with an include guard if it has `#pragma once`.

        The second result says whether the header has had that guard before.
        """
        pragmas = parse(text).having("pragma") if lexer.mentions(text, b"once") else ()
        if not (lines := [pragma.line for pragma in pragmas if pragma.text == "once"]):
            return text, False
        first = self._identities.first_path(path, text)
        number, texts = self._headers.setdefault(first, (len(self._headers), {}))
        is_repeated = bool(texts)
        if path not in texts:
            guard = f"SHADER_ASSETS_ONCE_{number}"
            define = partial(lexer.replace_words, replacements={"pragma": "define", "once": guard})
            text = lexer.rewrite(text, dict.fromkeys(lines, define))
            # glslang ends a directive at CR, and counts only LF.
            texts[path] = b"#ifndef %s\r%s\n\n#endif\n" % (guard.encode(), text)
        if is_repeated:
            self.repeated |= texts
        return texts[path], is_repeated
