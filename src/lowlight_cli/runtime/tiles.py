"""Cutting a frame into tiles that overlap by a halo, so that they agree where they meet."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import cv2
import numpy as np

from lowlight_cli.model.geometry import ALIGNMENT, Halo

RESULT = "result"  # the name of the enhanced picture among a tile's layers
# A restorer is compiled for one shape, so whatever a photo's size, its tiles are laid on these.
CANVAS_SIDES = 192, 384, 480, 640, 832, 1024, 1088, 1152
CPU_TILE, GPU_TILE = CANVAS_SIDES[-1], 2048  # the longest sides, with the halo
TILE_COST = 32  # what one more window costs, as pixels of length

Window = tuple[slice, slice]
Spans = list[tuple[slice, slice]]
"""Along one side: each tile's window, and the part of the frame that is kept of it."""


@dataclass(frozen=True)
class Tile:
    pixels: np.ndarray  # a copy, with its halo, padded to the restorers' alignment
    rows: np.ndarray  # where each row of `pixels` lies, as a fraction of the photo's height
    columns: np.ndarray
    interior: Window  # the part of `pixels` that is kept
    place: Window  # and where that goes in the frame

    @classmethod
    def whole(cls, pixels: np.ndarray) -> Tile:
        rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in pixels.shape[:2])
        return cls(pixels, rows, columns, np.s_[:, :], np.s_[:, :])


def canvas_side(size: int) -> int:
    return next((side for side in CANVAS_SIDES if side >= size), size)


def _padded(size: int, halo: int) -> int:
    """Where a canvas is longer than the frame, a mirror image hides what else is on it."""
    aligned = ALIGNMENT * ceil(size / ALIGNMENT)
    return min(canvas_side(aligned), aligned + halo)


def _cheapest_length(padded: int, side: int, halo: int) -> int:
    """Of windows that cover a side of the frame, each as long as a canvas if there are several."""
    if padded <= side:
        return padded
    lengths = (it for it in (*CANVAS_SIDES, GPU_TILE) if 2 * halo < it <= side)
    return min(lengths, key=lambda it: _count(padded, it, halo) * (it + TILE_COST))


def _count(padded: int, length: int, halo: int) -> int:
    return ceil((padded - 2 * halo) / (length - 2 * halo))


def _spans(size: int, padded: int, length: int, halo: int) -> Spans:
    """Windows of one length, spread evenly on the alignment grid."""
    if padded == length:
        return [(slice(0, padded), slice(0, size))]
    room, gaps = (padded - length) // ALIGNMENT, _count(padded, length, halo) - 1
    starts = [ALIGNMENT * (index * room // gaps) for index in range(gaps + 1)]
    seams = (ALIGNMENT * ((a + length + b) // (2 * ALIGNMENT)) for a, b in pairwise(starts))
    return [
        (slice(start, start + length), slice(*kept))
        for start, kept in zip(starts, pairwise([0, *seams, size]), strict=True)
    ]


@dataclass(frozen=True)
class Tiling:
    rows: Spans
    columns: Spans

    @classmethod
    def of(cls, shape: tuple[int, ...], side: int, halo: Halo, halved: bool = False) -> Tiling:
        """Tiles of at most `side` with their halo. With `halved`, two where one would do."""
        sizes = [(size, _padded(size, halo.full)) for size in shape[:2]]
        spans = [
            _spans(size, padded, _cheapest_length(padded, side, halo.least), halo.least)
            for size, padded in sizes
        ]
        size, padded = longer = max(sizes)
        if halved and padded <= side and size > CANVAS_SIDES[1]:
            half = canvas_side(padded // 2 + halo.full)  # so that no pixel changes
            spans[sizes.index(longer)] = _spans(size, padded, half, halo.full)
        return cls(*spans)

    def __len__(self) -> int:
        return len(self.rows) * len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """Of every tile."""
        return self.rows[0][0].stop, self.columns[0][0].stop

    def cut(self, frame: Tile) -> Iterator[Tile]:
        """A tile comes out once all that overlap it are cut: its result may overwrite the frame."""
        ahead = _reach(self.rows) * len(self.columns) + _reach(self.columns)
        waiting: deque[Tile] = deque()
        for (down, kept_down), (across, kept_across) in product(self.rows, self.columns):
            waiting.append(_cut(frame, (down, across), (kept_down, kept_across)))
            if len(waiting) > ahead:
                yield waiting.popleft()
        yield from waiting


def _cut(frame: Tile, outer: Window, place: Window) -> Tile:
    rows, columns = (
        positions.take(np.arange(span.start, span.stop), mode="clip")
        for positions, span in zip((frame.rows, frame.columns), outer, strict=True)
    )
    down, across = (
        slice(span.start - around.start, span.stop - around.start)
        for span, around in zip(place, outer, strict=True)
    )
    pixels = frame.pixels[outer]
    below, right = len(rows) - len(pixels), len(columns) - pixels.shape[1]
    padded = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT)
    return Tile(padded, rows, columns, (down, across), place)


def _reach(spans: Spans) -> int:
    """The most later windows that overlap what one keeps."""
    return max(
        sum(window.start < kept.stop for window, _ in spans[index + 1 :])
        for index, (_, kept) in enumerate(spans)
    )
