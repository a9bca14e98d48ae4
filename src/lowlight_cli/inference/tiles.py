"""Cutting a frame into tiles that overlap by a halo, so that they agree where they meet."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np

from lowlight_cli.model.cells import ALIGNMENT

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    pixels: np.ndarray  # a copy, with its halo, padded to the restorers' alignment
    rows: np.ndarray  # where each row of `pixels` lies, as a fraction of the photo's height
    columns: np.ndarray
    core: Window  # the part of `pixels` that is kept
    place: Window  # and where that goes in the frame

    @classmethod
    def whole(cls, pixels: np.ndarray) -> "Tile":
        rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in pixels.shape[:2])
        return cls(pixels, rows, columns, np.s_[:, :], np.s_[:, :])


def _spans(size: int, side: int) -> list[slice]:
    """Nearly equal parts of at most about `side`, each starting on the alignment grid."""
    step = ALIGNMENT * ceil(size / ceil(size / side) / ALIGNMENT)
    return [slice(start, min(size, start + step)) for start in range(0, size, step)]


def _cut(frame: Tile, place: Window, halo: int) -> Tile:
    outer = [slice(max(0, span.start - halo), span.stop + halo) for span in place]
    pixels = frame.pixels[outer[0], outer[1]]
    missing = [(0, -size % ALIGNMENT) for size in pixels.shape[:2]]
    rows, columns = (
        np.pad(positions[span], extra, "edge")
        for positions, span, extra in zip((frame.rows, frame.columns), outer, missing, strict=True)
    )
    down, across = (
        slice(span.start - around.start, span.stop - around.start)
        for span, around in zip(place, outer, strict=True)
    )
    return Tile(
        np.pad(pixels, [*missing, (0, 0)], "symmetric"), rows, columns, (down, across), place
    )


def cut_tiles(frame: Tile, side: int, halo: int) -> Iterator[Tile]:
    """A tile comes out once all that overlap it are cut: its result may overwrite the frame."""
    rows, columns = (_spans(size, side) for size in frame.pixels.shape[:2])
    ahead = ceil(halo / rows[0].stop) * len(columns) + ceil(halo / columns[0].stop)
    waiting: deque[Tile] = deque()
    for place in product(rows, columns):
        waiting.append(_cut(frame, place, halo))
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting
