"""How much noise a model removes, and from which photos."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from behaviour import Enhance, read_photos
from figures import Figure
from PIL import ExifTags, Image

from lowlight_cli.metrics import luma
from lowlight_cli.photos import read_rgb

HIGH_ISO = 3200


def noise_removed(
    enhance: Enhance,
    undenoised: Enhance,
    burst: Path,
    least: float,
    columns: np.ndarray | None = None,
) -> Figure:
    """Each frame against the mean of the other undenoised ones, where nothing moves."""
    whole = list(read_photos(burst))
    rows = slice(len(whole[0]) // 12, -(len(whole[0]) // 12))
    noisy, clean = (
        np.stack([luma(run(it)[rows]) for it in whole]) for run in (undenoised, enhance)
    )
    coarse = np.stack([cv2.GaussianBlur(luma(frame[rows]), (0, 0), 4) for frame in whole])
    moving = cv2.dilate((np.ptp(coarse, axis=0) > 4).view(np.uint8), np.ones((25, 25))) > 0
    if columns is not None:
        moving |= ~columns
    others = (noisy.sum(0) - noisy) / (len(noisy) - 1)
    before, after = (np.square(each - others)[:, ~moving].mean() for each in (noisy, clean))
    detail = f"on the {100 * (1 - moving.mean()):.0f}% of the frame that is still"
    return Figure(
        f"Noise removed on {burst.name}, dB", 10 * np.log10(before / after), least, detail=detail
    )


def denoises_by_default(is_denoised: Callable[[np.ndarray], bool], polyu: Path) -> Figure:
    def iso(path: Path) -> int:
        return Image.open(path).getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ISOSpeedRatings]

    noisy = [path for path in sorted(polyu.glob("*_Real.*")) if iso(path) >= HIGH_ISO]
    share = 100 * np.mean([is_denoised(read_rgb(path)) for path in noisy])
    return Figure("PolyU from ISO 3200: % denoised", share, at_least=75, detail=f"of {len(noisy)}")
