"""Serves glslang's includes, and turns its log into diagnostics with files, lines and include chains."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import Struct

from shader_assets import limits
from shader_assets.compilers.glslang.pragma_once import Guards
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.includes import Chain, candidates, find
from shader_assets.source.text import IF_NOT_FOUND, Read, clean, shortest

LineMap = Callable[[str, int], tuple[str, int]]
"""A function from glslang's name for a file and a line there, to the source's own name and line."""

_MESSAGE = re.compile(
    r"^(ERROR|WARNING|[A-Z ]+ERROR|error|warning|Missing functionality): (.*)(?:\n {4}(\w+)\()?", re.MULTILINE
)
"""A message's level and text, and the function that a message of the linker names on its next line."""
_PLACED = re.compile(r"(.*?):(\d+): (.*)")
_NOISE = re.compile(
    r"compilation errors\.|compilation terminated|Could not process include directive"
    r"|'#pragma once' : not implemented"
)
_UNNUMBERED = re.compile(r"requires? layout\(binding=X\)|requires location for user input")
_LINE = re.compile(rb'#line (\d+)(?: "(.*)"| (\d+))?')
_SWIZZLED_NUMBER = re.compile(rb"\.(?<=\d\.)(?=[xrs])")
_MAIN = "0"
_AUTO_BIND = "; write it in the source, or set `auto_bind = true`"
_NOT_IN_A_LIBRARY = "; write it in the source, since `auto_bind` does not reach a library"
_ADVICE = {
    "ES shaders for SPIR-V require version": "start the file with a line such as `#version 450`",
    "'non-opaque uniforms outside a block'": "move it into a uniform block or a push constant block",
    "Missing entry point": "add a `main` function, or list the file under `exclude` if it is only an include",
}
"""What to do about the errors that newcomers to Vulkan's GLSL meet first, by a part of glslang's words."""


class _Inclusion(Struct, frozen=True):
    """One use of a file in a compilation: its path, the inclusion around it, and the name written there."""

    path: str
    parent: "_Inclusion | None" = None
    header: str = ""

    def chain(self) -> Iterator["_Inclusion"]:
        """Yields this inclusion and then those around it, out to the main file."""
        inclusion: _Inclusion | None = self
        while inclusion:
            yield inclusion
            inclusion = inclusion.parent


