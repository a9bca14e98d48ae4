"""AVIF, through imagecodecs, which has it on every system and keeps 10 and 12 bits."""

import io
import struct

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from lowlight_cli.cores import usable_cores
from lowlight_cli.photos.colour import SRGB_CODES, UNSPECIFIED_CODES
from lowlight_cli.photos.formats import boxes, heif
from lowlight_cli.photos.formats.refusals import require_one_frame
from lowlight_cli.photos.photo import Photo, rescale
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 90
_SPEED = 9  # of 10
_Sampling = imagecodecs.AVIF.PIXEL_FORMAT

measure = heif.measure


def _cropped(channels: np.ndarray, properties: heif.Properties) -> np.ndarray:
    if (aperture := dict(properties).get(b"clap")) is None:
        return channels
    ratios = struct.unpack(">8i", aperture)
    width, height, right, down = (ratios[n] / ratios[n + 1] for n in range(0, 8, 2))
    left = max(round((channels.shape[1] - width) / 2 + right), 0)
    top = max(round((channels.shape[0] - height) / 2 + down), 0)
    return channels[top : top + round(height), left : left + round(width)]


def decode(data: bytes) -> Photo:
    container = heif.Container(data)
    container.require_whole()
    if any(it.name == b"moov" for it in boxes.spans(data)):
        require_one_frame(AvifImageFile(io.BytesIO(data)).n_frames)
    channels = imagecodecs.avif_decode(data, index=0, numthreads=usable_cores())
    if channels.dtype == np.uint16:
        channels = rescale(channels, container.bits(), 16)
    photo = Photo.from_channels(_cropped(channels, container.properties), "AVIF")
    photo.metadata, photo.orientation = container.metadata(), container.orientation()
    photo.bits, photo.lossless = container.bits(), False
    if container.has_gain_map():
        photo.dropped.add("gain map")
    set_colour(photo, *container.colour())
    return photo


def encode(photo: Photo, quality: int | None) -> bytes:
    sampling = _Sampling.YUV444 if quality == 100 else _Sampling.YUV420
    if photo.grey and quality != 100:  # given one channel, the encoder would ignore the quality
        photo.pixels, sampling = photo.pixels.repeat(3, axis=2), _Sampling.YUV400
    channels, bits = photo.channels(), 8
    if photo.deep:
        bits = 12 if photo.bits > 10 else 10
        channels = rescale(channels, 16, bits)
    primaries, transfer = UNSPECIFIED_CODES if photo.icc else SRGB_CODES
    plain = imagecodecs.avif_encode(
        channels,
        quality or DEFAULT_QUALITY,
        speed=_SPEED,
        bitspersample=bits,
        pixelformat=sampling,
        primaries=primaries,
        transfer=transfer,
        numthreads=usable_cores(),
    )
    return heif.Container(bytes(plain)).with_metadata(photo.metadata, photo.icc)
