"""The tag directories that TIFF files, most RAW files and EXIF blocks are made of."""

import struct
from typing import NamedTuple

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 7, 10
EXIF, GPS, INTEROPERABILITY, MAKER_NOTE = 34665, 34853, 40965, 37500

_ITEM_SIZE = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4}
_ITEM_SIZE |= {16: 8, 18: 8, 129: 1}  # BigTIFF's offsets, and UTF-8 text from EXIF 3
_INTEGER_CODE = {BYTE: "B", SHORT: "H", LONG: "I", RATIONAL: "I", 13: "I", 16: "Q", 18: "Q"}


class Field(NamedTuple):
    kind: int
    data: bytes
    position: int = 0  # of `data`, in the block that it was read from


Directory = dict[int, "Field | Directory"]


class Block:
    """Bytes that start with a TIFF header. Whatever points outside them reads as absent."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.order = ">" if data.startswith(b"MM") else "<"
        self._big = self._integer(2, 2) == 43
        self.first = self._integer(8, 8) if self._big else self._integer(4, 4)

    def _integer(self, position: int, size: int) -> int:
        data = self.data[position : position + size]
        return int.from_bytes(data, "big" if self.order == ">" else "little")

    def _entries(self, start: int) -> range:
        count_size, entry_size = (8, 20) if self._big else (2, 12)
        first = start + count_size
        end = first + entry_size * self._integer(start, count_size) if start >= 8 else first
        return range(first, min(end, len(self.data) - entry_size + 1), entry_size)

    def link_position(self, start: int) -> int:
        """Where a directory keeps the offset of the next one."""
        entries = self._entries(start)
        return entries.start + len(entries) * entries.step

    def next_directory(self, start: int) -> int:
        return self._integer(self.link_position(start), 8 if self._big else 4) if start else 0

    def fields(self, start: int) -> dict[int, Field]:
        word = 8 if self._big else 4
        fields = {}
        allowance = 2 * len(self.data)  # a damaged table may claim the whole block for every tag
        for entry in self._entries(start):
            kind = self._integer(entry + 2, 2)
            size = _ITEM_SIZE.get(kind, 0) * self._integer(entry + 4, word)
            position = entry + 4 + word
            if size > word:
                position = self._integer(position, word)
            if 0 < size <= min(allowance, len(self.data) - position):
                allowance -= size
                data = self.data[position : position + size]
                fields[self._integer(entry, 2)] = Field(kind, data, position)
        return fields

    def numbers(self, field: Field | None) -> tuple[int, ...]:
        """The integers of a field; a rational is two of them."""
        if field is None or field.kind not in _INTEGER_CODE:
            return ()
        code = self.order + _INTEGER_CODE[field.kind]
        return tuple(number for (number,) in struct.iter_unpack(code, field.data))

    def values(self, field: Field | None) -> list[float]:
        """A field's values, whichever type of number they are."""
        if field is None or field.kind not in (RATIONAL, SIGNED_RATIONAL):
            return list(self.numbers(field))
        code = self.order + ("II" if field.kind == RATIONAL else "ii")
        return [top / (bottom or 1) for top, bottom in struct.iter_unpack(code, field.data)]

    def number(self, field: Field | None) -> int:
        return next(iter(self.numbers(field)), 0)

    def below(self, fields: dict[int, Field], pointer: int) -> dict[int, Field]:
        """The directory that a tag points to."""
        return self.fields(self.number(fields.get(pointer)))

    def tree(self, fields: dict[int, Field], pointers: tuple[int, ...] = (EXIF, GPS)) -> Directory:
        """A directory with its EXIF, GPS and interoperability directories in place of pointers."""
        tree: Directory = {tag: field for tag, field in fields.items() if tag not in pointers}
        for pointer in pointers:
            if child := self.below(fields, pointer):
                tree[pointer] = self.tree(child, (INTEROPERABILITY,) if pointer == EXIF else ())
        return tree


def pack(order: str, kind: int, *numbers: int) -> Field:
    return Field(kind, struct.pack(f"{order}{len(numbers)}{_INTEGER_CODE[kind]}", *numbers))


def byte_swapped(directory: Directory) -> Directory:
    """A directory's fields for a block of the other byte order."""

    def swapped(field: Field) -> Field:
        size = 4 if field.kind in (RATIONAL, SIGNED_RATIONAL) else _ITEM_SIZE[field.kind]
        parts = (field.data[at : at + size][::-1] for at in range(0, len(field.data), size))
        return field if size == 1 else Field(field.kind, b"".join(parts))

    return {
        tag: byte_swapped(field) if isinstance(field, dict) else swapped(field)
        for tag, field in directory.items()
    }


def header(order: str, first: int = 0) -> bytes:
    return (b"MM" if order == ">" else b"II") + struct.pack(order + "HI", 42, first)


def append(block: bytearray, order: str, directory: Directory) -> int:
    """Add a directory to a block and give its offset. Data already in place there stays put."""
    table = struct.pack(order + "H", len(directory))
    for tag, field in sorted(directory.items()):
        if isinstance(field, dict):
            field = pack(order, LONG, append(block, order, field))
        kind, data, position = field
        if len(data) <= 4:
            value = data.ljust(4, b"\0")
        else:
            if not position or block[position : position + len(data)] != data:
                block += bytes(len(block) % 2)
                position = len(block)
                block += data
            value = struct.pack(order + "I", position)
        table += struct.pack(order + "HHI", tag, kind, len(data) // _ITEM_SIZE[kind]) + value
    block += bytes(len(block) % 2) + table + bytes(4)
    return len(block) - len(table) - 4
