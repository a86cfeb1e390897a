"""Damages a pack in seeded ways. It follows the manual's format, and uses none of the product's code."""

import struct
from zlib import crc32

import zstandard

_EDGES = (0, 1, 2, 127, 128, 255, 2**16, 2**20, 2**20 + 1, 2**30, 2**31 - 1, 2**31, 2**32 - 12, 2**32 - 1)


def _changed(data, random, resize=True):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 1, 2, 5))):
        at, length = random.randrange(len(data) or 1), random.choice((1, 2, 4, 12, 100))
        match random.randrange(7 if resize else 4) if len(data) >= 4 else 6:
            case 0:
                data[at] ^= 1 << random.randrange(8)
            case 1:
                data[at : at + length] = bytes([random.choice((0, 128, 255))]) * len(data[at : at + length])
            case 2:
                struct.pack_into("<I", data, min(at, len(data) - 4) & ~3, random.choice(_EDGES))
            case 3:
                data[at] = (data[at] + random.choice((-1, 1))) % 256
            case 4:
                del data[at:]
            case 5:
                del data[at : at + length]
            case 6:
                data[at:at] = random.randbytes(length)
    return bytes(data)


def sealed(start, size, frame, blocks):
    """A pack whose header has the right checksum. `start` is its magic and version."""
    header = start + struct.pack("<2I", len(frame), size)
    return header + struct.pack("<I", crc32(header + frame)) + frame + blocks


def mutant(pack, random):
    """A damaged pack, and whether its index was forged, so that a name may now stand for another module."""
    stored, size = struct.unpack_from("<2I", pack, 24)
    frame, blocks = pack[36 : 36 + stored], pack[36 + stored :]
    index = bytearray(zstandard.decompress(frame))
    place = random.choice(
        ("file", "size", "index frame", "index", "index", "rows", "frame", "block", "block")
    )
    if place == "file":
        return _changed(pack, random), False
    if place == "size":
        return sealed(pack[:24], random.choice(_EDGES), frame, blocks), False
    if place == "index frame":
        return sealed(pack[:24], size, _changed(frame, random), blocks), True
    block_count, module_count = struct.unpack_from("<2I", index)
    if place == "index":
        index = _changed(index, random)
    elif place == "rows":
        end = 12 + 12 * block_count + 8 * module_count
        index[:end] = _changed(index[:end], random, resize=False)
    else:
        number = random.randrange(block_count)
        *earlier, length = (struct.unpack_from("<I", index, 12 + 12 * n)[0] for n in range(number + 1))
        start, end = sum(earlier), sum(earlier) + length
        if place == "frame":
            block = _changed(blocks[start:end], random)
        else:
            block = zstandard.compress(_changed(zstandard.decompress(blocks[start:end]), random, False), 1)
        struct.pack_into("<2I", index, 12 + 12 * number, len(block), crc32(block))
        blocks = blocks[:start] + block + blocks[end:]
    return sealed(pack[:24], len(index), zstandard.compress(index, 1), blocks), place in ("index", "rows")
