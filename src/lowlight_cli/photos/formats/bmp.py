"""BMP, which holds no metadata but its resolution."""

import io
import struct
from typing import BinaryIO

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from lowlight_cli.photos.formats import extents, opencv
from lowlight_cli.photos.photo import Photo, Size
from lowlight_cli.photos.working import set_colour

_FILE_HEADER, _RESOLUTION_AT = 14, 38


def measure(file: BinaryIO) -> Size:
    return Size(*BmpImageFile(file).size)


def decode(data: bytes) -> Photo:
    image = BmpImageFile(io.BytesIO(data))
    if image.tile[0].codec_name == "raw":
        row_bytes = (image.width * int.from_bytes(data[28:30], "little") + 31) // 32 * 4
        rows = image.tile[0].offset, row_bytes * image.height
        extents.require_rows(data, [rows], max(row_bytes, 1))
    mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
    photo = Photo.from_channels(np.asarray(image.convert(mode)), "BMP")
    if all(value > 0 for value in image.info.get("dpi", (0, 0))):
        photo.metadata.dpi = image.info["dpi"]
    if data[_FILE_HEADER] == 124 and data[70:74] == b"DEBM":  # version 5, with a profile
        offset, length = struct.unpack_from("<II", data, 126)
        set_colour(photo, data[_FILE_HEADER + offset :][:length])
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    encoded = opencv.encode(".bmp", photo.channels())
    per_metre = (min(round(value / 0.0254), 2**31 - 1) for value in photo.metadata.dpi or (0, 0))
    struct.pack_into("<ii", encoded, _RESOLUTION_AT, *per_metre)
    return bytes(encoded)
