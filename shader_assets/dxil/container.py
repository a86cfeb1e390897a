"""The container that a `.dxil` file is: a header with a hash, and parts with names of four letters.

`DXIL` is the program, `STAT` a copy of its declarations with their names, `SFI0` the features that it needs,
`RTS0` its root signature, and `RDAT` a library's tables.
"""

import contextlib
import struct
from collections.abc import Iterator

from shader_assets.errors import ShaderError

MAGIC = b"DXBC"
DXBC_PROGRAMS = frozenset({"SHDR", "SHEX"})
"""The parts that stand in place of `DXIL` in a container for shader model 5 or earlier."""
_HEADER = struct.Struct("<4s16sHHII")
"""The magic, the hash, two version numbers, the size of the file and the number of parts."""
_PART = struct.Struct("<4sI")
_NO_SIGNATURES = (bytes(16), b"\1" * 16, b"\2" * 16)
"""No hash, and the two that ask Direct3D to skip its check: the bypass and the preview bypass."""


def damaged(cause: str) -> ShaderError:
    """Returns the error for a container that is cut short or malformed."""
    return ShaderError(f"the DXIL is damaged: {cause}")


@contextlib.contextmanager
def reading(subject: str) -> Iterator[None]:
    """Reports `subject` as malformed if the code inside meets an index, a size or a type that cannot be.

    So a reader can follow the format as it is specified, without checking each value.
    """
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, struct.error):
        raise damaged(f"{subject} is malformed") from None


def parts(data: bytes) -> dict[str, bytes]:
    """Returns the content of each part of a container by its name. Raises ShaderError."""
    if not data.startswith(MAGIC):
        raise ShaderError("this is not a DXIL container: it does not start with `DXBC`")
    with reading("its header"):
        *_, size, count = _HEADER.unpack_from(data)
        if size != len(data):
            raise damaged(f"its header gives {size} bytes, and it has {len(data)}")
        found, end = {}, _HEADER.size
        for offset in struct.unpack_from(f"<{count}I", data, _HEADER.size):
            if offset < end:
                raise damaged("its parts overlap")
            name, content, end = _part_at(data, offset)
            found[name] = content
        return found


def reflection_parts(data: bytes) -> dict[str, bytes]:
    """Returns the parts of a file that DXC's `-Fre` wrote, with or without a container around them."""
    if data.startswith(MAGIC):
        return parts(data)
    found, offset = {}, 0
    with reading("its reflection"):
        while offset < len(data):
            name, content, offset = _part_at(data, offset)
            found[name] = content
    return found


def _part_at(data: bytes, offset: int) -> tuple[str, bytes, int]:
    """Returns the name and the content of the part at `offset`, and the offset of its end."""
    name, size = _PART.unpack_from(data, offset)
    start = offset + _PART.size
    if start + size > len(data):
        raise damaged(f"the part at byte {offset} runs past the end")
    return name.decode("latin-1"), data[start : start + size], start + size


def is_signed(data: bytes) -> bool:
    """Returns whether a container has a validator's hash, without which Direct3D refuses it.

    The hash is not compared with the content.
    """
    return data.startswith(MAGIC) and len(data) >= _HEADER.size and data[4:20] not in _NO_SIGNATURES


def debug_name(data: bytes) -> str:
    """Returns the file name of a container's PDB, by which PIX looks for it. The container must have one."""
    return parts(data)["ILDN"][4:].partition(b"\0")[0].decode()


def bitcode(program: bytes) -> bytes:
    """Returns the LLVM bitcode in a part that holds a program, such as `DXIL` or `STAT`."""
    with reading("the header of its program"):
        magic, _, offset, size = struct.unpack_from("<4sIII", program, 8)
    if magic != b"DXIL" or 8 + offset + size > len(program):
        raise damaged("the header of its program is malformed")
    return program[8 + offset : 8 + offset + size]
