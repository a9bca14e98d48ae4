"""Photoshop's image resources, the wrapper in which most formats keep IPTC."""

import struct

IPTC = 0x0404
_STALE = (0x0409, 0x040C, 0x040F, 0x0422, 0x0424)  # thumbnails; copies of the ICC, EXIF and XMP


def parse(data: bytes) -> dict[int, bytes]:
    """Each resource's name, length and data, as stored, by its number."""
    resources = {}
    position = 0
    while data.startswith(b"8BIM", position) and position + 12 <= len(data):
        number = int.from_bytes(data[position + 4 : position + 6])
        length_at = position + 6 + _name_size(data[position + 6])
        length = int.from_bytes(data[length_at : length_at + 4])
        end = length_at + 4 + length
        if number not in _STALE and end <= len(data):
            resources[number] = data[position + 6 : end]
        position = end + length % 2
    return resources


def _name_size(letters: int) -> int:
    return (letters + 2) // 2 * 2


def serialise(resources: dict[int, bytes]) -> bytes:
    return b"".join(
        struct.pack(">4sH", b"8BIM", number) + stored + bytes(len(stored) % 2)
        for number, stored in resources.items()
    )


def from_iptc(records: bytes) -> dict[int, bytes]:
    return {IPTC: struct.pack(">2xI", len(records)) + records}


def iptc(resources: dict[int, bytes]) -> bytes | None:
    stored = resources.get(IPTC)
    return stored[_name_size(stored[0]) + 4 :] if stored else None
