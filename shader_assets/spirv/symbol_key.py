"""The hash by which a stripped module's debug twin is named. Generated host code computes the same."""

import struct

OFFSET, PRIME = 0xCBF29CE484222325, 0x100000001B3


def symbol_key(spirv: bytes) -> str:
    """Returns 16 hexadecimal digits for a little-endian module: 64-bit FNV-1a, a word at a time."""
    key = OFFSET
    for word in struct.unpack(f"<{len(spirv) // 4}I", spirv):
        key = (key ^ word) * PRIME & 0xFFFFFFFFFFFFFFFF
    return f"{key:016x}"
