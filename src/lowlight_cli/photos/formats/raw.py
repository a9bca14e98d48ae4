"""Camera RAW, through the `raw` extra. It is only ever read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import rawpy

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import icc
from lowlight_cli.photos.colour import SRGB
from lowlight_cli.photos.formats import boxes, extents, tiff
from lowlight_cli.photos.formats.extents import Extent
from lowlight_cli.photos.formats.refusals import TRUNCATED
from lowlight_cli.photos.metadata.directories import Block
from lowlight_cli.photos.photo import Photo, Size
from lowlight_cli.photos.raw.development import develop
from lowlight_cli.photos.raw.dng import Dng
from lowlight_cli.photos.raw.tags import metadata_of

_ORIENTATION_OF_FLIP = 1, 2, 4, 3, 5, 8, 6, 7
_STRIPS, _TILES = (273, 279), (324, 325)  # the tags of offsets and lengths
_UNREADABLE = (
    "not a RAW file that LibRaw can read: it is damaged, truncated or from too new a camera"
)


@contextmanager
def _opened(data: bytes) -> Iterator[rawpy.RawPy]:
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            yield raw
    except rawpy.LibRawUnsufficientMemoryError as error:
        raise MemoryError from error
    except rawpy.LibRawError as error:
        raise PhotoError(_UNREADABLE) from error


def measure(file: BinaryIO) -> Size:
    data = file.read()
    if dng := Dng.of(data):
        return Size(*dng.size, deep=True)
    with _opened(data) as raw:
        return Size(raw.sizes.width, raw.sizes.height, deep=True)


def _declared_extents(data: bytes) -> list[Extent]:
    """Where a container says that its pictures are. Older formats and Panasonic's do not say."""
    if data[4:8] == b"ftyp":
        return [(0, box.end) for box in boxes.spans(data) if box.name == b"mdat"]
    if data.startswith(b"FUJIFILM"):
        return [(int.from_bytes(data[100:104]), int.from_bytes(data[104:108]))]
    if not data.startswith((b"II*", b"MM\0*")):
        return []
    block, found = Block(data), list[Extent]()
    waiting, seen = [block.first], {0}
    while waiting and len(seen) < 64:
        if (start := waiting.pop()) not in seen:
            seen.add(start)
            fields = block.fields(start)
            waiting += [block.next_directory(start), *block.numbers(fields.get(tiff.CHILDREN))]
            for tags in (_STRIPS, _TILES):
                found += zip(*(block.numbers(fields.get(tag)) for tag in tags), strict=False)
    return found


def _suspect_end(data: bytes) -> int:
    """Where zeros begin that are more than the data before them has, or else the file's length."""
    end = extents.content_end(data)
    run = min(len(data) - end, 4096)
    stands_out = run >= 16 and bytes(run // 2) not in data[max(0, end - run) : end]
    return end + 8 if stands_out else len(data)  # whole data may end in a few zeros of its own


def _require_whole(data: bytes, raw: rawpy.RawPy, is_certain: bool) -> None:
    """The picture must not depend on what follows the data: try it with other bytes there."""
    end = _suspect_end(data)
    if is_certain and end == len(data):
        return
    filler = b"\x55" * (len(data) - end or 4096)
    with rawpy.RawPy() as other:
        try:
            other.open_buffer(io.BytesIO(data[:end] + filler))
        except rawpy.LibRawError:
            return  # a few cameras' files are known by their length
        if other.sizes[:2] != raw.sizes[:2]:
            return
        try:
            is_same = np.array_equal(other.raw_image_visible, raw.raw_image_visible)
        except rawpy.LibRawError:
            is_same = False
    if not is_same:
        raise PhotoError(TRUNCATED)


def decode(data: bytes) -> Photo:
    declared, dng = _declared_extents(data), Dng.of(data)
    is_certain = bool(declared) and all(sum(extent) <= len(data) for extent in declared)
    if dng:
        extents.require_present(data, declared)
        if dng.is_jpeg_xl:
            extents.require_coded(data, declared, padding=63)
    with _opened(dng.uncompressed() if dng and dng.is_jpeg_xl else data) as raw:
        raw.unpack()
        if not (dng and dng.is_jpeg_xl):
            _require_whole(data, raw, is_certain)
        orientation = _ORIENTATION_OF_FLIP[raw.sizes.flip % 8]
        photo = Photo.from_channels(develop(raw, dng), "RAW")
        photo.metadata = metadata_of(data, raw, photo.dropped)
    photo.orientation, photo.icc = orientation, icc.profile_of(SRGB, photo.grey)
    if dng and dng.corrects_distortion():
        photo.dropped.add("lens distortion correction")
    return photo
