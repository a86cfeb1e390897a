"""Source files as bytes: the function that reads them, their cleaning, and their paths.

Sources stay bytes on their way to a compiler, so comments may be in any 8-bit encoding. Only UTF-16 is
converted.
"""

import codecs
import os
import posixpath
import re
from collections.abc import Callable

from shader_assets import limits
from shader_assets.errors import ShaderError
from shader_assets.source.characters import as_it_looks
from shader_assets.tracking.probes import probe
from shader_assets.tracking.recorder import REAL_PATH

IF_NOT_FOUND = "check its spelling and letter case, or add its folder to `include` in shaders.toml"
"""The advice that ends an error about a missing include or import, in any language."""
Read = Callable[[str], bytes | None]
"""A function that returns the bytes of the file at a path, or None if there is no such file.

Every call counts as a dependency of the build, also one that finds nothing.
"""

_UP_AGAIN = r"[^./]/(?:\.?/)*\.\./"


def narrowed(data: bytes) -> bytes:
    """Returns a text file as UTF-8 if its byte order mark says that it is UTF-16, and otherwise as it is."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16", "replace").encode() if is_wide else data


def plain_text(data: bytes, path: str) -> bytes:
    """Returns a text file's bytes with no byte order mark, with `\\n` line ends, and UTF-16 as UTF-8.

    Raises ShaderError, which names `path`, if the file is too large or is not text.
    """
    if len(data) > limits.SOURCE_BYTES:
        raise ShaderError(f"the file is larger than the limit of {limits.SOURCE_BYTES >> 20} MiB", path, 1)
    if b"\0" in (data := narrowed(data)):
        problem = "the file holds NUL bytes, so it is UTF-16 with no byte order mark, UTF-32 or not text"
        raise ShaderError(f"{problem}; save it as UTF-8", path, 1)
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def clean(data: bytes, path: str) -> bytes:
    """Returns a shader's source or include as `plain_text`, with no invisible characters in its code.

    Raises ShaderError, which names `path`, if the file is too large or is not text.
    """
    return as_it_looks(plain_text(data, path))


def clean_utf8(data: bytes, path: str) -> bytes:
    """Returns a source file as valid UTF-8, with no byte order mark, and with `\\n` line ends.

    Bytes that are not UTF-8 become U+FFFD. Slang needs this: it takes the `é` of Latin-1 for the start of a
    character, and swallows what follows. Raises ShaderError, which names `path`, if the file is too large or
    is not text.
    """
    return clean(data, path).decode(errors="replace").encode()


def joined(folder: str, name: str) -> str:
    """Returns the path of an include's `name` in `folder`. An absolute name, such as `D:/a.h`, stays."""
    return name if os.path.isabs(name) else posixpath.join(folder, name)


def shortest(path: str, read: Read) -> str:
    """Returns `path` without the `.` and `folder/..` that make no difference to the file that it names.

    Where the folder is a link, `..` leads elsewhere and has to stay.
    """
    plain = posixpath.normpath(path)
    if "../" not in path or not re.search(_UP_AGAIN, path) or _are_alike(path, plain, read):
        return plain
    parts = [part for index, part in enumerate(path.split("/")) if part != "." and (part or not index)]
    for index in range(len(parts) - 1):
        shorter = "/".join(parts[:index] + parts[index + 2 :])
        if parts[index] != ".." == parts[index + 1] and _are_alike(path, shorter, read):
            return shortest(shorter, read)
    return "/".join(parts)


def _are_alike(path: str, shorter: str, read: Read) -> bool:
    """Returns whether a compiler would take in the same code by either path.

    Equal bytes are enough, unless the file looks for others beside itself.
    """
    if (data := read(path)) != read(shorter):
        return False
    if data is None or not (b"include" in (data := narrowed(data)) or b"import" in data):
        return True
    real, folder = read(probe(REAL_PATH, posixpath.dirname(path))), posixpath.dirname(shorter) or "."
    return real == os.fsencode(folder) or real == read(probe(REAL_PATH, folder))
