"""The Multi-Picture Format index (CIPA DC-007), which lists the pictures after a JPEG's first."""

import struct
from itertools import accumulate, pairwise

from lowlight_cli.photos.metadata import directories
from lowlight_cli.photos.metadata.directories import LONG, UNDEFINED, Block, Field

_VERSION, _COUNT, _ENTRIES = 0xB000, 0xB001, 0xB002
_ENTRY = "IIIHH"  # kind, length, offset from the index, and two dependants
_STEREO_VIEW, _REPRESENTATIVE = 0x020002, 1 << 29


def is_preview(kind: int) -> bool:
    return kind >> 16 & 0xFF == 1


def is_view(kind: int) -> bool:
    return kind >> 16 & 0xFF == 2


def attachments(data: bytes, index_at: int, first_end: int) -> list[tuple[int, bytes]]:
    """The kind and bytes of each further picture. Editors leave entries that point at nothing."""
    block = Block(data[index_at : index_at + 65536])
    table = block.fields(block.first).get(_ENTRIES, Field(UNDEFINED, b"")).data
    entries = struct.iter_unpack(block.order + _ENTRY, table[: len(table) // 16 * 16])
    kinds = {index_at + offset: kind for kind, _, offset, *_ in entries}
    starts = sorted(at for at in kinds if at >= first_end and data.startswith(b"\xff\xd8", at))
    # Each runs to the next, because some writers get the lengths wrong.
    return [(kinds[start], data[start:end]) for start, end in pairwise([*starts, len(data)])]


def index(index_at: int, rest_of_first: int, other_lengths: list[int]) -> bytes:
    """The index of a set of views, for a first picture that goes on `rest_of_first` after it."""
    count = 1 + len(other_lengths)
    table_at = 8 + 2 + 3 * 12 + 4
    first_end = table_at + 16 * count + rest_of_first
    entries = [(_STEREO_VIEW | _REPRESENTATIVE, index_at + first_end, 0)]
    offsets = accumulate(other_lengths, initial=first_end)
    entries += [(_STEREO_VIEW, *place) for place in zip(other_lengths, offsets, strict=False)]
    return b"".join([
        directories.header(">", 8),
        struct.pack(">H", 3),
        struct.pack(">HHI4s", _VERSION, UNDEFINED, 4, b"0100"),
        struct.pack(">HHII", _COUNT, LONG, 1, count),
        struct.pack(">HHII4x", _ENTRIES, UNDEFINED, 16 * count, table_at),
        *(struct.pack(">" + _ENTRY, *entry, 0, 0) for entry in entries),
    ])  # fmt: skip
