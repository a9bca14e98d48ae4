"""Conversions that need a colour engine. Few photos do, so it is imported only for them."""

import io

import numpy as np
from PIL import Image, ImageCms

from lowlight_cli.photos.colour import RAMP, SRGB, SRGB_CURVE
from lowlight_cli.photos.icc import describes, profile_of


def _convert(image: Image.Image, source: bytes, target: bytes, mode: str) -> Image.Image:
    transform = ImageCms.buildTransform(
        io.BytesIO(source),
        io.BytesIO(target),
        image.mode,
        mode,
        ImageCms.Intent.RELATIVE_COLORIMETRIC,
        ImageCms.Flags.BLACKPOINTCOMPENSATION,
    )
    return transform.apply(image)


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    return _convert(image, profile, profile_of(SRGB), "RGB")


def cmyk_from_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and describes(profile, b"CMYK"):
        return _convert(image, profile_of(SRGB), profile, "CMYK")
    return image.convert("CMYK")


def cmyk_to_srgb(inks: np.ndarray, profile: bytes | None) -> np.ndarray:
    """H x W x 4 amounts of ink as RGB of the same depth."""
    if not (profile and describes(profile, b"CMYK")):
        paper = np.invert(inks)
        through_black = paper[..., 3:] / np.float32(np.iinfo(inks.dtype).max)
        return np.rint(paper[..., :3] * through_black).astype(inks.dtype)
    if inks.dtype == np.uint8:
        return np.array(
            _to_srgb(Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes()), profile)
        )
    import imagecodecs  # Pillow's engine stops at 8 bits

    return imagecodecs.cms_transform(
        np.ascontiguousarray(inks),
        profile,
        profile_of(SRGB),
        colorspace="cmyk",
        outcolorspace="rgb",
        intent=ImageCms.Intent.RELATIVE_COLORIMETRIC,
        flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
    )


def probed_curve(profile: bytes) -> np.ndarray:
    """The grey response of a profile that is made of look-up tables."""
    ramp = Image.frombytes("L", (256, 1), bytes(range(256)))
    try:
        shown = _to_srgb(ramp.convert("RGB") if describes(profile, b"RGB ") else ramp, profile)
    except ImageCms.PyCMSError as error:
        raise ValueError(error) from error
    encoded = np.interp(RAMP, np.linspace(0, 1, 256), np.asarray(shown)[0, :, 1] / 255)
    return np.interp(encoded, RAMP, SRGB_CURVE)
