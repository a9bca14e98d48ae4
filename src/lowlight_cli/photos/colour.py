"""RGB colour spaces: a tone curve, and a matrix to sRGB's primaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import cv2
import numpy as np

RAMP = np.linspace(0, 1, 4096)
D65 = (0.3127, 0.3290)
D50_XYZ = np.array([0.9642, 1.0, 0.8249])

# Chromaticities of white, red, green and blue, by their code in ITU-T H.273.
PRIMARIES = {
    1: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
SRGB_CODES, UNSPECIFIED_CODES = (1, 13), (2, 2)  # primaries and transfer
_GAMMA_OF_TRANSFER = {4: 2.2, 5: 2.8, 8: 1.0}
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
SRGB_CURVE = np.where(RAMP <= 0.04045, RAMP / 12.92, ((RAMP + 0.055) / 1.055) ** 2.4)


def colorants(chromaticities: Sequence[float]) -> np.ndarray:
    """The matrix from linear RGB to XYZ, adapted to D50 as ICC profiles have it."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    white, primaries = xyz[:, 0] / y[0], xyz[:, 1:]
    cone_gains = np.diag(_BRADFORD @ D50_XYZ / (_BRADFORD @ white))
    adaptation = np.linalg.inv(_BRADFORD) @ cone_gains @ _BRADFORD
    return adaptation @ (primaries * np.linalg.solve(primaries, white))


SRGB_COLORANTS = colorants(PRIMARIES[1])


@dataclass(frozen=True, eq=False)
class ColourSpace:
    curve: np.ndarray  # linear light at each point of RAMP
    colorants: np.ndarray

    @cached_property
    def to_srgb(self) -> np.ndarray:
        """The matrix between linear values, scaled so that grey stays exactly grey."""
        matrix = np.linalg.solve(SRGB_COLORANTS, self.colorants)
        return matrix / matrix.sum(axis=1, keepdims=True)

    @cached_property
    def is_srgb(self) -> bool:
        return self._is_within(0.01)

    @cached_property
    def is_near_srgb(self) -> bool:
        """sRGB's curve and primaries no wider than Display P3's, as phones write."""
        return self._is_within(0.25)

    def _is_within(self, tolerance: float) -> bool:
        same_curve = np.abs(np.interp(self.curve, SRGB_CURVE, RAMP) - RAMP).max() < 1 / 255
        return bool(same_curve and np.abs(self.to_srgb - np.eye(3)).max() < tolerance)

    def linear(self, codes: np.ndarray) -> np.ndarray:
        """Integer samples as float32 light."""
        return look_up(codes, _decoding_table(self, codes.dtype))

    def encode(self, linear: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Light as integer samples, clipped to the range."""
        # Indexing by the square root keeps a table of 65,536 entries fine enough near black.
        root = cv2.sqrt(cv2.threshold(linear, 0, 0, cv2.THRESH_TOZERO)[1])
        index = cv2.addWeighted(root, 65535, root, 0, 0, dtype=cv2.CV_16U)  # rounds and clips
        return look_up(index, _encoding_table(self, dtype)).reshape(linear.shape)


def look_up(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[codes]`, several times faster."""
    return cv2.LUT(codes, table).reshape(codes.shape)


@lru_cache(maxsize=16)
def _decoding_table(space: ColourSpace, dtype: np.dtype) -> np.ndarray:
    codes = np.linspace(0, 1, np.iinfo(dtype).max + 1)
    return np.interp(codes, RAMP, space.curve).astype(np.float32)


@lru_cache(maxsize=16)
def _encoding_table(space: ColourSpace, dtype: np.dtype) -> np.ndarray:
    rising = space.curve + RAMP * 1e-12  # a flat stretch has no inverse
    codes = np.interp(np.linspace(0, 1, 65536) ** 2, rising, RAMP)
    return np.rint(codes * np.iinfo(dtype).max).astype(dtype)


def mix(linear: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each pixel through a matrix of primaries, which leaves a grey picture as it is."""
    return linear if linear.shape[2] == 1 else cv2.transform(linear, matrix)


def brightest(linear: np.ndarray) -> np.ndarray:
    """Each pixel's largest channel, H x W."""
    return reduce(np.maximum, cv2.split(linear))


def scaled(linear: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Each pixel times its own gain. Broadcasting over three channels is slow in NumPy."""
    return linear * cv2.merge([gain] * linear.shape[2]).reshape(linear.shape)


SRGB = ColourSpace(SRGB_CURVE, SRGB_COLORANTS)
ADOBE_RGB = ColourSpace(RAMP ** (563 / 256), colorants((*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)))


def usable_space(curve: np.ndarray, matrix: np.ndarray) -> ColourSpace:
    """The space that a file describes, or sRGB, as viewers have it, if that is degenerate."""
    if matrix.shape != (3, 3):
        return SRGB
    with np.errstate(all="ignore"):
        space = ColourSpace((curve - curve[0]) / (curve[-1] - curve[0]), matrix)
        is_finite = np.isfinite(space.curve).all() and np.isfinite(space.to_srgb).all()
    return space if is_finite and np.linalg.cond(space.to_srgb) < 100 else SRGB


@lru_cache(maxsize=16)
def from_code_points(primaries: int, transfer: int) -> ColourSpace:
    """The space that H.273 codes name. Video curves count as sRGB's, as do unspecified codes."""
    curve = RAMP ** _GAMMA_OF_TRANSFER[transfer] if transfer in _GAMMA_OF_TRANSFER else SRGB_CURVE
    return ColourSpace(curve, colorants(PRIMARIES.get(primaries, PRIMARIES[1])))
