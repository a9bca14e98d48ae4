"""The boxes of AVIF and HEIC files (ISO/IEC 23008-12) that their decoders do not report."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.photo import Size

_HEADER_LIMIT = 4 << 20


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    while position + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, position)
        start = position + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        position = position + size if size >= 8 else len(data)
        yield name, b"" if name == b"mdat" else data[start:position]


def primary_properties(data: bytes) -> list[tuple[bytes, bytes]]:
    """The name and payload of each property of the file's main picture."""
    meta = dict(_boxes(dict(_boxes(data)).get(b"meta", b"")[4:]))
    tables = dict(_boxes(meta.get(b"iprp", b"")))
    if b"pitm" not in meta or b"ipma" not in tables:
        raise PhotoError("it holds no still picture: it is a sequence, damaged or truncated")
    properties, links = list(_boxes(tables[b"ipco"])), tables[b"ipma"]
    id_size, index_size = 4 if links[0] else 2, 2 if links[3] & 1 else 1
    position = 8
    while position < len(links):
        start = position + id_size + 1
        item = int.from_bytes(links[position : start - 1])
        position = start + links[start - 1] * index_size
        if item == int.from_bytes(meta[b"pitm"][4:]):
            mask = (1 << 8 * index_size - 1) - 1  # the top bit says "essential"
            places = range(start, position, index_size)
            indices = (int.from_bytes(links[at : at + index_size]) & mask for at in places)
            return [properties[index - 1] for index in indices if index]
    return []


def code_points(properties: list[tuple[bytes, bytes]]) -> tuple[int, int] | None:
    """The H.273 primaries and transfer."""
    for name, payload in properties:
        if name == b"colr" and payload.startswith(b"nclx"):
            return struct.unpack_from(">HH", payload, 4)
    return None


def bits(properties: list[tuple[bytes, bytes]]) -> int:
    by_name = dict(properties)
    if b"av1C" in by_name:
        return {0x40: 10, 0x60: 12}.get(by_name[b"av1C"][2] & 0x60, 8)
    return by_name[b"pixi"][5] if b"pixi" in by_name else 8


def has_gain_map(data: bytes) -> bool:
    return b"tmap" in data[: int.from_bytes(data[:4])]


def measure(file: BinaryIO) -> Size:
    head = file.read(_HEADER_LIMIT)
    properties = primary_properties(head if b"ipma" in head else head + file.read())
    width, height = struct.unpack(">4xII", dict(properties)[b"ispe"])
    return Size(width, height, bits(properties) > 8)