class Includes:
    """The include callback for one glslang compilation, which also turns its log into diagnostics.

    glslang knows each inclusion by a number, so paths need no escaping.
    """

    def __init__(self, unit: Unit, text: bytes, read: Read) -> None:
        self._files, self._guards = {unit.path: text}, Guards(read)
        self.errors: list[Diagnostic] = []
        self._unit, self._read, self._count, self._size = unit, read, 0, 0
        self._served: set[str] = set()
        self._undefined: set[str] = set()
        """The macros that an `#undef` names, in the files that are no longer `_unsearched`."""
        self._unsearched = [text]
        self._inclusions = {_MAIN: _Inclusion(unit.path)}
        self._first_inclusions = {unit.path: self._inclusions[_MAIN]}

    def texts(self) -> Iterable[bytes]:
        """Returns the texts of the main file and of those included so far, as they were written."""
        return self._files.values()

    def files(self) -> dict[str, bytes]:
        """Returns the main file and those included so far, by path.

        They are for a compile that searches among them itself.
        """
        return self._files | self._guards.repeated

    def __call__(self, header: bytes, includer: bytes, local: bool) -> tuple[bytes, bytes] | None:
        """Returns the new inclusion's number and the text for an `#include` of `header`, or None on an error.

        `includer` is the number of the including file, and `local` is false for `<header>`. An error goes
        into `errors`, since no exception can pass through glslang.
        """
        if self.errors:
            return None
        parent = self._inclusions.get(includer.decode(errors="replace"), self._inclusions[_MAIN])
        name = header.decode(errors="replace").replace("\\", "/")
        try:
            path = self._find(name, parent, local)
            text = self._text(path, parent)
        except ShaderError as error:
            line, chain = self._line_of(name, parent), self._chain(parent)
            self.errors += [
                Diagnostic(d.text, d.path, d.line, included_from=((parent.path, line), *chain))
                if d.path
                else Diagnostic(d.text, parent.path, line, included_from=chain)
                for d in error.diagnostics
            ]
            return None
        number = f"#{len(self._inclusions)}"
        self._inclusions[number] = _Inclusion(path, parent, name)
        self._first_inclusions.setdefault(path, self._inclusions[number])
        return number.encode(), text

    def _find(self, name: str, parent: _Inclusion, local: bool) -> str:
        """Returns the path of an include, and reads the file.

        A `local` include, one in quotes, is first sought beside `parent` and the files that led to that.
        Raises ShaderError if it is missing or passes a limit.
        """
        chain = [inclusion.path for inclusion in parent.chain()]
        includers = chain if local else ()
        folders = [*map(posixpath.dirname, includers), *self._unit.options.include]
        if (path := find([name], folders, self._read)) is None:
            tried = candidates(name, includers, self._unit.options.include)
            where = f" (tried {', '.join(tried)})" if tried else ""
            raise ShaderError(f"cannot find the include '{name}'{where}; {IF_NOT_FOUND}")
        if path not in self._files:
            self._files[path] = clean(self._read(path) or b"", path)
            self._unsearched.append(self._files[path])
        if len(chain) > limits.INCLUDE_DEPTH:
            if path in chain:
                raise ShaderError(f"include cycle: {' -> '.join([*chain[chain.index(path) :: -1], path])}")
            raise ShaderError(f"includes nest deeper than the limit of {limits.INCLUDE_DEPTH}")
        return path

    def _text(self, path: str, parent: _Inclusion) -> bytes:
        """Returns the text for an inclusion of a file in `parent`. Raises ShaderError past a limit.

        A header that is read once counts once, and glslang does not have to skip through it again.
        """
        text, is_repeated = self._files[path], False
        if path != self._unit.path:
            text, is_repeated = self._guards.guarded(path, text)
        if path in self._served and self._is_read_once(path):
            # In a cycle, the header may not have come to its guard yet.
            return text if any(inclusion.path == path for inclusion in parent.chain()) else b""
        self._served.add(path)
        self._count, self._size = self._count + 1, self._size + (0 if is_repeated else len(text))
        if self._size > limits.INCLUDED_BYTES or self._count > limits.INCLUSIONS:
            raise ShaderError(
                f"includes pass the limit of {limits.INCLUSIONS} inclusions "
                f"or {limits.INCLUDED_BYTES >> 20} MiB"
            )
        return text

    def _is_read_once(self, path: str) -> bool:
        """Returns whether a header always reaches a `#pragma once`, or has a guard that nothing undefines."""
        source = parse(self._files[path])
        while self._unsearched:
            if lexer.mentions(text := self._unsearched.pop(), b"undef"):
                self._undefined.update(undef.definition()[0] for undef in parse(text).having("undef"))
        return source.has_pragma_once or (source.guard is not None and source.guard not in self._undefined)

    def _line_of(self, header: str, includer: _Inclusion) -> int:
        """Returns the line of the first `#include` of this name in the including file."""
        return parse(self._files[includer.path]).include_lines.get(header, 1)

    def _chain(self, inclusion: _Inclusion) -> Chain:
        """Returns the file and line of each `#include` that leads to an inclusion, innermost first."""
        links = ((i.parent.path, self._line_of(i.header, i.parent)) for i in inclusion.chain() if i.parent)
        return tuple(dict.fromkeys(links))

    def diagnostics(self, log: bytes, place: LineMap = lambda name, line: (name, line)) -> list[Diagnostic]:
        """Returns the errors and warnings in glslang's log, each with its file, line and chain of includes.

        `place` maps the log's places back to the source, if glslang compiled preprocessed code.
        """
        found: list[Diagnostic] = []
        for word, text, function in _MESSAGE.findall(log.decode(errors="replace")):
            level: Level = "warning" if word.lower() == "warning" else "error"
            if _NOISE.search(text):
                continue
            if not (placed := _PLACED.match(text)):
                if text.startswith("Linking") and any(earlier.level == "error" for earlier in found):
                    continue  # The program links even what it could not parse.
                path, line = self._first_mention(function) if function else (self._unit.path, 1)
                text, chain = f"{text.strip()} {function}".strip(), self._chain(self._named(path))
                found.append(Diagnostic(_with_advice(text), path, line, level, chain))
                continue
            name, line = place(placed[1], int(placed[2]))
            inclusion = self._named(name)
            text = placed[3].removeprefix("'' :").strip()
            if _UNNUMBERED.search(text):
                text += _NOT_IN_A_LIBRARY if self._unit.options.library else _AUTO_BIND
            text = _with_advice(text)
            found.append(Diagnostic(text, inclusion.path, max(line, 1), level, self._chain(inclusion)))
        return found

    def _first_mention(self, function: str) -> tuple[str, int]:
        """Returns the file and line of a function's first declaration, or else the main file's first line."""
        for path, text in self._files.items():
            body = parse(text).body
            if found := re.search(rf"\b(?!return|else)\w+\s+{function}\s*\(", body):
                return path, body.count("\n", 0, found.end()) + 1
        return self._unit.path, 1

    def _named(self, name: str) -> _Inclusion:
        """Returns the inclusion that the log calls `name`: a number, a path, or a name from `#line`."""
        if name in self._inclusions or name.isdigit():
            return self._inclusions.get(name, self._inclusions[_MAIN])
        path = shortest(name.replace("\\", "/"), self._read)
        return self._first_inclusions.get(path, _Inclusion(name))


