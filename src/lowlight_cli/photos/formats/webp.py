"""WebP, through Pillow."""

import io
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats.refusals import TRUNCATED, require_one_frame
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.photo import Metadata, Photo, Size
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 95
_SPARE = 8  # bytes: more than an encoder pads with


def measure(file: BinaryIO) -> Size:
    data = file.read()
    if len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise PhotoError(TRUNCATED)
    image = WebPImageFile(io.BytesIO(data))
    require_one_frame(image.n_frames)
    return Size(*image.size)


def _picture_chunk(data: bytes) -> tuple[bytes, int, int]:
    """Its name, and its payload's start and end."""
    position = 12
    while name := data[position : position + 4].strip(b"\0"):
        start, length = position + 8, int.from_bytes(data[position + 4 : position + 8], "little")
        if name in (b"VP8 ", b"VP8L"):
            return name, start, start + length
        position = start + length + length % 2
    raise PhotoError(TRUNCATED)


def _require_zeros_needed(data: bytes, start: int, end: int) -> None:
    """A flat area may code as zeros, but a whole stream has no bytes that its decoder can spare."""
    if not data.endswith(bytes(2 * _SPARE), start, end):
        return
    payload = data[start : end - _SPARE][: (end - start - _SPARE) // 2 * 2]
    body = b"WEBP" + data[start - 8 : start - 4] + len(payload).to_bytes(4, "little") + payload
    try:
        WebPImageFile(io.BytesIO(b"RIFF" + len(body).to_bytes(4, "little") + body)).load()
    except OSError:
        return
    raise PhotoError(TRUNCATED)


def decode(data: bytes) -> Photo:
    name, start, end = _picture_chunk(data)
    _require_zeros_needed(data, start, end)
    image = WebPImageFile(io.BytesIO(data))
    photo = Photo.from_channels(np.asarray(image), "WebP")
    block = exif.from_payload(image.info.get("exif"))
    photo.metadata = Metadata(block, image.info.get("xmp"), dpi=exif.dpi(block))
    photo.orientation, photo.lossless = exif.orientation(block), name == b"VP8L"
    set_colour(photo, image.info.get("icc_profile"))
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    lossless = photo.format == "WebP" and photo.lossless and quality is None
    file = io.BytesIO()
    Image.fromarray(photo.channels()).save(
        file,
        "WEBP",
        lossless=lossless,
        quality=25 if lossless else quality or DEFAULT_QUALITY,  # when lossless, it means effort
        method=2,
        exact=True,
        icc_profile=photo.icc,
        exif=photo.metadata.exif or b"",
        xmp=photo.metadata.xmp or b"",
    )
    return file.getvalue()
