"""What a RAW file says of the shot, gathered as the EXIF of a picture."""

from contextlib import suppress

import rawpy

from lowlight_cli.photos.formats import tiff
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.metadata.directories import (
    ASCII,
    EXIF,
    GPS,
    INTEROPERABILITY,
    MAKER_NOTE,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Block,
    Directory,
    Field,
    byte_swapped,
    pack,
)
from lowlight_cli.photos.photo import Metadata

# Description, make, model, date, artist, rating and copyright; the rest is of the sensor.
_DESCRIPTIVE = (270, 271, 272, 306, 315, 18246, 18249, 33432, EXIF, GPS)
_PACKETS = tiff.XMP, tiff.IPTC
_PANASONIC = b"IIU\0"
# TIFF/EP and DNG keep these in the main directory: exposure and the like, serial number, lens.
_TO_EXIF = {tag: tag for tag in (33434, 33437, 34850, 34855, 36867, *range(37377, 37387))}
_TO_EXIF |= {50735: 42033, 50736: 42034}
_EXPOSURE_TIME, _F_NUMBER, _ISO, _DATE_TAKEN, _FOCAL_LENGTH = 33434, 33437, 34855, 36867, 37386
_COLOUR_SPACE, _LENS, _DNG_PRIVATE = 40961, 42036, 50740
_HEAD = 4 << 20


def _canon_directories(head: bytes) -> bytes:
    """CR3 keeps the main, EXIF and GPS directories and the MakerNote as separate TIFF blocks."""

    def payload(name: bytes) -> bytes:
        before, _, after = head.partition(name)
        return after[: max(0, int.from_bytes(before[-4:]) - 8)]

    main, details, note, gps = (Block(payload(b"CMT%d" % number)) for number in (1, 2, 3, 4))
    of_the_shot: Directory = dict(details.fields(details.first))
    if note.first:
        of_the_shot[MAKER_NOTE] = Field(UNDEFINED, note.data[note.first :], note.first)
    tree: Directory = dict(main.fields(main.first))
    return exif.build(main.order, tree | {EXIF: of_the_shot, GPS: dict(gps.fields(gps.first))})


def _tag_block(data: bytes) -> Block:
    head = data[:_HEAD]
    if head[4:12] == b"ftypcrx ":
        return Block(_canon_directories(head))
    is_panasonic = head.startswith(_PANASONIC)
    if head.startswith((b"II", b"MM")) and head[6:14] != b"HEAPCCDR" and not is_panasonic:
        return Block(data)
    # Minolta has a block for it. Fujifilm and Panasonic have the most in their previews.
    marker = b"\0TTW" if head.startswith(b"\0MRM") else exif.PREFIX
    return Block(exif.from_payload(head.partition(marker)[2]) or b"")


def _in_order(tree: Directory, order: str, new_order: str) -> Directory:
    return tree if order == new_order else byte_swapped(tree)


def _details(tree: Directory) -> Directory:
    details = tree.setdefault(EXIF, {})
    assert isinstance(details, dict)
    return details


def _private_note(private: bytes, order: str) -> tuple[Field, str] | None:
    """The MakerNote in a DNG's private data, and the byte order that it needs."""
    if private.startswith(b"Adobe\0MakN"):
        length, offset = int.from_bytes(private[10:14]), int.from_bytes(private[16:20])
        note = Field(UNDEFINED, private[20 : 14 + length], offset)
        return note, ">" if private[14:16] == b"MM" else "<"
    if private.startswith((b"PENTAX \0", b"RICOH\0", b"SAMSUNG\0")):
        return Field(UNDEFINED, private), order
    return None


def _known_to_libraw(raw: rawpy.RawPy, order: str) -> Directory:
    """For files that have these only in their makers' own fields."""
    shot, known = raw.other, Directory()
    if shot.timestamp is not None and shot.timestamp.year > 1970:
        known[_DATE_TAKEN] = Field(ASCII, f"{shot.timestamp:%Y:%m:%d %H:%M:%S}\0".encode())
    if raw.lens.model:
        known[_LENS] = Field(ASCII, raw.lens.model.encode() + b"\0")
    if shot.iso_speed >= 1:
        known[_ISO] = pack(order, SHORT, round(min(shot.iso_speed, 65535)))
    for tag, value in (
        (_EXPOSURE_TIME, shot.shutter_speed),
        (_F_NUMBER, shot.aperture),
        (_FOCAL_LENGTH, shot.focal_length),
    ):
        if 0 < value < 4000:
            known[tag] = pack(order, RATIONAL, round(value * 10**6), 10**6)
    return known


def _described(block: Block) -> Directory:
    """A block's fields that hold for the developed picture too."""
    whole = block.tree(block.fields(block.first))
    tree = {tag: field for tag, field in whole.items() if tag in _DESCRIPTIVE}
    details = _details(tree)
    details |= {_TO_EXIF[tag]: field for tag, field in whole.items() if tag in _TO_EXIF} | details
    for tag in (_COLOUR_SPACE, INTEROPERABILITY):  # they speak of the camera's own JPEG
        details.pop(tag, None)
    return tree


def metadata_of(data: bytes, raw: rawpy.RawPy, dropped: set[str]) -> Metadata:
    block = _tag_block(data)
    tree, order, fields = _described(block), block.order, block.fields(block.first)
    details = _details(tree)
    if data.startswith(_PANASONIC):  # its own directory has what its preview lacks
        own = Block(data)
        beside, fields = _in_order(_described(own), own.order, order), own.fields(own.first)
        tree = beside | tree
        details |= _details(beside) | details
    with suppress(ValueError, OverflowError):  # from a damaged date or name
        details |= _known_to_libraw(raw, order) | details
    private = fields.get(_DNG_PRIVATE) if tiff.DNG_VERSION in fields else None
    if private and MAKER_NOTE not in details and (found := _private_note(private.data, order)):
        details[MAKER_NOTE], order = found
        tree = _in_order(tree, block.order, order)
    elif not fields or (private and MAKER_NOTE not in details):
        dropped.add("maker's private data")
    metadata = tiff.metadata_of(block, {tag: fields[tag] for tag in _PACKETS if tag in fields})
    metadata.exif = exif.build(order, {tag: field for tag, field in tree.items() if field})
    return metadata
