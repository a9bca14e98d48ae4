"""H x W x 3 arrays of uint8, uint16, or float from 0 to 1, and their rearrangement into cells."""

import cv2
import numpy as np

from lowlight_cli.model.geometry import CELL
from lowlight_cli.model.tone import TO_YCC


def white_level(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def keep_freed_memory() -> None:
    """Let the next photo's arrays reuse this one's pages, which cost more to map than to fill.

    Glibc hands back every block larger than the largest so far freed, up to a limit of 32 MB.
    """
    np.empty(31 << 20, np.uint8)


def in_range(pixels: np.ndarray) -> np.ndarray:
    return np.nan_to_num(pixels).clip(0, 1) if pixels.dtype.kind == "f" else pixels


def as_planes(pixels: np.ndarray) -> np.ndarray:
    """Float32 from 0 to 1, in the shape 1, 3, H, W."""
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    return planes[None] / white_level(pixels.dtype)


def as_ycc(planes: np.ndarray) -> np.ndarray:
    """JPEG's luma and chroma of a picture of the shape 1, 3, H, W, in the shape 3, H, W."""
    return (np.array(TO_YCC, np.float32) @ planes.reshape(3, -1)).reshape(planes.shape[1:])


def ramp(value: float, start: float, end: float) -> float:
    """0 up to `start` and 1 from `end` on. It falls if `end` is the lower."""
    return float(min(1, max(0, (value - start) / (end - start))))


def sampled(pixels: np.ndarray, side: int) -> np.ndarray:
    """Of a large photo, some 50 pixels for each of a square of this side."""
    rows, columns = (max(1, size // (side * 7)) | 1 for size in pixels.shape[:2])
    sample = pixels[rows // 2 :: rows]
    if columns > 1:
        sample = sample.take(np.arange(columns // 2, pixels.shape[1], columns), 1)
    return in_range(sample)


def area_means(values: np.ndarray, side: int) -> np.ndarray:
    """An H x W x 3 array averaged into a square, in float32.

    OpenCV would take every row value by value, so a matrix product first leaves it fewer.
    """
    height = len(values)
    # In units of 1 / side of a row, where edges and weights are whole numbers.
    tops = height * np.arange(side)[:, None]
    rows = tops // side + np.arange(-(-height // side) + 1)
    weights = (tops + height - side * rows).clip(0, side) - (tops - side * rows).clip(0, side)
    groups = values[rows.clip(max=height - 1)].astype(np.float32, copy=False)
    sums = weights[:, None].astype(np.float32) @ groups.reshape(*rows.shape, -1)
    square = cv2.resize(sums.reshape(side, -1, 3), (side, side), interpolation=cv2.INTER_AREA)
    return square / height


def averaged(pixels: np.ndarray, side: int) -> np.ndarray:
    """The whole frame averaged into a square, as planes.

    The average is taken in floats: in a dark photo, most of the picture lies between the levels.
    """
    return as_planes(area_means(sampled(pixels, side), side) / white_level(pixels.dtype))


def into_cells(planes: np.ndarray, cells: np.ndarray) -> None:
    """Write 3, H, W planes into an array of the shape H / 4, W / 4, 3, 16: see `model.cells`."""
    cell_row = f"V{CELL * planes.itemsize}"  # moved as one value
    rows = planes.view(cell_row).reshape(3, len(cells), CELL, -1)
    cells.view(cell_row)[...] = rows.transpose(1, 3, 0, 2)


def from_cells(cells: np.ndarray) -> np.ndarray:
    """The picture in an array of the shape H / 4, W / 4, 48: see `model.cells`."""
    rows = cells.view(f"V{CELL * cells.itemsize}").reshape(*cells.shape[:2], 3, CELL)
    planes = np.ascontiguousarray(rows.transpose(2, 0, 3, 1)).view(cells.dtype)
    return cv2.merge(list(planes.reshape(3, CELL * len(cells), -1)))


def padded_to(pixels: np.ndarray, side: int) -> np.ndarray:
    """Mirrored below and to the right, if it is smaller than a square of this side."""
    missing = [(0, max(0, side - size)) for size in pixels.shape[:2]]
    is_small = any(after for _, after in missing)
    return np.pad(pixels, [*missing, (0, 0)], "symmetric") if is_small else pixels
