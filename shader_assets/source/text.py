"""Shader source text: cleaning it, finding its includes, and reading them.

Sources stay bytes, so comments may be in any 8-bit encoding. Paths are relative to the project and use `/`.
"""

import codecs
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from shader_assets import limits
from shader_assets.errors import ShaderError

Read = Callable[[str], bytes | None]
"""Gives a file's bytes, or None if there is no such file."""

_COMMENT_OR_STRING = re.compile(rb'//(?:[^\n\\]+|\\.?)*+|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if[ \t]+0[ \t]*$|if|el|endif)", re.MULTILINE)
_UP_AGAIN = re.compile(r"[^./]/(?:\.?/)*\.\./")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
MACRO_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+(\w+)", re.MULTILINE)
_MODULE = re.compile(rb'\b((?:__)?import|__include)\b\s*(?:"([^"\n]+)"|(\w+(?:\s*\.\s*\w+)*))\s*;')


class Reference(Struct, frozen=True):
    """An `#include`, or a Slang `import`."""

    name: str
    line: int
    local: bool
    """Whether the including file's folder is searched first."""


def clean(data: bytes, path: str) -> bytes:
    """`data` as the compilers want it: no byte order mark, and `\\n` line ends."""
    if len(data) > limits.SOURCE_BYTES:
        raise ShaderError(f"the file is larger than the limit of {limits.SOURCE_BYTES >> 20} MiB", path, 1)
    if b"\0" in data:
        raise ShaderError(
            "the file holds NUL bytes, so it is UTF-16, UTF-32 or not text; save it as UTF-8", path, 1
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def clean_utf8(data: bytes, path: str) -> bytes:
    """For Slang, which takes the `é` of Latin-1 for the start of a character and swallows what follows."""
    return clean(data, path).decode(errors="replace").encode()


def live_code(text: bytes) -> bytes:
    """`text` without comments and `#if 0` blocks. Every line keeps its number."""

    def blank(match: re.Match[bytes]) -> bytes:
        return match[0] if match[0].startswith(b'"') else b" " + b"\n" * match[0].count(b"\n")

    text = _COMMENT_OR_STRING.sub(blank, text)
    pieces, kept_from, dead_from, depth = [], 0, 0, 0
    for match in _CONDITIONAL.finditer(text) if b"#" in text and b"if" in text else ():
        word = match[1]
        if depth == 0:
            if word.startswith(b"if") and word != b"if":
                dead_from, depth = match.start(), 1
        elif word.startswith(b"if"):
            depth += 1
        elif word == b"endif" or depth == 1:
            depth -= 1
            if depth == 0:
                pieces += [text[kept_from:dead_from], b"\n" * text.count(b"\n", dead_from, match.start())]
                kept_from = match.start()
    return b"".join([*pieces, text[kept_from:]])


def references(text: bytes, *, imports: bool = False) -> list[Reference]:
    """What `text` may include under some set of defines.

    `imports` is for HLSL and Slang. It adds modules, and includes through a macro that `text` defines.
    """
    if b"include" not in text and not (imports and b"import" in text):
        return []
    found = includes(code := live_code(text))
    for match in MACRO_INCLUDE.finditer(code) if imports else ():
        texts = re.findall(rb'#[ \t]*define[ \t]+%s[ \t]+(?:"([^"\n]+)"|<([^>\n]+)>)' % match[1], code)
        found += [_reference(quoted or angled, match, local=bool(quoted)) for quoted, angled in texts]
    for spellings in (*modules(code, b"import"), *modules(code, b"__include")) if imports else ():
        found += spellings
    return found


def _reference(name: bytes, match: re.Match[bytes], local: bool = True) -> Reference:
    return Reference(name.decode(errors="replace"), match.string.count(b"\n", 0, match.end()) + 1, local)


def includes(code: bytes) -> list[Reference]:
    """Each `#include` that spells out a name. `code` has no comments."""
    return [_reference(m[1] or m[2], m, local=bool(m[1])) for m in _INCLUDE.finditer(code)]


def modules(code: bytes, keyword: bytes) -> Iterator[list[Reference]]:
    """For each of Slang's `import` or `__include` statements, the files that it tries, in order."""
    for match in _MODULE.finditer(code) if keyword in code else ():
        if match[1].endswith(keyword):
            name = match[2] or b"".join(match[3].split()).replace(b".", b"/")
            name = name.removesuffix(b".slang") + b".slang"
            yield [_reference(each, match) for each in dict.fromkeys([name, name.replace(b"_", b"-")])]


def _joined(name: str, includers: Iterable[str], folders: Iterable[str]) -> Iterator[str]:
    places = [*map(posixpath.dirname, includers), *folders]
    return (posixpath.join(place, name.replace("\\", "/")) for place in places)


def candidates(name: str, includers: Iterable[str], folders: Iterable[str]) -> list[str]:
    """The paths to try for an include, in order: beside each includer, innermost first, then `folders`."""
    return list(dict.fromkeys(map(posixpath.normpath, _joined(name, includers, folders))))


def shortest(path: str, read: Read) -> str:
    """`path` without `.` and `folder/..`, except where the folder is a link and `..` leads elsewhere."""
    plain = posixpath.normpath(path)
    if not _UP_AGAIN.search(path) or (data := read(path)) == read(plain):
        return plain
    parts = [part for index, part in enumerate(path.split("/")) if part != "." and (part or not index)]
    for index in range(len(parts) - 1):
        shorter = "/".join(parts[:index] + parts[index + 2 :])
        if parts[index] != ".." == parts[index + 1] and read(shorter) == data:
            return shortest(shorter, read)
    return "/".join(parts)


def find(name: str, includers: Iterable[str], folders: Iterable[str], read: Read) -> str | None:
    """The first of the `candidates` that exists."""
    paths = (shortest(path, read) for path in _joined(name, includers, folders))
    return next((path for path in paths if read(path) is not None), None)


def reachable(
    path: str, folders: Iterable[str], read: Read, scan: Callable[[bytes], list[Reference]]
) -> dict[str, tuple[tuple[str, int], ...]]:
    """`path` and every file that it may include, each with its include chain. No preprocessor runs."""
    chains: dict[str, tuple[tuple[str, int], ...]] = {path: ()}
    for current in (queue := [path]):
        includers = [current, *(includer for includer, _ in chains[current])]
        for reference in scan(clean(read(current) or b"", current)):
            found = find(reference.name, includers if reference.local else (), folders, read)
            if found is not None and found not in chains:
                chains[found] = ((current, reference.line), *chains[current])
                queue.append(found)
    return chains
