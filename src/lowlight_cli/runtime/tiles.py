"""Cutting a frame into tiles that overlap by a halo, so that they agree where they meet."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import numpy as np

from lowlight_cli.model.geometry import ALIGNMENT

RESULT = "result"  # the name of the enhanced picture among a tile's layers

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


def _spans(size: int, side: int, halo: int) -> list[tuple[slice, slice]]:
    """Windows of one length, on the alignment grid, and the part that is kept of each.

    A restorer is compiled for one shape, so the last window moves inward and is no shorter.
    """
    padded = ALIGNMENT * ceil(size / ALIGNMENT)
    if padded <= side + 2 * halo:
        return [(slice(0, padded), slice(0, size))]
    inner = padded - 2 * halo
    step = ALIGNMENT * ceil(inner / ceil(inner / side) / ALIGNMENT)
    starts = [min(start, inner - step) for start in range(0, inner, step)]
    borders = pairwise([0, *(start + halo for start in starts[1:]), size])
    return [
        (slice(start, start + step + 2 * halo), slice(*kept))
        for start, kept in zip(starts, borders, strict=True)
    ]


def _cut(frame: Tile, outer: Window, place: Window) -> Tile:
    pixels = frame.pixels[outer]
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


def _reach(spans: list[tuple[slice, slice]]) -> int:
    """The most later windows that overlap what one keeps."""
    return max(
        sum(window.start < kept.stop for window, _ in spans[index + 1 :])
        for index, (_, kept) in enumerate(spans)
    )


def cut_tiles(frame: Tile, side: int, halo: int) -> Iterator[Tile]:
    """A tile comes out once all that overlap it are cut: its result may overwrite the frame."""
    rows, columns = (_spans(size, side, halo) for size in frame.pixels.shape[:2])
    ahead = _reach(rows) * len(columns) + _reach(columns)
    waiting: deque[Tile] = deque()
    for (down, kept_down), (across, kept_across) in product(rows, columns):
        waiting.append(_cut(frame, (down, across), (kept_down, kept_across)))
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting
