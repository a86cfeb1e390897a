"""Type-checks a Slang file against imported modules that this worker has already checked, to save time.

A linkage is Slang's set of loaded modules. It knows a module by its name alone, and never looks at its file
again. So files share a linkage only if they have the same folder, options and imports in the same order, and
only after each look-up that loaded the modules has been made again, for the job's record, and has given the
same bytes.
"""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs

from shader_assets.compilers.slang import api, compiler
from shader_assets.compilers.unit import Unit
from shader_assets.source import lexer
from shader_assets.source.directives import Source
from shader_assets.source.text import Read

LINKAGES_KEPT = 4
FILES_IN_A_LINKAGE = 32
"""How many files a linkage checks before it is closed, since it frees nothing of them."""

_IMPORTER = "shader_assets_imports.slang"


class _Imports:
    """A Slang linkage that has loaded the modules of some `import` statements, with the look-ups it made.

    The linkage's first file is that of `importer`, and holds nothing but `statements`.
    """

    def __init__(self, importer: Unit, statements: bytes, read: Read) -> None:
        def with_importer(path: str) -> bytes | None:
            """Returns the `import` statements for the importer's path, and notes any other look-up."""
            if path == importer.path:
                return statements
            self._look_ups[path] = data = read(path)
            return data

        self._look_ups: dict[str, bytes | None] = {}
        self.linkage = api.Linkage(compiler.arguments(importer), with_importer)
        self.uses = 0

    def is_current(self, read: Read) -> bool:
        """Returns whether loading the modules again would find the same files, with the same bytes.

        The look-ups stop at the first change, so loading the modules afresh makes all of them too.
        """
        return all(read(path) == data for path, data in self._look_ups.items())


_kept: dict[tuple[Unit, bytes], _Imports] = {}
"""The linkages to use again, by importer and statements. The one used longest ago comes first."""


def _statements(unit: Unit, read: Read) -> bytes:
    """Returns a file's `import` statements after preprocessing.

    There are none if an `__include` may hide some.
    """
    text = read(unit.path) or b""
    if not (lexer.mentions(text, b"import") or lexer.mentions(text, b"include")):
        return b""
    code = api.preprocess(compiler.arguments(unit), read)[0] or b""
    imports = [] if b"__include" in code else Source(code.decode(errors="replace")).having("import")
    return "\n".join(f"import {statement.text};" for statement in imports).encode()


@contextmanager
def check(units: Sequence[Unit], read: Read) -> Iterator[api.Checked | None]:
    """Type-checks the Slang file of `units` with their entry points, and yields it, or None on any message.

    The linkage with its imports is kept for later files that have the same imports, and for this file's
    next edit.
    """
    first = units[0]
    further = [word for unit in units[1:] for word in compiler.entry_arguments(unit)]
    if not (statements := _statements(first, read)):
        with api.check([*compiler.arguments(first), *further], read) as checked:
            yield checked
        return
    path = posixpath.join(posixpath.dirname(first.path), _IMPORTER)
    key = structs.replace(first, path=path, entry=None, stage=None), statements
    if key in _kept and not _kept[key].is_current(read):
        _kept.pop(key).linkage.close()
    imports = _kept.pop(key, None) or _Imports(*key, read)
    imports.uses += 1
    try:
        if was_clean := imports.linkage.is_clean:
            words = [first.argument(), *compiler.entry_arguments(first), *further]
            with imports.linkage.check(words, read) as checked:
                yield checked
        else:
            yield None
        # Imports that have messages of their own are kept too, so that the next file gives up at once.
        if imports.linkage.is_clean == was_clean and imports.uses < FILES_IN_A_LINKAGE:
            _kept[key] = imports
    finally:
        if key not in _kept:
            imports.linkage.close()
    if len(_kept) > LINKAGES_KEPT:
        _kept.pop(next(iter(_kept))).linkage.close()
