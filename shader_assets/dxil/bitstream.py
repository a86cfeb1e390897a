"""Decodes LLVM's bitstream: nested blocks of records, each of which is a code and a list of numbers.

A block states its length, so one that nobody asks for, such as a function's body, costs nothing to skip.
Malformed data raises ValueError or IndexError, in a time that is bounded by its size.
"""

from msgspec import Struct

Record = tuple[int, list[int]]
_Abbreviation = list[tuple[int, int]]
"""The form of a record: for each field its encoding, and its width or its literal value."""

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VARIABLE, _ARRAY, _CHAR6 = range(5)
_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
_BLOCK_INFO, _SET_BLOCK_ID = 0, 1
_MOST_FIELDS = 64


class Block(Struct, frozen=True):
    """Where a block's content is, in bits, and how many bits select the form of each of its records."""

    id: int
    start: int
    end: int
    width: int


class Bitstream:
    """A file of LLVM bitcode. `top` is its first block, which `read` opens like any other."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"BC\xc0\xde"):
            raise ValueError("no bitcode")
        self._data = data
        self._position, self._end = 34, 8 * len(data)
        self._shared: dict[int, list[_Abbreviation]] = {}
        """The abbreviations that all blocks with some id start with."""
        self.top = self._skip_block()

    def read(self, block: Block) -> tuple[list[Record], list[Block]]:
        """Returns a block's records, and the blocks that are inside it."""
        records: list[Record] = []
        inner: list[Block] = []
        abbreviations = list(self._shared.get(block.id, ()))
        self._position, self._end = block.start, block.end
        while (form := self._fixed(block.width)) != _END_BLOCK:
            if form == _UNABBREVIATED:
                code, count = self._variable(6, 2)
                records.append((code, self._variable(6, count)))
                if block.id == _BLOCK_INFO and code == _SET_BLOCK_ID:
                    abbreviations = self._shared.setdefault(records[-1][1][0], [])
            elif form == _DEFINE_ABBREVIATION:
                abbreviations.append(self._abbreviation())
            elif form == _ENTER_BLOCK:
                inner.append(found := self._skip_block())
                if found.id == _BLOCK_INFO and block is self.top:
                    self.read(found)
                    self._position, self._end = found.end, block.end
            else:
                values = self._abbreviated(abbreviations[form - 4])
                records.append((values[0], values[1:]))
        return records, inner

    def _skip_block(self) -> Block:
        """Reads the header of a block, and moves past its content."""
        (id_,), (width,) = self._variable(8, 1), self._variable(4, 1)
        self._position += -self._position % 32
        length = 32 * self._fixed(32)
        self._position += length
        if self._position > self._end or not 2 <= width <= 32:
            raise ValueError("a block does not fit")
        return Block(id_, self._position - length, self._position, width)

    def _abbreviation(self) -> _Abbreviation:
        """Reads the definition of an abbreviation. DXIL has none with a blob."""
        fields = []
        for _ in range(min(self._variable(5, 1)[0], _MOST_FIELDS)):
            if self._fixed(1):
                fields.append((_LITERAL, self._variable(8, 1)[0]))
                continue
            encoding = self._fixed(3)
            width = self._variable(5, 1)[0] if encoding in (_FIXED, _VARIABLE) else 6
            if not _FIXED <= encoding <= _CHAR6 or width > 32:
                raise ValueError("an unknown encoding")
            fields.append((encoding, width) if width else (_LITERAL, 0))
        return fields

    def _abbreviated(self, fields: _Abbreviation) -> list[int]:
        """Reads a record that has this form, and returns its code and its operands."""
        values = []
        for index, (encoding, width) in enumerate(fields):
            if encoding == _LITERAL:
                values.append(width)
            elif encoding == _FIXED:
                values.append(self._fixed(width))
            elif encoding == _ARRAY:
                return values + self._array(*fields[index + 1], self._variable(6, 1)[0])
            else:
                values += self._array(encoding, width, 1)
        return values

    def _array(self, encoding: int, width: int, count: int) -> list[int]:
        """Reads `count` numbers that have one encoding."""
        if encoding == _VARIABLE:
            return self._variable(width, count)
        if encoding not in (_FIXED, _CHAR6):
            raise ValueError("an array of no numbers")
        if width == 8:
            return list(self._fixed(8 * count).to_bytes(count, "little"))
        values, mask = [], (1 << width) - 1
        for done in range(0, count, 64):
            bits = self._fixed(length := width * min(64, count - done))
            values += [bits >> shift & mask for shift in range(0, length, width)]
        return [_CHARACTERS[value] for value in values] if encoding == _CHAR6 else values

    def _fixed(self, width: int) -> int:
        """Reads a number of `width` bits."""
        start = self._position
        end = self._position = start + width
        if end > self._end:
            raise ValueError("a record runs past its block")
        bits = int.from_bytes(self._data[start >> 3 : end + 7 >> 3], "little")
        return bits >> (start & 7) & (1 << width) - 1

    def _variable(self, width: int, count: int) -> list[int]:
        """Reads `count` numbers, each in chunks of `width` bits whose highest says that another follows."""
        values: list[int] = []
        position, more = self._position, 1 << width - 1
        mask, value, shift = more - 1, 0, 0
        while count:
            if position >= self._end or shift > 64:
                raise ValueError("a record runs past its block")
            bits = int.from_bytes(self._data[position >> 3 : (position >> 3) + 16], "little") >> (
                position & 7
            )
            for _ in range(120 // width):
                position += width
                value |= (bits & mask) << shift
                if bits & more:
                    shift += width - 1
                else:
                    values.append(value)
                    value = shift = 0
                    if not (count := count - 1):
                        break
                bits >>= width
        self._position = position
        return values
