"""Rewrites a module as bytes that compress well, and back.

Similar SPIR-V differs mostly in its ids, which hides the likeness from a compressor. So each word becomes a
token, and an id is spelled by when it was first seen. Only `encode` knows SPIR-V's grammar. Any token stands
for one exact word, so a wrong guess at an operand's meaning costs size, and never changes the module.
"""

import struct
from functools import lru_cache

_PLAIN, _TOKENS = b"\0", b"\1"
"""The first byte of a coded module: whether its own bytes follow, or tokens."""
_LITERAL, _NEW_ID, _OLD_ID, _RECENT_ID, _OPCODE = range(5)
"""A token's lowest three bits."""
_MAGIC = bytes.fromhex("03022307")
_HEADER_WORDS = 5
_FUNCTION = 54
_ANNOTATIONS = frozenset({5, 6, 71, 72})
"""OpName, OpMemberName, OpDecorate and OpMemberDecorate, which name ids before their definitions."""
_WORD = 2**32 - 1


def encode(module: bytes) -> bytes:
    """Returns the coded form of any bytes. Those that are not little-endian SPIR-V stay as they are."""
    if not module.startswith(_MAGIC) or len(module) % 4:
        return _PLAIN + module
    coded = bytearray(_TOKENS)
    add = coded.append
    for token in _tokens(struct.unpack(f"<{len(module) // 4}I", module)):
        while token > 127:
            add(token & 127 | 128)
            token >>= 7
        add(token)
    return bytes(coded)


def _tokens(words: tuple[int, ...]) -> list[int]:
    """Returns a token for each word of a module, which need not be valid."""
    tokens = [word << 3 for word in words[:_HEADER_WORDS]]
    add, at = tokens.append, _HEADER_WORDS
    seen: dict[int, int] = {}
    last, first_local = 0, len(words)
    while at < len(words):
        first = words[at]
        count, op = first >> 16, first & 0xFFFF
        add((op << 4 | count) << 3 | _OPCODE if count < 16 else first << 3)
        if op == _FUNCTION:
            first_local = min(first_local, len(seen))
        for is_id, word in zip(_id_operands(first), words[at + 1 : at + count], strict=False):
            if not is_id:
                add(word << 3)
            elif (place := seen.get(word)) is None:
                step = (word - last - 1) & _WORD
                add((step << 1 if step < 2**31 else (_WORD - step) << 1 | 1) << 3 | _NEW_ID)
                seen[word], last = len(seen), word
            elif place < first_local:  # A type or a constant is then the same token at each use.
                add(place << 3 | _OLD_ID)
            else:
                add((len(seen) - 1 - place) << 3 | _RECENT_ID)
        at += count or 1
    return tokens


@lru_cache(maxsize=1024)
def _id_operands(first: int) -> bytes:
    """Returns a byte for each operand word of an instruction with this first word: 1 if it may be an id."""
    from shader_assets.spirv import grammar

    op, is_id = first & 0xFFFF, bytearray(max((first >> 16) - 1, 0))
    for kind, index in () if op in _ANNOTATIONS else grammar.operands(op, bytes(len(is_id))):
        if kind in ("LiteralString", "ImageOperands"):  # Where the rest stands depends on this one's value.
            is_id[index + 1 :] = [kind == "ImageOperands"] * (len(is_id) - index - 1)
            break
        is_id[index] = kind.startswith("Id")
    return bytes(is_id)


def decode(coded: bytes) -> bytes:
    """Returns the module that `encode` made these bytes from. Raises ValueError if they are malformed."""
    if coded.startswith(_PLAIN):
        return coded[1:]
    if not coded.startswith(_TOKENS) or coded[-1] > 127:
        raise ValueError("not a coded module")
    words: list[int] = []
    ids: list[int] = []
    token = shift = last = 0
    for byte in coded[1:]:
        token |= (byte & 127) << shift
        if byte > 127:
            if (shift := shift + 7) > 28:
                raise ValueError("a token is too long")
            continue
        tag, number = token & 7, token >> 3
        token = shift = 0
        if tag == _LITERAL:
            words.append(number)
        elif tag == _OPCODE and number < 2**20:
            words.append((number & 15) << 16 | number >> 4)
        elif tag == _NEW_ID:
            last = (last + 1 + (number >> 1 ^ -(number & 1))) & _WORD
            ids.append(last)
            words.append(last)
        elif tag in (_OLD_ID, _RECENT_ID) and number < len(ids):
            words.append(ids[number if tag == _OLD_ID else ~number])
        else:
            raise ValueError("a token stands for no word")
    return struct.pack(f"<{len(words)}I", *words)
