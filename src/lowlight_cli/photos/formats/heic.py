"""HEIC, through the `heic` extra."""

import io
from typing import BinaryIO

import numpy as np
import pillow_heif

from lowlight_cli.photos.formats import boxes
from lowlight_cli.photos.formats.refusals import require_one_frame
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.photo import Metadata, Photo, Size, rescale
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 75  # on x265's scale, where higher settings only make the file larger
_LOSSLESS = -1


def measure(file: BinaryIO) -> Size:
    return boxes.measure(file)


def decode(data: bytes) -> Photo:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    require_one_frame(len(file), "pictures")
    info = file.info
    channels = np.array(file[0])[:, : file.size[0]]  # libheif has turned it upright
    if channels.dtype == np.uint16:
        channels = rescale(channels, info["bit_depth"], 16)
    photo = Photo.from_channels(channels, "HEIC")
    block = exif.from_payload(info.get("exif"))
    photo.metadata = Metadata(block, info.get("xmp"), dpi=exif.dpi(block))
    photo.bits, photo.lossless = info["bit_depth"], False
    for kind in info.get("aux", ()):
        photo.dropped.add("gain map" if "gainmap" in kind else "depth map or mask")
    if boxes.has_gain_map(data):
        photo.dropped.add("gain map")
    if info.get("depth_images"):
        photo.dropped.add("depth map or mask")
    if b"mpvd" in data and data.count(b"ftyp") > 1:
        photo.dropped.add("motion photo video")
    set_colour(photo, info.get("icc_profile"), boxes.code_points(boxes.primary_properties(data)))
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    channels = photo.channels()
    height, width, count = channels.shape
    blocks = {
        "exif": photo.metadata.exif and exif.PREFIX + photo.metadata.exif,
        "xmp": photo.metadata.xmp,
        "icc_profile": photo.icc,
    }
    file = io.BytesIO()
    pillow_heif.encode(
        ("L", "LA", "RGB", "RGBA")[count - 1] + (";16" if photo.deep else ""),
        (width, height),
        channels.reshape(-1).view(np.uint8).data,
        file,
        # Alpha has no quality setting of its own, and must not change.
        quality=quality or (DEFAULT_QUALITY if photo.alpha is None else _LOSSLESS),
        bit_depth=12 if photo.bits == 12 else 10,
        enc_params={"preset": "ultrafast"},
        tile_size=512 if max(width, height) > 4096 else 0,  # phones decode large ones by tiles
        **{name: block for name, block in blocks.items() if block},
    )
    return file.getvalue()
