"""Tells most variants apart in a fraction of the time that starting DXC's preprocessor takes."""

import hashlib
from functools import lru_cache

from shader_assets.source import lexer
from shader_assets.source.includes import Search, Walker
from shader_assets.source.macros import Macros
from shader_assets.source.text import Read

_words = lru_cache(maxsize=4096)(lexer.words)


def outline(search: Search, read: Read) -> str:
    """Returns a hash of the code that is sure to be compiled, and of the macros that this code uses.

    Variants with different hashes are compiled separately. Equal hashes prove nothing.
    """
    hasher = hashlib.sha256()

    def add(code: str, macros: Macros) -> None:
        """Hashes a stretch of code, and the macros that it uses directly or through others."""
        used: dict[str, str] = {}
        for text in (texts := [code]):
            for name in sorted(_words(text).intersection(macros).difference(used)):
                if (value := macros[name]) is not None:
                    used[name] = value
                    texts.append(value)
        hasher.update(f"{code}{used}".encode())

    Walker(read).must_include(search, on_code=add)
    return hasher.hexdigest()
