"""Measuring what was done to a photo, by comparing its result with it."""

from pathlib import Path

import numpy as np

from lowlight_cli.batch.jobs import Review
from lowlight_cli.model.tone import TO_YCC
from lowlight_cli.photos.colour import RAMP, SRGB_CURVE
from lowlight_cli.photos.photo import upright
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.working import model_view
from lowlight_cli.runtime.noise import flattest, sample_blocks, subband_deviations
from lowlight_cli.runtime.pixels import averaged

SIDE = 64  # of the thumbnails that are compared

File = tuple[bytes, Path]
"""Its content and its name."""


def reviewed(source: File, result: File) -> Review:
    photos = [decode(*file) for file in (source, result)]
    pair = [model_view(photo) for photo in photos]
    if photos[0].orientation != photos[1].orientation:
        pair[0] = upright(pair[0], photos[0].orientation)
    before, after = (averaged(pixels, SIDE)[0] for pixels in pair)
    # In the typical part of the photo, so that lamps and windows do not hide the shadows' lift.
    lights = [np.interp(_luma(it), RAMP, SRGB_CURVE) for it in (before, after)]
    stops = np.median(np.log2((lights[1] + 1e-4) / (lights[0] + 1e-4)))
    removed = _noise_removed(*map(sample_blocks, pair))
    return Review(255 * float(np.abs(after - before).mean()), float(stops), removed)


def _luma(planes: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("c,...chw->...hw", TO_YCC[0], planes))


def _noise_removed(before: np.ndarray, after: np.ndarray) -> float:
    """From the same blocks of both: the share of the noise that brightening alone would leave."""
    levels = subband_deviations(before)
    flat = flattest(before, levels)
    # Shading that is too coarse for noise shows how far each block's contrast was raised.
    coarse = [_luma(it[flat]).reshape(-1, 4, 8, 4, 8).mean((2, 4)) for it in (before, after)]
    gain = (coarse[1].std((1, 2)).sum() + 1e-4) / (coarse[0].std((1, 2)).sum() + 1e-4)
    left = subband_deviations(after[flat]).sum() / (gain * levels[flat].sum() + 1e-6)
    return float(np.clip(1 - left, 0, 1))
