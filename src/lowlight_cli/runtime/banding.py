"""Finding where a smooth photo has bands, and what was there before it was rounded to 8 bits.

A phone smooths its dark JPEGs until no noise dithers them. One level then becomes a band hundreds
of pixels wide, which no tile can see across. `forward.deband` applies what is found here.
"""

from itertools import product

import cv2
import numpy as np

from lowlight_cli.model.geometry import SMOOTH_SIDE
from lowlight_cli.model.tone import TO_YCC
from lowlight_cli.runtime.pixels import area_means, as_ycc, sampled, white_level

# Deviations within a cell, in levels, from one that is left alone to one that is plain.
PLAIN_LUMA, PLAIN_CHROMA, PLAIN_UNDER_CHROMA = (0.85, 0.55), (1.3, 0.8), (2.5, 1.5)
WIDE = 41, 41  # cells
TOO_DARK_FOR_COLOUR = 1.2, 0.5  # lumas in levels, from a colour that may be real to mere rounding
LEAST_SHARE = 0.03  # of the frame; less is not worth the time


def _ramp(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """0 from the first bound up, and 1 from the second down."""
    return ((values - bounds[0]) / (bounds[1] - bounds[0])).clip(0, 1)


def _larger(pairs: np.ndarray) -> np.ndarray:
    """`max` along a last axis of two, in a fraction of its time."""
    return np.asarray(np.maximum(pairs[..., 0], pairs[..., 1]))


def _smoothed_within_edges(values: np.ndarray) -> np.ndarray:
    """Over some 4.5 cells. Twice among every other cell and once among all takes far fewer taps."""
    values = values.copy()
    for row, column in product((0, 1), repeat=2):
        lattice = values[row::2, column::2]
        for _ in range(2):
            lattice[...] = cv2.bilateralFilter(lattice, 7, 1.3, 5)
    return cv2.bilateralFilter(values, 5, 1.3, 5)


def smooth_areas(pixels: np.ndarray) -> np.ndarray | None:
    """1, 5, side, side: luma and chroma without their bands, then how far to trust each of the two.

    None if next to nothing is smooth.
    """
    to_levels = np.array(TO_YCC) * (255 / white_level(pixels.dtype))
    levels = cv2.transform(sampled(pixels, SMOOTH_SIDE).astype(np.float32), to_levels)
    mean = area_means(levels, SMOOTH_SIDE)
    squares = area_means(np.square(levels, out=levels), SMOOTH_SIDE)
    deviation = np.sqrt((squares - mean**2).clip(0))
    # In a small photo a cell is a few pixels, so its neighbours are counted in.
    around = cv2.blur(deviation, (3, 3)) + np.abs(mean - cv2.blur(mean, (3, 3)))
    of_luma, of_chroma = around[..., 0], _larger(around[..., 1:])
    chroma_trust = _ramp(of_chroma, PLAIN_CHROMA) * _ramp(of_luma, PLAIN_UNDER_CHROMA)
    trust = np.dstack([_ramp(of_luma, PLAIN_LUMA), chroma_trust])
    if trust[..., 0].mean() < LEAST_SHARE:
        return None
    # Steps of a level are smoothed, and larger ones are real edges.
    luma = mean[..., 0].copy()
    for _ in range(2):
        luma = cv2.bilateralFilter(luma, 9, 1.2, 2.5)
    # Chroma also stops at an edge of luma.
    guided = _smoothed_within_edges(mean * np.array([0.3, 1, 1], np.float32))
    # As far as rounding leaves it open, an area has the same hue as its wide surroundings.
    wide = cv2.blur(cv2.blur(mean, WIDE), WIDE)
    same_hue = wide[..., 1:] * (luma[..., None] + 1) / (wide[..., :1] + 1)
    difference = same_hue - guided[..., 1:]
    is_near = _ramp(_larger(np.abs(difference))[..., None], (2, 1))
    is_near *= _ramp(np.abs(np.log((luma + 1) / (wide[..., 0] + 1))), (0.25, 0.1))[..., None]
    chroma = guided[..., 1:] + is_near * difference.clip(-0.6, 0.6)
    found = np.dstack([luma / 255, chroma / 255, cv2.blur(trust, (3, 3))])
    return np.ascontiguousarray(found.transpose(2, 0, 1)[None])


def with_grey_black(
    smooth: np.ndarray | None, thumbnail: np.ndarray, black: np.ndarray
) -> np.ndarray | None:
    """The map, or a new one, that also takes the colour off what has no light.

    One step of chroma turns black into (0, 0, 2), which a large gain would show as navy. It gets
    the colour of the tone's `black` level, and so is grey once that is taken off.
    """
    planes = as_ycc(thumbnail)
    is_black = _ramp(255 * planes[0], TOO_DARK_FOR_COLOUR)
    if is_black.mean() < LEAST_SHARE:
        return smooth
    chroma = 255 * np.abs(planes[1:]).max(0)
    is_undithered = np.abs(chroma - cv2.blur(chroma, (3, 3))) < 0.01
    if np.mean(is_black * (chroma > 0.4) * is_undithered) < LEAST_SHARE:
        return smooth
    if smooth is None:
        smooth = np.concatenate([planes, np.zeros_like(planes[:2])])[None]
    of_black = (np.array(TO_YCC)[1:] @ black.ravel())[:, None, None]
    smooth[0, 1:3] += is_black * (of_black - smooth[0, 1:3])
    smooth[0, 4] = np.maximum(smooth[0, 4], is_black)
    return smooth


def at_columns(smooth: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The map, read once at a tile's columns. Each row of the tile then lies between two rows."""
    planes = smooth.reshape(-1, SMOOTH_SIDE)
    x, y = np.meshgrid(columns * SMOOTH_SIDE - 0.5, np.arange(len(planes), dtype=np.float32))
    read = cv2.remap(planes, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return read.reshape(*smooth.shape[:-1], -1)
