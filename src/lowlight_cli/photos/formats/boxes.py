"""Boxes, of which AVIF, HEIC and CR3 files are made (ISO/IEC 14496-12)."""

from collections.abc import Iterator
from typing import NamedTuple


class Box(NamedTuple):
    name: bytes
    start: int  # of its payload
    end: int  # as declared, so perhaps beyond the data


def spans(data: bytes) -> Iterator[Box]:
    position = 0
    while position + 8 <= len(data):
        fields = Reader(data, position)
        size, name = fields.integer(4), fields.take(4)
        if size == 1:
            size = int.from_bytes(data[position + 8 : position + 16])
            fields.position += 8
        position = position + size if size >= 8 else len(data)
        yield Box(name, fields.position, position)


def children(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each box's name and payload, but for the bulky picture data."""
    for name, start, end in spans(data):
        yield name, b"" if name == b"mdat" else data[start:end]


def box(name: bytes, *payload: bytes) -> bytes:
    return b"".join([(8 + sum(map(len, payload))).to_bytes(4), name, *payload])


class Reader:
    """A payload's fields, one after another."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, size: int) -> bytes:
        self.position += size
        if self.position > len(self.data):
            raise ValueError("a box ends early")
        return self.data[self.position - size : self.position]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))
