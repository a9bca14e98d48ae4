"""Pillow images, treated as their files would be."""

import numpy as np
from PIL import Image

from lowlight_cli.errors import UsageError
from lowlight_cli.photos import icc
from lowlight_cli.photos.colour_engine import cmyk_from_srgb, cmyk_to_srgb
from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.working import ChangeInPlace, change_photo


def _plain_mode(image: Image.Image) -> str:
    """The grey or RGB mode, with alpha if need be, that holds an 8-bit image."""
    base = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return base + "A" if image.has_transparency_data else base


def _channels(image: Image.Image) -> np.ndarray:
    if image.mode == "CMYK":
        return cmyk_to_srgb(np.asarray(image), image.info.get("icc_profile"))
    if not image.mode.startswith(("I", "F")):
        return np.array(image.convert(_plain_mode(image)))
    samples, top = np.asarray(image), 1 if image.mode == "F" else 65535
    if not (samples.min() >= 0 and samples.max() <= top):
        raise UsageError(f"an image of mode {image.mode} must hold values from 0 to {top}")
    return samples.astype(np.float32 if image.mode == "F" else np.uint16)


def _like(image: Image.Image, channels: np.ndarray) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        stored = channels.astype(np.asarray(image.crop((0, 0, 1, 1))).dtype)
        return Image.frombytes(image.mode, image.size, stored.tobytes())
    plain = Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels)
    if image.mode == "CMYK":
        return cmyk_from_srgb(plain, image.info.get("icc_profile"))
    # A palette or a transparent colour would not fit the new pixels.
    if image.mode in ("P", "PA", plain.mode) or "transparency" in image.info:
        return plain
    return plain.convert(image.mode, dither=Image.Dither.NONE)


def transform_pillow(image: Image.Image, change_in_place: ChangeInPlace) -> Image.Image:
    """A new image of the same kind, whose sRGB-encoded RGB values a function has changed."""
    if 0 in image.size:
        raise UsageError("the image has no pixels")
    photo = Photo.from_channels(_channels(image), "array")
    profile = image.info.get("icc_profile")
    if profile and image.mode not in ("F", "CMYK", "LAB"):
        photo.space = icc.colour_space(profile)
    changed = change_photo(photo, change_in_place)
    if not changed and image.mode not in ("P", "PA"):
        return image.copy()
    result = _like(image, photo.channels())
    result.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return result
