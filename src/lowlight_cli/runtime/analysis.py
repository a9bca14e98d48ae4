"""Everything global about a photo, decided once on its thumbnail."""

from collections.abc import Callable

import numpy as np

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.pixels import averaged
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Settings

# Mean log gains: below the first a photo is left as it is, and from the second on fully treated.
NEEDS_NOTHING, NEEDS_ALL = 0.05, 0.15
FULLY_RESTORED = 0.3  # noise that is hardly amplified is hardly touched
STOPS_AT_DOUBLE_STRENGTH = 1.3

Expose = Callable[[np.ndarray, float], tuple[float, Tone[np.ndarray]]]
"""A runtime's `forward.expose`."""


def analyse(pixels: np.ndarray, expose: Expose, settings: Settings) -> Treatment:
    stops = STOPS_AT_DOUBLE_STRENGTH * max(0, settings.strength - 1)
    need, tone = expose(averaged(pixels, THUMBNAIL), stops)
    blend = float(np.interp(need, (NEEDS_NOTHING, NEEDS_ALL), (0, 1))) * min(1, settings.strength)
    return Treatment(tone, settings.denoise * min(1, need / FULLY_RESTORED), blend)
