"""HEIC, through the `heic` extra."""

import io

import numpy as np
import pillow_heif

from lowlight_cli.photos.colour import SRGB_CODES, UNSPECIFIED_CODES
from lowlight_cli.photos.formats import heif
from lowlight_cli.photos.formats.refusals import require_one_frame
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.photo import Photo, rescale, unpremultiplied
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 75  # on x265's scale, where higher settings only make the file larger
_RGB_MATRIX, _BT_601_MATRIX = 0, 6

measure = heif.measure


def decode(data: bytes) -> Photo:
    container = heif.Container(data)
    container.require_whole()
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    require_one_frame(len(file), "pictures")
    info = file.info
    channels = np.array(file[0])[:, : file.size[0]]
    if channels.dtype == np.uint16:
        channels = rescale(channels, info["bit_depth"], 16)
    photo = Photo.from_channels(channels, "HEIC")
    if photo.alpha is not None and file.premultiplied_alpha:
        photo.pixels = unpremultiplied(photo.pixels, photo.alpha)
    photo.metadata, photo.turned_from = container.metadata(), container.orientation()
    photo.bits, photo.lossless = info["bit_depth"], False
    for kind in info.get("aux", ()):
        photo.dropped.add("gain map" if "gainmap" in kind else "depth map or mask")
    if container.has_gain_map():
        photo.dropped.add("gain map")
    if info.get("depth_images"):
        photo.dropped.add("depth map or mask")
    if b"mpvd" in data and data.count(b"ftyp") > 1:
        photo.dropped.add("motion photo video")
    set_colour(photo, *container.colour())
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    channels = photo.channels()
    height, width, count = channels.shape
    blocks = {
        "exif": photo.metadata.exif and exif.PREFIX + photo.metadata.exif,
        "xmp": photo.metadata.xmp,
        "icc_profile": photo.icc,
    }
    # Alpha has no quality setting of its own, and must not change.
    is_lossless = quality == 100 or (quality is None and photo.alpha is not None)
    primaries, transfer = UNSPECIFIED_CODES if photo.icc else SRGB_CODES
    file = io.BytesIO()
    pillow_heif.encode(
        ("L", "LA", "RGB", "RGBA")[count - 1] + (";16" if photo.deep else ""),
        (width, height),
        channels.reshape(-1).view(np.uint8).data,
        file,
        quality=-1 if is_lossless else quality or DEFAULT_QUALITY,
        chroma=444 if is_lossless else None,
        matrix_coefficients=_RGB_MATRIX if is_lossless and not photo.grey else _BT_601_MATRIX,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        full_range_flag=1,
        bit_depth=12 if photo.bits == 12 else 10,
        enc_params={"preset": "ultrafast"},
        tile_size=512 if max(width, height) > 4096 else 0,  # phones decode large ones by tiles
        **{name: block for name, block in blocks.items() if block},
    )
    return file.getvalue()
