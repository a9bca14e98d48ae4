"""EXIF blocks, patched in place: a MakerNote holds offsets that break when it moves."""

import re
import struct
from collections.abc import Callable

from lowlight_cli.photos.metadata import directories
from lowlight_cli.photos.metadata.directories import (
    ASCII,
    BYTE,
    EXIF,
    GPS,
    INTEROPERABILITY,
    LONG,
    MAKER_NOTE,
    RATIONAL,
    SHORT,
    Block,
    Directory,
    Field,
    pack,
)

PREFIX = b"Exif\0\0"
JPEG_LIMIT = 65533 - len(PREFIX)
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
_THUMBNAIL = ((513, 514), (273, 279))  # the tags of offset and length: as JPEG, or as a strip
_SUBJECT_AREA, _PIXEL_WIDTH, _PIXEL_HEIGHT = 37396, 40962, 40963


def from_payload(payload: bytes | None) -> bytes | None:
    """The block itself, whichever of the usual prefixes a container put before it."""
    start = re.search(rb"II\*\0|MM\0\*", (payload or b"")[:20])
    block = Block(payload[start.start() :] if payload and start else b"")
    return block.data if block.fields(block.first) else None


def orientation(exif: bytes | None) -> int:
    block = Block(exif or b"")
    value = block.number(block.fields(block.first).get(ORIENTATION))
    return value if 1 <= value <= 8 else 1


def dpi(exif: bytes | None) -> tuple[float, float] | None:
    block = Block(exif or b"")
    main = block.fields(block.first)
    ratios = block.numbers(main.get(X_RESOLUTION)) + block.numbers(main.get(Y_RESOLUTION))
    per_inch = {0: 1, 2: 1, 3: 2.54}.get(block.number(main.get(RESOLUTION_UNIT)))
    if len(ratios) != 4 or not all(ratios) or not per_inch:
        return None
    return ratios[0] / ratios[1] * per_inch, ratios[2] / ratios[3] * per_inch


def resolution_fields(order: str, density: tuple[float, float]) -> Directory:
    x, y = (pack(order, RATIONAL, min(round(value * 1000), 2**32 - 1), 1000) for value in density)
    return {X_RESOLUTION: x, Y_RESOLUTION: y, RESOLUTION_UNIT: pack(order, SHORT, 2)}


def declares_adobe_rgb(exif: bytes | None) -> bool:
    """Cameras mark Adobe RGB by an interoperability index, not by a profile."""
    block = Block(exif or b"")
    index = block.below(block.below(block.fields(block.first), EXIF), INTEROPERABILITY).get(1)
    return index is not None and index.data.startswith(b"R03")


def subject_area(exif: bytes) -> tuple[int, ...]:
    """The subject's centre in pixels, then perhaps a diameter, or a width and a height."""
    block = Block(exif)
    field = block.below(block.fields(block.first), EXIF).get(_SUBJECT_AREA)
    return block.numbers(field) if field and field.kind == SHORT else ()


def _put(edited: bytearray, order: str, field: Field | None, *values: int) -> None:
    if field and values and (field.kind == LONG or (field.kind == SHORT and max(values) < 65536)):
        data = pack(order, field.kind, *values).data
        edited[field.position : field.position + len(data)] = data


def for_upright(exif: bytes, width: int, height: int, subject: tuple[int, ...]) -> bytes:
    """The block for pixels that have been turned upright."""
    block, edited = Block(exif), bytearray(exif)
    main = block.fields(block.first)
    details = block.below(main, EXIF)
    _put(edited, block.order, main.get(ORIENTATION), 1)
    _put(edited, block.order, details.get(_PIXEL_WIDTH), width)
    _put(edited, block.order, details.get(_PIXEL_HEIGHT), height)
    _put(edited, block.order, details.get(_SUBJECT_AREA), *subject)
    return bytes(edited)


def with_thumbnail(exif: bytes, draw: Callable[[], bytes] | None) -> bytes:
    """Erase the block's thumbnail, if it has one, and put in a new JPEG where there is room."""
    block, edited = Block(exif), bytearray(exif)
    old = block.fields(block.next_directory(block.first))
    if not old:
        return exif
    for offset_tag, length_tag in _THUMBNAIL:
        start, length = block.number(old.get(offset_tag)), block.number(old.get(length_tag))
        if block.first < start < len(exif) and (offset_tag != 513 or exif[start] == 0xFF):
            at_end = not exif[start + length :].strip(b"\0\xff")
            edited[start : len(exif) if at_end else start + length] = bytes(0 if at_end else length)
    link = 0
    if draw and len(edited) + len(thumbnail := draw()) + 128 <= JPEG_LIMIT:
        fields: Directory = {
            259: pack(block.order, SHORT, 6),  # compressed as JPEG
            513: pack(block.order, LONG, len(edited)),
            514: pack(block.order, LONG, len(thumbnail)),
        }
        edited += thumbnail
        link = directories.append(
            edited, block.order, fields | resolution_fields(block.order, (72, 72))
        )
    position = block.link_position(block.first)
    edited[position : position + 4] = struct.pack(block.order + "I", link)
    return bytes(edited)


def build(order: str, tree: Directory) -> bytes:
    """A new block. A MakerNote that lay near the start of its file keeps its offset."""
    block = bytearray(8)
    details = tree.get(EXIF)
    note = details.get(MAKER_NOTE) if isinstance(details, dict) else None
    if isinstance(note, Field) and 8 <= note.position < JPEG_LIMIT:
        block = bytearray(note.position) + note.data
    first = directories.append(block, order, tree)
    return directories.header(order, first) + block[8:]


def without_bulk(exif: bytes) -> bytes:
    """The block without its MakerNote and other long fields, for a JPEG's 64 KB."""

    def slim(tree: Directory) -> Directory:
        return {
            tag: slim(field) if isinstance(field, dict) else field
            for tag, field in tree.items()
            if isinstance(field, dict) or (tag != MAKER_NOTE and len(field.data) < 4096)
        }

    block = Block(exif)
    return build(block.order, slim(block.tree(block.fields(block.first))))


def _with_fields(block: Block, added: Directory) -> bytes:
    """The block with a new main directory that has these fields too; nothing else moves."""
    edited = bytearray(block.data)
    first = directories.append(edited, block.order, {**block.fields(block.first), **added})
    edited[-4:] = struct.pack(block.order + "I", block.next_directory(block.first))
    return directories.header(block.order, first) + edited[8:]


def with_dpi(exif: bytes | None, density: tuple[float, float]) -> bytes:
    block = Block(exif or directories.header("<"))
    return _with_fields(block, resolution_fields(block.order, density))


def with_position(exif: bytes | None, latitude: float, longitude: float) -> bytes:
    block = Block(exif or directories.header("<"))
    gps: Directory = {0: Field(BYTE, bytes([2, 3, 0, 0]))}  # the version
    gps |= block.below(block.fields(block.first), GPS)
    for tag, degrees, sides in ((1, latitude, b"NS"), (3, longitude, b"EW")):
        minutes, seconds = divmod(round(abs(degrees) * 3600 * 10**4), 60 * 10**4)
        gps[tag] = Field(ASCII, bytes([sides[degrees < 0], 0]))
        gps[tag + 1] = pack(
            block.order, RATIONAL, minutes // 60, 1, minutes % 60, 1, seconds, 10**4
        )
    return _with_fields(block, {GPS: gps})
