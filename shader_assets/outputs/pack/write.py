"""Divides a set's modules into blocks, compresses those, and joins them into a pack."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import accumulate
from typing import ClassVar
from zlib import crc32

from msgspec import Struct

from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.outputs.host.model import Load
from shader_assets.outputs.pack import format

BLOCK_BYTES = 256 * 2**10
"""The most code in a block of several modules. Larger blocks pack better, and take longer to unpack."""
_BLOCK_LEVEL = 19
_INDEX_LEVEL = 9
"""Lower, since every edit changes the index."""


class Block(Struct, frozen=True, array_like=True):
    """Some modules that are compressed together."""

    data: Digest
    modules: tuple[tuple[int, int], ...]
    """Each module's row in the index, as `format.MODULE` describes it."""


class CompressBlock(Job[Block], frozen=True):
    """The job that makes one block of a pack."""

    returns: ClassVar[type] = Block
    modules: tuple[Digest, ...]

    def blobs(self) -> tuple[Digest, ...]:
        """Returns the modules' digests."""
        return self.modules

    def run(self, context: Context) -> Block:
        """Codes and compresses the modules, and stores the result."""
        from shader_assets.outputs.pack import words

        modules = [context.load(module) for module in self.modules]
        coded = [words.encode(module) for module in modules]
        rows = tuple(zip(map(len, coded), map(crc32, modules), strict=True))
        return Block(context.store(_compress(b"".join(coded), _BLOCK_LEVEL)), rows)


def jobs(modules: Mapping[str, tuple[Digest, int]], block_bytes: int = BLOCK_BYTES) -> list[CompressBlock]:
    """Returns a job for each block of a pack, given each module's digest and size by its name.

    Modules stand in the order of their names, which keeps a shader's variants together. Equal ones are stored
    once. A run of modules that is too large for a block is cut near its middle, at the name with the lowest
    hash. So the cuts follow names and not sizes, and an edit changes one block and not all that follow it.
    """
    first_names: dict[Digest, str] = {}
    for name in sorted(modules):
        first_names.setdefault(modules[name][0], name)
    digests = tuple(first_names)
    starts = [0, *accumulate(modules[name][1] for name in first_names.values())]
    hashes = [sha256(name.encode()).digest() for name in first_names.values()]

    def cut(start: int, end: int) -> Iterator[CompressBlock]:
        """Yields the jobs for a run of modules."""
        if end - start == 1 or starts[end] - starts[start] <= block_bytes:
            yield CompressBlock(digests[start:end])
            return
        margin = max((end - start) // 3, 1)
        middle = min(range(start + margin, end - margin + 1), key=hashes.__getitem__)
        yield from cut(start, middle)
        yield from cut(middle, end)

    return list(cut(0, len(digests))) if digests else []


def join(
    layout_id: str, modules: Mapping[str, tuple[Digest, int]], blocks: Sequence[Block], load: Load
) -> bytes:
    """Returns a pack's bytes, from the `modules` that `jobs` was given and the blocks that its jobs made."""
    names, numbers = sorted(modules), dict[Digest, int]()
    places = [numbers.setdefault(modules[name][0], len(numbers)) for name in names]
    stored = [load(block.data) for block in blocks]
    rows = [format.COUNTS.pack(len(blocks), len(numbers), len(names))]
    for block, data in zip(blocks, stored, strict=True):
        rows.append(format.BLOCK.pack(len(data), crc32(data), len(block.modules)))
    rows += [format.MODULE.pack(*module) for block in blocks for module in block.modules]
    rows += map(format.NAME.pack, places)
    index = b"".join(rows) + "\0".join([layout_id, *names, ""]).encode()
    packed = _compress(index, _INDEX_LEVEL)
    header = format.HEADER.pack(format.MAGIC, format.VERSION, len(packed), len(index))
    return b"".join([header, format.CHECKSUM.pack(crc32(header + packed)), packed, *stored])


def _compress(data: bytes, level: int) -> bytes:
    """Returns one zstd frame with `data`, which is not so small that readers would refuse it."""
    import zstandard

    compressor = zstandard.ZstdCompressor(level)
    if len(data) <= format.most_unpacked(len(frame := compressor.compress(data))):
        return frame
    # Each flush ends one of zstd's own blocks, and such a block takes at least four bytes.
    stream, step = compressor.compressobj(len(data)), 4 * format.MOST_RATIO
    parts = [
        stream.compress(data[start : start + step]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        for start in range(0, len(data), step)
    ]
    return b"".join([*parts, stream.flush()])
