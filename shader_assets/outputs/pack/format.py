"""The constants of the pack format, which the writer and the Python reader share."""

from struct import Struct

MAGIC = b"shader-assets pack\n\0"
VERSION = 1
HEADER = Struct("<20s3I")
"""The magic, the version, and the index's stored and unpacked sizes. A checksum and the index follow."""
CHECKSUM = Struct("<I")
COUNTS = Struct("<3I")
"""The start of the index: the numbers of blocks, of distinct modules and of names."""
BLOCK = Struct("<3I")
"""A block's stored size, the CRC-32 of those bytes, and how many modules it holds."""
MODULE = Struct("<2I")
"""A module's coded size, and the CRC-32 of the module itself."""
NAME = Struct("<I")
"""The number of the module that a name stands for."""
MOST_RATIO = 256


def most_unpacked(stored: int) -> int:
    """Returns the most that so many stored bytes may unpack to, which bounds what a reader allocates."""
    return min(2**20 + MOST_RATIO * stored, 2**30)
