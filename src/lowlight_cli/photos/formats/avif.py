"""AVIF, through OpenCV, which unlike Pillow keeps 10 and 12 bits."""

import io
import struct
from typing import BinaryIO

import cv2
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats import boxes, opencv
from lowlight_cli.photos.formats.refusals import DAMAGED, require_one_frame
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.photo import Metadata, Photo, Size, rescale
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 90


def measure(file: BinaryIO) -> Size:
    return boxes.measure(file)


def _as_displayed(channels: np.ndarray, properties: list[tuple[bytes, bytes]]) -> np.ndarray:
    """Crop, turn and mirror as the container says; in AVIF the EXIF orientation means nothing."""
    for name, payload in properties:
        if name == b"clap":
            ratios = struct.unpack(">8i", payload)
            width, height, right, down = (ratios[n] / ratios[n + 1] for n in range(0, 8, 2))
            left = max(round((channels.shape[1] - width) / 2 + right), 0)
            top = max(round((channels.shape[0] - height) / 2 + down), 0)
            channels = channels[top : top + round(height), left : left + round(width)]
        elif name == b"irot":
            channels = np.rot90(channels, payload[0] & 3)
        elif name == b"imir":
            channels = np.flip(channels, payload[0] & 1)
    return channels


def decode(data: bytes) -> Photo:
    # Pillow has the XMP and the profile, but may rewrite the EXIF; OpenCV has only the EXIF.
    described = AvifImageFile(io.BytesIO(data))
    require_one_frame(described.n_frames)
    properties = boxes.primary_properties(data)
    channels, kinds, payloads = cv2.imdecodeWithMetadata(
        np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED
    )
    if channels is None:
        raise PhotoError(DAMAGED)
    channels, bits = opencv.swap_red_and_blue(channels), boxes.bits(properties)
    if channels.dtype == np.uint16:
        channels = rescale(channels, bits, 16)
    photo = Photo.from_channels(_as_displayed(channels, properties), "AVIF")
    found = {int(kind): payload.tobytes() for kind, payload in zip(kinds, payloads, strict=True)}
    block = exif.from_payload(found.get(cv2.IMAGE_METADATA_EXIF))
    photo.metadata = Metadata(block, described.info.get("xmp"), dpi=exif.dpi(block))
    photo.bits, photo.lossless = bits, False
    if boxes.has_gain_map(data):
        photo.dropped.add("gain map")
    set_colour(photo, described.info.get("icc_profile"), boxes.code_points(properties))
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    channels, bits = photo.channels(), 8
    if photo.deep:
        bits = 12 if photo.bits > 10 else 10
        channels = rescale(channels, 16, bits)
    options = [cv2.IMWRITE_AVIF_QUALITY, quality or DEFAULT_QUALITY, cv2.IMWRITE_AVIF_DEPTH, bits]
    options += [cv2.IMWRITE_AVIF_ALPHA_QUALITY, 100]
    metadata = {
        cv2.IMAGE_METADATA_EXIF: photo.metadata.exif,
        cv2.IMAGE_METADATA_XMP: photo.metadata.xmp,
        cv2.IMAGE_METADATA_ICCP: photo.icc,
    }
    return bytes(opencv.encode(".avif", channels, options, metadata))
