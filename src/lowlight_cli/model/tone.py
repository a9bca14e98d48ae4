"""Everything global that the illumination network decides about a photo, importable without torch.

Applying a tone is per-pixel work, so any tile of a photo gets the same result as the whole frame.
"""

from typing import NamedTuple

CURVE_DEGREE = 5

# JPEG's luma and chroma, which are what is rounded in a file.
TO_YCC = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))


class Tone[Array](NamedTuple):
    """Of tensors, or of NumPy arrays."""

    gain: Array  # N, 1, GRID, GRID; 1 or more
    scale: Array  # N, 1, 1, 1; first of all, brings deep data that fills little of its range up
    black: Array  # N, 3, 1, 1
    colour: Array  # N, 3, 3
    contrast: Array  # N, CURVE_DEGREE; how far the curve rises in each part, summing to 1
    # These are N, 1, 1, 1, from 0 to 1.
    per_channel: Array  # 0 keeps a lamp's hue, 1 rolls off as a camera's curve does
    sparing: Array  # 0 leaves only white as it is, 1 all that is lit
    edge_aware: Array  # the illumination follows each pixel at 0, and its region at 1
