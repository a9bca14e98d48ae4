"""Discrete entropy (Shannon, 1948) and lightness order error (Wang, Zheng, Hu, Li, 2013)."""

import cv2
import numpy as np

from lowlight_cli.metrics.fidelity import luma, require_comparable

LOE_SHORT_SIDE = 50


def discrete_entropy(picture: np.ndarray) -> float:
    """Bits a pixel in the 256-level histogram of luma: 0 for a flat picture, 8 at most."""
    require_comparable(picture)
    counts = np.bincount(np.rint(luma(picture)).astype(np.uint8).ravel())
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares))


def lightness_order_error(picture: np.ndarray, original: np.ndarray) -> float:
    """With how many other pixels the average pixel changed its order of lightness."""
    require_comparable(picture, original)
    before, after = _small_lightness(original), _small_lightness(picture)
    # The paper compares every pixel with every other. Counting over the joint histogram gives the
    # same sum in linear time: |A xor B| = |A| + |B| - 2 |A and B|.
    joint = np.bincount(before * 256 + after, minlength=256 * 256).reshape(256, 256)
    no_lighter = joint.cumsum(axis=0).cumsum(axis=1)
    changed = no_lighter[before, -1] + no_lighter[-1, after] - 2 * no_lighter[before, after]
    return float(changed.mean())


def _small_lightness(picture: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(picture)
    lightness = np.maximum(np.maximum(red, green), blue)
    ratio = min(1.0, LOE_SHORT_SIDE / min(lightness.shape))
    height, width = (round(side * ratio) for side in lightness.shape)
    small = cv2.resize(lightness, (width, height), interpolation=cv2.INTER_AREA)
    return small.ravel().astype(np.int64)
