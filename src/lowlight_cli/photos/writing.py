"""From a Photo to a file's bytes: fit it to what the format holds, and note what does not fit."""

from typing import NamedTuple

import cv2
import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import icc
from lowlight_cli.photos.colour import SRGB
from lowlight_cli.photos.metadata import exif, photoshop, xmp
from lowlight_cli.photos.photo import Metadata, Photo, bands, rescale
from lowlight_cli.photos.reading import codec, codec_errors
from lowlight_cli.photos.turning import turn_upright
from lowlight_cli.photos.working import as_srgb


class _Holds(NamedTuple):
    longest_side: int = 2**31 - 1
    deep: bool = True
    alpha: bool = True
    grey: bool = True
    grey_alpha: bool = True
    tags: bool = True  # EXIF, XMP and a colour profile
    iptc: bool = True
    dpi: bool = True  # apart from EXIF


_HOLDS = {
    "JPEG": _Holds(65500, deep=False, alpha=False),
    "PNG": _Holds(),
    "TIFF": _Holds(),
    "WebP": _Holds(16383, deep=False, grey=False, grey_alpha=False, iptc=False, dpi=False),
    "AVIF": _Holds(32768, iptc=False, dpi=False),
    "HEIC": _Holds(32768, iptc=False, dpi=False),
    "BMP": _Holds(deep=False, grey_alpha=False, tags=False, iptc=False),
}


def shrunk(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    """A copy no larger than that. Skipping pixels first keeps a huge photo cheap."""
    scale = min(1, longest_side / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    step = max(1, int(1 / scale) // 4)
    small = cv2.resize(pixels[::step, ::step], (width, height), interpolation=cv2.INTER_AREA)
    return small.reshape(height, width, -1)


def _fit_pixels(photo: Photo, holds: _Holds) -> None:
    top = np.iinfo(photo.pixels.dtype).max
    if not holds.tags and not photo.space.is_srgb:
        photo.pixels, photo.space = as_srgb(photo, photo.pixels.dtype.type), SRGB
        photo.dropped.add("colour profile (now sRGB)")
    if photo.alpha is not None and not holds.alpha:
        if photo.alpha.min() < top:
            photo.dropped.add("transparency (now white)")
            for band in bands(photo.pixels):
                opacity = photo.alpha[band] / np.float32(top)
                photo.pixels[band] = np.rint(top - (top - photo.pixels[band]) * opacity)
        photo.alpha = None
    if photo.deep and not holds.deep:
        photo.pixels = rescale(photo.pixels, 16, 8)
        photo.alpha = None if photo.alpha is None else rescale(photo.alpha, 16, 8)
    if photo.grey and not (holds.grey if photo.alpha is None else holds.grey_alpha):
        photo.pixels, photo.icc = photo.pixels.repeat(3, axis=2), None
    if not (photo.icc or photo.colour_chunks or photo.space.is_srgb):
        photo.icc = icc.profile_of(photo.space, photo.grey)


def _fit_metadata(photo: Photo, holds: _Holds) -> None:
    metadata = photo.metadata
    if not holds.iptc and photoshop.IPTC in metadata.photoshop:
        photo.dropped.add("IPTC")
    if not holds.tags and (metadata.exif or metadata.xmp):
        photo.dropped.add("EXIF and XMP")
    if metadata.xmp:
        metadata.xmp = xmp.without_stale(metadata.xmp, photo.dropped)
    if metadata.dpi and not holds.dpi and not exif.dpi(metadata.exif):
        metadata.exif = exif.with_dpi(metadata.exif, metadata.dpi)

    def thumbnail() -> bytes:
        return encode(Photo(shrunk(photo.pixels, 160), "JPEG", chroma_step=(2, 1)), "JPEG", 75)

    metadata.exif = metadata.exif and exif.with_thumbnail(metadata.exif, thumbnail)


def _fit(photo: Photo, format: str, strip_metadata: bool) -> None:
    holds, converted = _HOLDS[format], format != photo.format
    if max(photo.pixels.shape[:2]) > holds.longest_side:
        raise PhotoError(
            f"{format} holds at most {holds.longest_side} pixels a side; use --format tif"
        )
    if strip_metadata:
        photo.metadata = Metadata()
    if converted:
        if photo.other_views:
            raise PhotoError("it holds several views, which only JPEG can keep; leave --format out")
        if photo.metadata.native:
            photo.dropped.add(f"comments and other {photo.format}-only metadata")
        photo.metadata.native, photo.colour_chunks = [], []
    # Viewers differ over the orientation tag outside JPEG and TIFF, and HEIF has its own.
    if converted or strip_metadata or format in ("AVIF", "HEIC"):
        turn_upright(photo)
    _fit_pixels(photo, holds)
    _fit_metadata(photo, holds)
    for view in photo.other_views:
        _fit(view, format, strip_metadata)


def encode(
    photo: Photo, format: str, quality: int | None = None, *, strip_metadata: bool = False
) -> bytes:
    """A photo as a file. This uses the photo up: only its `dropped` means anything afterwards."""
    with codec_errors(f"it cannot be written as {format}"):
        _fit(photo, format, strip_metadata)
        encoded: bytes = codec(format).encode(photo, quality)
    return encoded
