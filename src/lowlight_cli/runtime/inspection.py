"""What a photo's own pixels show and its thumbnail cannot."""

import cv2
import numpy as np

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.runtime.pixels import as_planes, in_range, ramp, sampled, white_level
from lowlight_cli.runtime.tiles import Window

LINES = 96  # rows or columns that stand for the picture
USUAL_MEAN = 24 / 255  # deep data is scaled up to this at most; the network does the rest
CLIPPED_SHARE = 1e-4  # hot pixels do not keep it from being scaled
SIGNAL_TO_NOISE = 0.3, 1  # from an empty frame to a picture
NEARLY_BLACK, NEARLY_BLACK_SHARE = 8 / 255, 0.15
FLAT_SHARE = 0.6  # of a graphic's pixels are one of a few exact colours
WIDEST_BORDER = 32  # of a thumbnail's lines
PLAIN, BORDER_STEP = 3 / 255, 10 / 255
HARD_EDGE, HARD_SHARE = 32 / 255, 0.12  # and this share of its changes are larger steps than this


def _some_rows(pixels: np.ndarray) -> np.ndarray:
    """Float32, from 0 to 1."""
    rows = in_range(pixels[:: max(1, len(pixels) // LINES)])
    return rows.astype(np.float32) / white_level(pixels.dtype)


def _step(values: np.ndarray) -> float:
    """The median gap between values: a few in between do not make 8-bit data any finer."""
    gaps = np.diff(np.unique(values))
    return float(np.median(gaps)) if gaps.size else 1


def has_8_bit_steps(pixels: np.ndarray) -> bool:
    return pixels.dtype == np.uint8 or _step(_some_rows(pixels)) > 0.9 / 255


def data_scale(pixels: np.ndarray, thumbnail: np.ndarray) -> float:
    """The factor for data that is finer than 8 bits and fills little of its range.

    The networks judge by 8-bit levels what is signal. This never makes the data's step coarser,
    and leaves a frame that holds nothing but noise as it is.
    """
    mean = float(thumbnail.mean())
    if not 0 < mean < USUAL_MEAN or has_8_bit_steps(pixels):
        return 1
    rows, values = _some_rows(pixels), as_planes(sampled(pixels, THUMBNAIL))
    to_white = 1 / max(float(np.quantile(values, 1 - CLIPPED_SHARE)), mean)
    scale = max(1, min(USUAL_MEAN / mean, 1 / (255 * _step(rows)), to_white))
    structure = cv2.resize(thumbnail[0, 1], (16, 16), interpolation=cv2.INTER_AREA).std()
    noise = np.abs(np.diff(rows[..., 1], append=rows[:, -1:, 1])).mean()
    return float(scale ** ramp(structure / (noise + 1e-9), *SIGNAL_TO_NOISE))


def is_graphic(pixels: np.ndarray) -> bool:
    """Whether this is a screenshot or a drawing: exact, flat colours that meet in hard edges.

    A smooth dark photo is flat as well, but nearly all of its steps are of a level or two.
    """
    green = _some_rows(pixels[..., 1])
    steps = np.abs(np.diff(green))
    changes = np.count_nonzero(steps > 0)
    if not changes or changes > (1 - FLAT_SHARE) * steps.size:
        return False
    # Text has a hard edge every few pixels. A lamp on a flat wall has two in a row.
    hard = np.count_nonzero(steps > HARD_EDGE)
    if hard < max(HARD_SHARE * changes, 3 * len(green)):
        return False
    values, counts = np.unique(green, return_counts=True)
    is_flat = np.sort(counts)[-4:].sum() >= FLAT_SHARE * green.size
    # A night photo can be flat black with hard lamps, but much of the rest is then nearly black.
    nearly_black = counts[(values > 0) & (values < NEARLY_BLACK)].sum()
    return bool(is_flat and nearly_black <= NEARLY_BLACK_SHARE * counts[values > 0].sum())


def wraps_around(pixels: np.ndarray) -> bool:
    """Whether this is a 360-degree photo: wide, and with a right edge that goes on at its left."""
    if pixels.shape[1] < max(2 * len(pixels), 16):
        return False
    # Averaged over runs of rows, or noise would hide the difference.
    columns = in_range(pixels[:, [4, 0, -1, -5]]).astype(np.float32)
    runs = cv2.resize(columns, (4, 16), interpolation=cv2.INTER_AREA)
    near_left, left, right, near_right = runs.transpose(1, 0, 2)
    within = np.abs(left - near_left).mean() + np.abs(right - near_right).mean()
    return bool(np.abs(left - right).mean() <= within)


def _border_lines(lines: np.ndarray) -> int:
    """How many of a thumbnail's first lines are a plain border, with the one that it ends in."""
    if np.ptp(lines[0]) >= 2 * PLAIN:
        return 0
    outer = lines[:WIDEST_BORDER]
    is_plain = np.abs(outer - np.median(lines[0])).max(1) < PLAIN
    count = int(is_plain.argmin())
    if not count:
        return 0
    # A plain sky or wall fades into the picture. A border ends all along one line.
    steps = np.abs(lines[count + 1] - lines[0])
    return count + 1 if np.quantile(steps, 0.3) > BORDER_STEP else 0


def inside_border(shape: tuple[int, ...], thumbnail: np.ndarray) -> Window | None:
    """Where a picture of this shape lies within a plain border or between bars, if it has any."""

    def span(size: int, lines: np.ndarray) -> slice:
        first, last = (_border_lines(it) * size // len(lines) for it in (lines, lines[::-1]))
        return slice(first, size - last) if first and last else slice(0, size)

    rows, columns = span(shape[0], thumbnail[0, 1]), span(shape[1], thumbnail[0, 1].T)
    return (rows, columns) if rows.start or columns.start else None
