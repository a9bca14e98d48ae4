"""Everything global that the illumination network decides about a photo, importable without torch.

Applying a tone is per-pixel work, so any tile of a photo gets the same result as the whole frame.
"""

from typing import Generic, NamedTuple, TypeVar

CURVE_DEGREE = 5

Array = TypeVar("Array")  # a tensor or a NumPy array


class Tone(NamedTuple, Generic[Array]):
    gain: Array  # N, 1, G, G; 1 or more
    black: Array  # N, 3, 1, 1
    colour: Array  # N, 3, 3
    contrast: Array  # N, CURVE_DEGREE; how far the curve rises in each part, summing to 1
    per_channel: Array  # N, 1, 1, 1; 0 keeps a lamp's hue, 1 rolls off as a camera's curve does
