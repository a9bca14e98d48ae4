"""Frames that are RGB arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from lowlight_cli.errors import UsageError
from lowlight_cli.runtime.pixels import in_range, white_level
from lowlight_cli.video.frames import Frame, FrameEnhancer, enhanced
from lowlight_cli.video.planes import WHITE, Coding, Planes

CODING = Coding()


def _deep(pixels: np.ndarray) -> np.ndarray:
    return np.rint(in_range(pixels) * np.float32(WHITE / white_level(pixels.dtype))).astype(
        np.uint16
    )


@dataclass(eq=False)
class ArrayFrame(Frame):
    pixels: np.ndarray

    def planes(self) -> Planes:
        return CODING.from_rgb(_deep(self.pixels))

    def luma_sample(self) -> np.ndarray:
        return CODING.from_rgb(_deep(self.pixels[::4, ::4])).luma

    def as_photo(self) -> np.ndarray:
        return self.pixels


def enhanced_arrays(
    arrays: Iterable[np.ndarray], rate: float, enhancer: FrameEnhancer
) -> Iterator[np.ndarray]:
    """`arrays` are copies that nobody else changes."""

    def frames() -> Iterator[ArrayFrame]:
        shape = None
        for number, pixels in enumerate(arrays):
            if (shape := shape or pixels.shape) != pixels.shape:
                raise UsageError(
                    f"frame {number} has the shape {pixels.shape}, and the first {shape}"
                )
            yield ArrayFrame(
                number / rate, CODING, 256 if pixels.dtype == np.uint8 else 1, pixels.nbytes, pixels
            )

    def finish(frame: ArrayFrame, result: np.ndarray, is_changed: bool) -> np.ndarray:
        if not is_changed:
            return frame.pixels
        white = white_level(frame.pixels.dtype)
        return (result * np.float32(white / WHITE) + (white > 1) / 2).astype(frame.pixels.dtype)

    return starmap(finish, enhanced(frames(), enhancer))
