"""Row noise: a sensor reads each row with its own offset, which is new in every frame."""

import cv2
import numpy as np

from lowlight_cli.runtime.pixels import in_range, white_level

COLUMNS = 384  # that stand for a row
PARTS = 8  # of a row, whose disagreement shows how much of its step may be the picture's
SCENE_ROWS = 4  # what changes more slowly down the frame is mostly the picture
LARGEST_STEP = 5  # deviations; a larger step between two rows is an edge
DITHER = np.array([0, 4, 2, 6, 1, 5, 3, 7]) / 8 + 1 / 16


def _steps(pixels: np.ndarray) -> np.ndarray:
    """In 8-bit levels: how much brighter some pixels are than those above them."""
    columns = np.linspace(0, pixels.shape[1] - 1, min(COLUMNS, pixels.shape[1]), dtype=int)
    some = in_range(pixels.take(columns, 1)).astype(np.float32)
    weights = np.full((1, 3), 85 / white_level(pixels.dtype), np.float32)
    return np.diff(cv2.transform(some, weights).reshape(some.shape[:2]), axis=0)


def _typical(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row: a mean that edges and texture hardly sway, and that mean's variance."""
    centre = np.median(steps, 1, keepdims=True)
    spread = 3 * np.median(np.abs(steps - centre)[::8]) + 0.5
    weights = 1 / (1 + np.square((steps - centre) / spread)) ** 2
    weights /= weights.sum(1, keepdims=True)
    mean = (weights * steps).sum(1)
    parts = np.array_split(weights * (steps - mean[:, None]), PARTS, 1)
    return mean, np.square([part.sum(1) for part in parts]).sum(0)


def measure_row_noise(pixels: np.ndarray) -> float:
    """Its deviation in 8-bit levels: what a frame's left and right agree on, row by row."""
    if min(pixels.shape[:2]) < 64:
        return 0
    left, right = (np.diff(_typical(half)[0]) for half in np.array_split(_steps(pixels), 2, 1))
    shared, apart = (np.median(np.abs(left + sign * right)) / 0.6745 for sign in (1, -1))
    return float(np.sqrt(max(0, shared**2 - 2 * apart**2) / 24))


def row_offsets(pixels: np.ndarray, deviation: float) -> np.ndarray:
    """What row noise of this deviation has added to each row, in the pixels' own units."""
    if min(pixels.shape[:2]) < 16:
        return np.zeros(len(pixels))
    steps, variance = _typical(_steps(pixels))
    slope = cv2.GaussianBlur(steps[:, None], (0, 0), SCENE_ROWS)
    of_picture = 8 * variance + 2 * cv2.blur(np.square(slope), (1, 9))[:, 0] + 0.1**2
    trust = (np.abs(steps) < LARGEST_STEP * deviation) * deviation**2 / of_picture
    offsets = _likeliest_offsets(steps.tolist(), trust.tolist())
    return offsets.clip(-3 * deviation, 3 * deviation) * white_level(pixels.dtype) / 255


def _likeliest_offsets(steps: list[float], trust: list[float]) -> np.ndarray:
    """Those with the least sum of their own squares and of `trust` times each step's squared miss.

    The equations are tridiagonal, so one sweep down and one up solve them.
    """
    diagonal, sums = [1.0], [0.0]
    for step, weight in zip(steps, trust, strict=True):
        diagonal[-1] += weight
        sums[-1] -= weight * step
        carried = weight / diagonal[-1]
        diagonal.append(1 + weight * (1 - carried))
        sums.append(weight * step + carried * sums[-1])
    offsets = [0.0]
    for total, weight, divisor in zip(sums[::-1], [0, *trust[::-1]], diagonal[::-1], strict=True):
        offsets.append((total + weight * offsets[-1]) / divisor)
    return np.array(offsets[:0:-1])


def without_offsets(pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Integers are rounded differently along a row, or rounding would leave stripes of its own."""
    if pixels.dtype.kind == "f":
        return pixels - offsets.astype(pixels.dtype)[:, None, None]
    rounded = np.floor(offsets[:, None] + DITHER).repeat(3, 1)
    rows, repeats = pixels.reshape(len(pixels), -1), -(-pixels.shape[1] // len(DITHER))
    # Apart, since OpenCV is several times quicker within one type.
    down, up = (
        np.tile(it.clip(0, white_level(pixels.dtype)).astype(pixels.dtype), repeats)
        for it in (rounded, -rounded)
    )
    used = np.s_[:, : rows.shape[1]]
    return cv2.add(cv2.subtract(rows, down[used]), up[used]).reshape(pixels.shape)
