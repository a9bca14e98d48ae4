"""Everything global about a photo, decided once on its thumbnail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lowlight_cli.inference.pixels import averaged
from lowlight_cli.model.geometry import THUMBNAIL

RESULT = "result"  # the name of the enhanced picture among a photo's layers

# Mean log gains: below the first a photo is left as it is, and from the second on fully treated.
NEEDS_NOTHING, NEEDS_ALL = 0.05, 0.15
FULLY_RESTORED = 0.3  # noise that is hardly amplified is hardly touched
STOPS_AT_DOUBLE_STRENGTH = 1.3

Expose = Callable[[np.ndarray, float], Sequence[np.ndarray]]
"""A runtime's `stages.expose`."""


@dataclass(frozen=True)
class Treatment:
    tone: Sequence[np.ndarray]  # the fields of a `Tone`
    denoise: float  # 0: none; 1: the restorer's result; 2: smoothed beyond it
    blend: float  # 0: the input; 1: the enhanced photo


def analyse(pixels: np.ndarray, expose: Expose, strength: float, denoise: float) -> Treatment:
    stops = STOPS_AT_DOUBLE_STRENGTH * max(0, strength - 1)
    need, *tone = expose(averaged(pixels, THUMBNAIL), stops)
    blend = float(np.interp(need.item(), (NEEDS_NOTHING, NEEDS_ALL), (0, 1))) * min(1, strength)
    return Treatment(tone, denoise * min(1, need.item() / FULLY_RESTORED), blend)
