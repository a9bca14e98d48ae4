"""A frame as planes of luma and chroma, and the way between those and RGB (ITU-T H.273)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

WHITE = 65535
BT_709, BT_601, BT_2020 = 1, 6, 9
# The shares of red and blue in luma, by the matrix's code.
LUMA_WEIGHTS = {
    **{BT_709: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087)},
    **dict.fromkeys((5, BT_601), (0.299, 0.114)),
    **dict.fromkeys((BT_2020, 10), (0.2627, 0.0593)),
}


class Planes(NamedTuple):
    """16-bit samples: a file's own, shifted to the top of the word."""

    luma: np.ndarray  # H x W
    chroma: np.ndarray  # h x w x 2, perhaps smaller


@dataclass(frozen=True)
class Coding:
    matrix: int = BT_709
    is_full_range: bool = True

    @cached_property
    def _from_rgb(self) -> np.ndarray:
        """3 x 4, with the offsets last."""
        red, blue = LUMA_WEIGHTS[self.matrix]
        luma = np.array([red, 1 - red - blue, blue])
        rows = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
        spans, black = ([255] * 3, 0) if self.is_full_range else ([219, 224, 224], 16)
        scaled = np.array(rows) * np.array(spans)[:, None] * 256 / WHITE
        return np.column_stack([scaled, 256 * np.array([black, 128, 128])])

    @cached_property
    def _to_rgb(self) -> np.ndarray:
        inverse = np.linalg.inv(self._from_rgb[:, :3])
        return np.column_stack([inverse, -inverse @ self._from_rgb[:, 3]])

    def brightness(self, luma: np.ndarray) -> np.ndarray:
        """Samples of luma as floats from 0 to 1."""
        black, span = self._from_rgb[0, 3], self._from_rgb[0, :3].sum() * WHITE
        return ((luma.astype(np.float32) - np.float32(black)) / np.float32(span)).clip(0, 1)

    def to_rgb(self, planes: Planes) -> np.ndarray:
        chroma = (cv2.resize(it, planes.luma.shape[::-1]) for it in cv2.split(planes.chroma))
        return cv2.transform(cv2.merge([planes.luma, *chroma]), self._to_rgb)

    def from_rgb(self, pixels: np.ndarray, chroma_size: tuple[int, int] | None = None) -> Planes:
        """Of 16-bit RGB. `chroma_size` is a width and a height."""
        reduced = pixels
        if chroma_size:
            reduced = cv2.resize(pixels, chroma_size, interpolation=cv2.INTER_AREA)
        luma = cv2.extractChannel(cv2.transform(pixels, self._from_rgb), 0)
        return Planes(luma, np.ascontiguousarray(cv2.transform(reduced, self._from_rgb)[..., 1:]))
