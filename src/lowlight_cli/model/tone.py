"""The Retinex division of the BL paper (Eq. 8), with its guarantees built into the formula.

A `Tone` holds everything global that the illumination network decides about a photo. Applying it
is per-pixel work, so any tile of the photo gets the same result as the whole frame.
"""

from dataclasses import dataclass, replace
from functools import cache, reduce
from math import comb
from operator import add, mul

import torch
from torch import Tensor

CURVE_DEGREE = 5
GAIN_BLUR = 1.1  # in cells of the gain map; wide enough that an edge gets no halo


@dataclass(frozen=True)
class Tone:
    gain: Tensor  # N, 1, G, G; 1 or more
    black: Tensor  # N, 3, 1, 1
    colour: Tensor  # N, 3, 3
    contrast: Tensor  # N, CURVE_DEGREE; how far the curve rises in each part, summing to 1
    per_channel: Tensor  # N, 1, 1, 1; 0 keeps a lamp's hue, 1 rolls off as a camera's curve does

    @classmethod
    def neutral(cls, gain: Tensor) -> "Tone":
        """Gain alone: no change of black level, colour or contrast."""
        count = len(gain)
        colour = torch.eye(3, device=gain.device).expand(count, 3, 3)
        contrast = gain.new_full((count, CURVE_DEGREE), 1 / CURVE_DEGREE)
        black = gain.new_zeros(count, 3, 1, 1)
        return cls(gain, black, colour, contrast, black[:, :1])

    def lift(self) -> Tensor:
        """How much the photo is brightened, from 0 (not at all) toward 1. Shape N, 1, 1, 1."""
        return lift_of(self.gain)

    def pushed(self, stops: Tensor) -> "Tone":
        """Brighter by up to `stops`, in proportion to how much the photo needed."""
        return replace(self, gain=self.gain * 2 ** (stops * self.lift()))

    def gain_at(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The smooth gain at positions given as fractions of the frame's height and width."""
        cells = self.gain.shape[-1]
        return _spread(rows, cells) @ self.gain @ _spread(columns, cells).mT

    def slope_polynomial(self) -> tuple[Tensor, ...]:
        """Coefficients of curve(r) / r, lowest power first, for the Bezier curve of `contrast`.

        Positive rises make it monotone from (0, 0) to (1, 1); equal ones make it the identity.
        """
        to_powers = _bezier_to_powers(self.contrast.device, self.contrast.dtype)
        return (self.contrast @ to_powers)[:, :, None, None].split(1, dim=1)


@cache
@torch.inference_mode(False)  # training may use it after inference has
def _bezier_to_powers(device: torch.device, dtype: torch.dtype) -> Tensor:
    identity = torch.eye(CURVE_DEGREE, device=device, dtype=dtype)
    differences = (identity.diff(n=power)[:, 0] for power in range(CURVE_DEGREE))
    return torch.stack([comb(CURVE_DEGREE, n) * row for n, row in enumerate(differences, 1)], 1)


def lift_of(gain: Tensor) -> Tensor:
    return 1 - torch.exp(-2 * gain.log().mean((1, 2, 3), keepdim=True))


def _spread(positions: Tensor, cells: int) -> Tensor:
    centres = torch.arange(cells, device=positions.device) + 0.5
    distance = (positions[..., None] * cells - centres) / GAIN_BLUR
    return (-0.5 * distance.square()).clamp(min=-25).softmax(-1)  # denormals would be slow


def pixel_centres(size: int, like: Tensor) -> Tensor:
    """The positions of `size` pixels, as fractions of the side that they span."""
    return (torch.arange(size, device=like.device, dtype=like.dtype) + 0.5) / size


def luma(picture: Tensor) -> Tensor:
    red, green, blue = picture.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def divide(picture: Tensor, tone: Tone, gain: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Eq. 8: the reflectance z = y / x, and 1 / x.

    The illumination is x = (1 + (g - 1) w) / g, refined by the contrast curve; w lies between
    the channel's own value and the pixel's brightest. So white stays white, lamps keep their
    detail, and g = 1 changes nothing.
    `gain` is `tone.gain_at` the picture's pixels, where the picture is not the whole frame.
    """
    if gain is None:
        gain = tone.gain_at(*(pixel_centres(size, picture) for size in picture.shape[2:]))
    shift = -(tone.colour @ tone.black.flatten(2))[..., None]
    channels, columns = picture.split(1, dim=1), tone.colour[..., None, None].unbind(2)
    balanced = reduce(add, map(mul, columns, channels), shift)
    # Corrections fade out toward white, so that clipped highlights take no tint.
    balanced = balanced + (picture - balanced) * _brightest(picture).square()
    level = _brightest(balanced) * (1 - tone.per_channel) + balanced * tone.per_channel
    level = level.clamp(0, 1)
    brightening = gain / (1 + (gain - 1) * level)
    raised = level * brightening
    slope = reduce(lambda higher, lower: higher * raised + lower, tone.slope_polynomial()[::-1])
    ratio = slope * brightening
    return balanced * ratio, ratio


def _brightest(picture: Tensor) -> Tensor:
    return reduce(torch.maximum, picture.split(1, dim=1))