class ProgramIncludes:
    """An include callback that serves the files that `Includes` found, under the glslang program's names.

    The program joins a folder and a header's name as they are written, and debug information holds the
    result.
    """

    def __init__(self, unit: Unit, files: Mapping[str, bytes]) -> None:
        self._files = {os.fsencode(posixpath.normpath(path)): text for path, text in files.items()}
        self._folders = list(map(os.fsencode, unit.options.include))
        self._open = [os.fsencode(unit.argument())]

    def __call__(
        self, header: bytes, _includer: bytes, depth: int, local: bool
    ) -> tuple[bytes, bytes] | None:
        """Returns the name and text of the file for an `#include` at this depth of nesting, or None.

        A `local` search looks beside the including files, and any other in the include folders.
        """
        del self._open[depth:]
        beside = [name.rpartition(b"/")[0] if b"/" in name else b"." for name in reversed(self._open)]
        for folder in beside if local else self._folders:
            name = (header if os.path.isabs(header) else folder + b"/" + header).replace(b"\\", b"/")
            if (text := self._files.get(posixpath.normpath(name))) is not None:
                self._open.append(name)
                return name, text
        return None


def _with_advice(message: str) -> str:
    """Returns a message of glslang's, followed by what to do about it if it is a common one."""
    return "; ".join([message, *(advice for words, advice in _ADVICE.items() if words in message)])


def _code_lines(preprocessed: bytes) -> Iterator[tuple[bytes, str, int]]:
    """Yields each line of preprocessed text that holds code, with its file's name and its line there."""
    name, number = _MAIN, 1
    for line in preprocessed.split(b"\n"):
        if line[:6] == b"#line " and (marker := _LINE.match(line)):
            name, number = (marker[2] or marker[3] or name.encode()).decode(errors="replace"), int(marker[1])
            continue
        if line := line.strip():
            yield line, name, number
        number += 1


def compact(preprocessed: bytes) -> bytes:
    """Returns preprocessed text without blank lines and `#line`.

    Edits that only move lines then leave it equal.
    """
    lines = map(bytes.strip, preprocessed.split(b"\n"))
    code = b"\n".join([line for line in lines if line and line[:6] != b"#line "]) + b"\n"
    # The preprocessor prints the tokens of `COUNT.xxx` as `4.xxx`, which would start with a float.
    return _SWIZZLED_NUMBER.sub(b" .", code)


def origin(preprocessed: bytes) -> LineMap:
    """Returns a function from a line of `compact(preprocessed)` to the file and line that it came from."""
    places = [(name, number) for _, name, number in _code_lines(preprocessed)] or [(_MAIN, 1)]
    return lambda _name, line: places[max(min(line, len(places)), 1) - 1]
