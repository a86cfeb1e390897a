"""Reads a pack from Python. reader.cpp and reader.rs make the same checks."""

import os
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from zlib import crc32

import zstandard

from shader_assets.errors import ShaderAssetsError
from shader_assets.outputs.pack import format, words

_DAMAGED = "the pack is damaged or truncated"
_INDEX_START = format.HEADER.size + format.CHECKSUM.size


def read_pack(path: str | os.PathLike[str]) -> "Pack":
    """Opens a `.pack` file, and returns a mapping from each module's name to its bytes.

        spirv = read_pack("build/vulkan1.3/forward.pack")["lit.frag"]

    A module is unpacked when it is asked for. Opening the file, and getting a module, raise ShaderAssetsError
    if the pack cannot be read or is damaged.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(len(format.MAGIC))
            data += file.read() if data == format.MAGIC else b""
    except OSError as error:
        raise ShaderAssetsError(f"cannot read the pack: {error.strerror}", os.fspath(path)) from None
    return Pack(data, os.fspath(path))


class Pack(Mapping[str, bytes]):
    """The modules of a pack by name, sorted. `data` is the whole file, and `path` is for messages."""

    layout_id: str
    """The `layout_id` of the set's host code in the build that made the pack."""

    def __init__(self, data: bytes, path: str | None = None) -> None:
        self._data, self._path = data, path
        self._blocks: list[tuple[int, int, int, int]] = []
        """Each block's start and end in the file, its checksum and its unpacked size."""
        self._modules: list[tuple[int, int, int, int]] = []
        """Each distinct module's block, its start and end in that, and its checksum."""
        self._last_block = -1, b""
        if not data.startswith(format.MAGIC):
            raise ShaderAssetsError("the file is not a pack", path)
        self._require(len(data) >= _INDEX_START)
        _, version, stored, size = format.HEADER.unpack_from(data)
        if version != format.VERSION:
            text = f"the pack has format version {version}, and this reader knows only {format.VERSION}"
            raise ShaderAssetsError(text, path)
        packed = data[_INDEX_START : _INDEX_START + stored]
        (checksum,) = format.CHECKSUM.unpack_from(data, format.HEADER.size)
        self._require(crc32(data[: format.HEADER.size] + packed) == checksum)
        self._read_index(self._decompress(packed, size), _INDEX_START + stored)

    def _read_index(self, index: bytes, position: int) -> None:
        """Checks the index and keeps its tables. `position` is where the first block starts in the file."""
        self._require(len(index) >= format.COUNTS.size)
        tables, at = [], format.COUNTS.size
        rows = format.BLOCK, format.MODULE, format.NAME
        for row, count in zip(rows, format.COUNTS.unpack_from(index), strict=True):
            self._require(at + count * row.size <= len(index))
            tables.append(list(row.iter_unpack(index[at : (at := at + count * row.size)])))
        blocks, modules, places = tables
        self._require(len(blocks) <= len(modules) <= len(places))
        self._require(sum(count for _, _, count in blocks) == len(modules))
        remaining = iter(modules)
        for number, (stored, checksum, count) in enumerate(blocks):
            size = 0
            for coded, module_checksum in islice(remaining, count):
                self._modules.append((number, size, size := size + coded, module_checksum))
            self._blocks.append((position, position := position + stored, checksum, size))
        self._require(position == len(self._data))
        try:
            self.layout_id, *names = index[at:].decode().split("\0")
        except UnicodeDecodeError:
            raise ShaderAssetsError(_DAMAGED, self._path) from None
        self._require(len(names) == len(places) + 1 and not names.pop())
        self._require(all(a < b for a, b in pairwise(names)) and all(n < len(modules) for (n,) in places))
        self._places: dict[str, int] = {name: n for name, (n,) in zip(names, places, strict=True)}

    def __getitem__(self, name: str) -> bytes:
        number, start, end, checksum = self._modules[self._places[name]]
        try:
            module = words.decode(self._block(number)[start:end])
        except ValueError:
            raise ShaderAssetsError(_DAMAGED, self._path) from None
        self._require(crc32(module) == checksum)
        return module

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def _block(self, number: int) -> bytes:
        """Returns a block's coded modules. The last block is kept, since neighbours often follow."""
        if (last := self._last_block)[0] != number:
            start, end, checksum, size = self._blocks[number]
            self._require(crc32(stored := self._data[start:end]) == checksum)
            self._last_block = last = number, self._decompress(stored, size)
        return last[1]

    def _decompress(self, frame: bytes, size: int) -> bytes:
        """Returns the `size` bytes that a zstd frame holds."""
        try:
            self._require(zstandard.frame_content_size(frame) == size <= format.most_unpacked(len(frame)))
            return zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False)
        except zstandard.ZstdError:
            raise ShaderAssetsError(_DAMAGED, self._path) from None

    def _require(self, holds: bool) -> None:
        """Raises the error for a damaged pack unless a condition holds."""
        if not holds:
            raise ShaderAssetsError(_DAMAGED, self._path)
