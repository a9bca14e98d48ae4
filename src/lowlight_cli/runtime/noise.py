"""Measuring a photo's noise, on a few of its flattest blocks."""

import numpy as np

from lowlight_cli.runtime.pixels import in_range, padded_to, ramp, white_level

BLOCK = 32  # pixels a side
BLOCKS = 10  # a side of the photo, at most
FLATTEST_SHARE = 0.35
# A block that is darker or brighter has lost its noise. No flat block lies right on these levels.
CLIPPED = 0.99 / 255, 250.01 / 255
VISIBLE = 1.7, 2.1  # levels, from noise that nobody sees to noise that is removed in full
_OPPONENTS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype(
    "f4"
)


def sample_blocks(pixels: np.ndarray, reduced: int = 1) -> np.ndarray:
    """Blocks from all over an H x W x 3 array: K, 3, BLOCK, BLOCK, from 0 to 1.

    For a photo that has been `reduced` so many times, they are enlarged again.
    """
    side = BLOCK // reduced
    pixels = padded_to(pixels, side)
    tops, lefts = ((_starts(reduced * size) // reduced).tolist() for size in pixels.shape[:2])
    blocks = np.array([pixels[y : y + side, x : x + side] for y in tops for x in lefts])
    # In memory the blocks' axis is the last, so that NumPy's inner loops are long.
    values = np.ascontiguousarray(in_range(blocks).transpose(3, 1, 2, 0)).astype(np.float32)
    values /= white_level(pixels.dtype)
    planes = values.transpose(3, 0, 1, 2)
    return planes.repeat(reduced, 2).repeat(reduced, 3) if reduced > 1 else planes


def _starts(size: int) -> np.ndarray:
    """Evenly spread, and on JPEG's grid, as the restorers' training patches are."""
    count = min(BLOCKS, size // BLOCK)
    centres = (np.arange(count) + 0.5) * size / count
    return ((centres - BLOCK / 2) // 8 * 8).astype(int).clip(0)


def _haar_step(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The orthonormal sums and diagonal differences of each two by two pixels."""
    upper, lower = planes[..., ::2, :], planes[..., 1::2, :]
    total, step = upper + lower, upper - lower
    return (total[..., ::2] + total[..., 1::2]) / 2, (step[..., ::2] - step[..., 1::2]) / 2


def subband_deviations(blocks: np.ndarray) -> np.ndarray:
    """Each block's deviation in grey at 1, 2 and 4 pixels, and in colour at 2 and 4: ..., 5.

    These are diagonal Haar coefficients, which gradients and upright edges leave at 0. White grey
    noise gives its own deviation at each scale.
    """
    grey, colour = [], []
    for _ in range(3):
        blocks, diagonal = _haar_step(blocks)
        power = np.square(np.einsum("oc,...chw->...ohw", _OPPONENTS, diagonal)).mean((-2, -1))
        grey.append(power[..., 0])
        colour.append(power[..., 1:].mean(-1))
    return np.sqrt(np.stack([*grey, *colour[1:]], -1))


def flattest(blocks: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The indices, along the blocks' dimension, of those that hold the least besides noise."""
    means = blocks.mean((-3, -2, -1))
    activity = levels[..., :3].sum(-1) + ((means < CLIPPED[0]) | (means > CLIPPED[1]))
    return activity.argsort(-1)[..., : max(1, round(FLATTEST_SHARE * activity.shape[-1]))]


def noise_of(blocks: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
    """The noise in a picture's blocks (..., K, 3, BLOCK, BLOCK), as five `subband_deviations`."""
    levels = subband_deviations(blocks) if levels is None else levels
    chosen = np.take_along_axis(levels, flattest(blocks, levels)[..., None], -2)
    return np.asarray(np.sqrt(np.square(chosen).mean(-2)))


def noisiness(blocks: np.ndarray, levels: np.ndarray, tolerance: float = 0) -> float:
    """From 0 to 1: how surely a photo's blocks show noise that can be seen without brightening.

    Noise is alike in all flat blocks, is Gaussian, and hardly grows from one scale to the next.
    Grass and gravel can be all that too, but are far stronger in grey than in colour.
    With `tolerance`, each measure is taken to be off by that share, toward noise.
    """
    chosen, off = flattest(blocks, levels), 1 + tolerance
    finest, fine, coarse, _, colour = 255 * np.sqrt(np.square(levels[chosen]).mean(0))
    # What is grey and finest is film grain, unless there is much of it.
    visible = off * np.hypot(max(0, coarse - 0.6 * finest), colour)
    if visible <= VISIBLE[0]:
        return 0
    growth = coarse / (fine + 1e-3) / off
    unevenness = levels[chosen, 1].std() / (levels[chosen, 1].mean() + 1e-6) / off
    is_grey = colour < 0.05
    not_texture = max(
        ramp(off * colour / (coarse + 1e-3), 0.26, 0.32),
        ramp(coarse / off, 5.2, 4.4),
        is_grey * ramp(growth, 1.72, 1.62) * ramp(unevenness, 0.25, 0.18),
    )
    return min(
        ramp(visible, *VISIBLE),
        ramp(growth, 1.82, 1.7),
        ramp(unevenness, 0.45, 0.38),
        ramp(_kurtosis(blocks[chosen]) / off, 3.4, 3.25),
        not_texture,
    )


def _kurtosis(blocks: np.ndarray) -> float:
    """Of the typical block's grey at 2 pixels: 3 for Gaussian noise, and more for a texture."""
    halved, _ = _haar_step(blocks.mean(-3))
    squares = np.square(_haar_step(halved)[1].astype(float))
    return float(np.median(np.square(squares).mean((1, 2)) / (squares.mean((1, 2)) ** 2 + 1e-20)))
