"""Tells a link to a header from a copy of it, as `#pragma once` must."""

import sys

from shader_assets.source.text import Read
from shader_assets.tracking.probes import probe
from shader_assets.tracking.recorder import REAL_PATH


class Identities:
    """The files that one compilation has met. Only files with equal text cost a look at where they lead."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._by_text: dict[bytes, str] = {}
        self._by_file: dict[tuple[bytes, bytes], str] = {}
        """By text and real path, for the texts that were met under several paths."""

    def first_path(self, path: str, text: bytes) -> str:
        """Returns the path under which the file at `path`, which holds `text`, was first met."""
        if (first := self._by_text.setdefault(text, path)) == path:
            return path
        self._by_file.setdefault((text, self._real(first)), first)
        return self._by_file.setdefault((text, self._real(path)), path)

    def _real(self, path: str) -> bytes:
        """Returns a path without links, in a form that is the same for every spelling of it."""
        real = self._read(probe(REAL_PATH, path)) or path.encode(errors="replace")
        return real.lower() if sys.platform == "darwin" else real  # Windows gives the file's own letter case.
