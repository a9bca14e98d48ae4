"""A decoded photo with everything that its file said about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from lowlight_cli.photos.colour import SRGB, ColourSpace

_FLIP_OF_ORIENTATION = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # as cv2.flip's code


class Size(NamedTuple):
    """What a header tells before any pixel is decoded."""

    width: int
    height: int
    deep: bool = False


@dataclass
class Metadata:
    """All that `--strip-metadata` removes."""

    exif: bytes | None = None  # from the TIFF header on
    xmp: bytes | None = None
    photoshop: dict[int, bytes] = field(default_factory=dict)  # image resources, IPTC among them
    dpi: tuple[float, float] | None = None
    native: list[tuple[bytes, bytes]] = field(default_factory=list)  # for the same format only


@dataclass
class Photo:
    """Pixels as the file stores them: in its own colour space, and not turned upright."""

    pixels: np.ndarray  # H x W x 3 RGB or H x W x 1 grey; uint8 or uint16 at full scale
    format: str
    alpha: np.ndarray | None = None  # H x W x 1, of the same type, not premultiplied
    orientation: int = 1
    turned_from: int | None = None  # the orientation in the file, if the decoder has undone it
    space: ColourSpace = SRGB
    icc: bytes | None = None
    metadata: Metadata = field(default_factory=Metadata)
    # How the file was encoded, for a writer of the same format to follow.
    bits: int = 16
    lossless: bool = True
    compressed: bool = True
    chroma_step: tuple[int, int] = (1, 1)
    colour_chunks: list[tuple[bytes, bytes]] = field(default_factory=list)
    other_views: list[Photo] = field(default_factory=list)  # of a stereo or multi-angle JPEG
    dropped: set[str] = field(default_factory=set)  # what a file written from this will lack

    @classmethod
    def from_channels(cls, channels: np.ndarray, format: str) -> Photo:
        """From a grey, grey and alpha, RGB or RGBA array."""
        channels = channels.reshape(*channels.shape[:2], -1)
        has_alpha = channels.shape[2] in (2, 4)
        pixels = np.require(channels[..., :-1] if has_alpha else channels, requirements=["C", "W"])
        return cls(pixels, format, channels[..., -1:].copy() if has_alpha else None)

    def channels(self) -> np.ndarray:
        """Colour and alpha in one array."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])

    @property
    def grey(self) -> bool:
        return self.pixels.shape[2] == 1

    @property
    def deep(self) -> bool:
        return self.pixels.dtype == np.uint16


def bands(pixels: np.ndarray) -> Iterator[slice]:
    """Runs of rows that fit the processor's cache, so that no step copies a whole frame."""
    rows = max(1, 65536 // pixels.shape[1])
    return (slice(top, top + rows) for top in range(0, len(pixels), rows))


def rescale(samples: np.ndarray, bits: int, new_bits: int) -> np.ndarray:
    """The same values on another integer scale."""
    dtype = np.uint8 if new_bits <= 8 else np.uint16
    if bits == new_bits:
        return samples.astype(dtype, copy=False)
    levels = np.rint(np.linspace(0, 2**new_bits - 1, 2**bits)).astype(dtype)
    rescaled = np.empty(samples.shape, dtype)
    for band in bands(samples):
        rescaled[band] = levels.take(samples[band], mode="clip")
    return rescaled


def unpremultiplied(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    top = np.iinfo(alpha.dtype).max
    straight = colours * (np.float32(top) / np.maximum(alpha, 1))
    return np.rint(np.minimum(straight, top)).astype(alpha.dtype)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Pixels as a viewer shows them under an EXIF orientation."""
    turned = cv2.transpose(pixels) if orientation >= 5 else pixels
    if orientation in _FLIP_OF_ORIENTATION:
        turned = cv2.flip(turned, _FLIP_OF_ORIENTATION[orientation])
    return turned.reshape(*turned.shape[:2], -1)
