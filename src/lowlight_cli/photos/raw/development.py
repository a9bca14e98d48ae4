"""From LibRaw's unpacked sensor data to a finished sRGB picture."""

import numpy as np
import rawpy

from lowlight_cli.photos.colour import SRGB, brightest, look_up
from lowlight_cli.photos.raw.dng import Dng
from lowlight_cli.photos.raw.photosites import mend_stuck

# Sensors are exposed to leave room above white, and a camera's own curve takes that back.
MIDTONE_GAIN, LARGEST_STRETCH = 1.7, 3.0
WHITE_PERCENTILE = 99.9


def develop(raw: rawpy.RawPy, dng: Dng | None) -> np.ndarray:
    """16-bit sRGB, not yet turned upright."""
    is_mosaic = raw.raw_type == rawpy.RawType.Flat
    if is_mosaic:
        mend_stuck(raw.raw_image, _pattern(raw), max(raw.black_level_per_channel))
    if dng and dng.has_corrections():
        _correct(raw, dng, is_mosaic)
    linear = raw.postprocess(
        output_bps=16, use_camera_wb=True, no_auto_bright=True, gamma=(1, 1), user_flip=0
    )
    if dng and (crop := dng.crop()):
        linear = _cropped(linear, raw.sizes, *crop)
    return look_up(linear, _curve(linear, dng.baseline_exposure() if dng else 0))


def _pattern(raw: rawpy.RawPy) -> np.ndarray:
    """The mosaic's colours, with both greens as one."""
    pattern = np.asarray(raw.raw_pattern)
    return np.where((pattern == 3) & (raw.num_colors == 3), 1, pattern)


def _correct(raw: rawpy.RawPy, dng: Dng, is_mosaic: bool) -> None:
    area = dng.active_area()
    stored = np.atleast_3d(raw.raw_image)[area]
    black, colours = np.array(raw.black_level_per_channel, np.float32), None
    if is_mosaic:
        channels = raw.raw_colors[area]
        black = black[channels][..., None]
        colours = np.where(channels == 3, np.uint8(1), channels)
    light = (stored - black) / (raw.white_level - black)
    dng.correct(light, colours)
    stored[...] = np.rint(light * (raw.white_level - black) + black).clip(0, raw.white_level)


def _cropped(
    picture: np.ndarray,
    sizes: rawpy.ImageSizes,
    left: float,
    top: float,
    width: float,
    height: float,
) -> np.ndarray:
    """LibRaw has cut off the margins, and stretched pixels that are not square."""
    spans = []
    for start, length, side, stretched in (
        (top - sizes.top_margin, height, sizes.height, picture.shape[0]),
        (left - sizes.left_margin, width, sizes.width, picture.shape[1]),
    ):
        spans.append(
            slice(*(max(0, round(at * stretched / side)) for at in (start, start + length)))
        )
    cropped = picture[*spans]
    return np.ascontiguousarray(cropped) if cropped.size else picture


def _curve(linear: np.ndarray, stops: float) -> np.ndarray:
    """A table that stretches the whites toward white, and gives the rest of the gain a shoulder."""
    white = np.percentile(brightest(linear[::4, ::4]), WHITE_PERCENTILE) / 65535
    stretch = min(1 / max(white, 1e-4), LARGEST_STRETCH * 2**stops)
    gain = max(1, MIDTONE_GAIN * 2**stops / stretch)
    light = np.minimum(np.linspace(0, stretch, 65536, dtype=np.float32), 1)
    light = gain * light / (1 + (gain - 1) * light)
    return SRGB.encode(light.astype(np.float32)[:, None, None], np.dtype(np.uint16)).ravel()
