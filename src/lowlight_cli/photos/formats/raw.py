"""Camera RAW, through the `raw` extra. It is only ever read."""

import io
from typing import BinaryIO

import rawpy

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import icc
from lowlight_cli.photos.colour import SRGB
from lowlight_cli.photos.formats import tiff
from lowlight_cli.photos.metadata import exif, xmp
from lowlight_cli.photos.metadata.directories import (
    ASCII,
    EXIF,
    GPS,
    INTEROPERABILITY,
    Block,
    Directory,
    Field,
)
from lowlight_cli.photos.photo import Metadata, Photo, Size

# Description, make, model, date, artist, copyright and IPTC; the rest describes the sensor.
_DESCRIPTIVE = (270, 271, 272, 306, 315, 33432, 33723, tiff.XMP, EXIF, GPS)
_DATE_TAKEN, _COLOUR_SPACE = 36867, 40961
_HEAD = 4 << 20
_UNREADABLE = "not a RAW file that LibRaw can read: it is damaged, or from too new a camera"


def measure(file: BinaryIO) -> Size:
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(file)
        except rawpy.LibRawError as error:
            raise PhotoError(_UNREADABLE) from error
        return Size(raw.sizes.width, raw.sizes.height, deep=True)


def _canon_directories(head: bytes) -> bytes:
    """CR3 keeps the main, EXIF and GPS directories as separate TIFF blocks."""
    main, details, gps = (Block(head.partition(name)[2]) for name in (b"CMT1", b"CMT2", b"CMT4"))
    tree: Directory = dict(main.fields(main.first))
    tree |= {EXIF: dict(details.fields(details.first)), GPS: dict(gps.fields(gps.first))}
    return exif.build(main.order, tree)


def _tag_block(data: bytes) -> Block:
    head = data[:_HEAD]
    if head[4:12] == b"ftypcrx ":
        return Block(_canon_directories(head))
    if head.startswith((b"II", b"MM")) and head[6:14] != b"HEAPCCDR":
        return Block(data)
    marker = b"\0TTW" if head.startswith(b"\0MRM") else exif.PREFIX  # Minolta; Fujifilm's preview
    return Block(exif.from_payload(head.partition(marker)[2]) or b"")


def metadata_of(data: bytes, date_taken: str | None) -> Metadata:
    """What a RAW file says of the shot. `date_taken` serves where it has no EXIF date."""
    block = _tag_block(data)
    fields = block.fields(block.first)
    metadata = tiff.metadata_of(block, {t: f for t, f in fields.items() if t in _DESCRIPTIVE})
    kept = Block(metadata.exif or b"")
    tree = kept.tree(kept.fields(kept.first))
    details = tree.setdefault(EXIF, {})
    assert isinstance(details, dict)
    for tag in (_COLOUR_SPACE, INTEROPERABILITY):  # they speak of the camera's own JPEG
        details.pop(tag, None)
    if date_taken:
        details.setdefault(_DATE_TAKEN, Field(ASCII, date_taken.encode() + b"\0"))
    metadata.exif = exif.build(kept.order, {tag: field for tag, field in tree.items() if field})
    metadata.xmp = metadata.xmp and xmp.without_development(metadata.xmp)
    return metadata


def decode(data: bytes) -> Photo:
    try:
        with rawpy.imread(io.BytesIO(data)) as raw:
            taken = raw.other.timestamp
            pixels = raw.postprocess(
                output_bps=16, use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92)
            )
    except rawpy.LibRawError as error:
        raise PhotoError(_UNREADABLE) from error
    photo = Photo.from_channels(pixels, "RAW")
    photo.icc = icc.profile_of(SRGB, photo.grey)
    is_known = taken is not None and taken.year > 1970
    photo.metadata = metadata_of(data, f"{taken:%Y:%m:%d %H:%M:%S}" if is_known else None)
    return photo
