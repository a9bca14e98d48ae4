"""What is to be done to a photo: small, picklable, and the same for each of its tiles."""

from dataclasses import dataclass

import numpy as np

from lowlight_cli.model.geometry import GRID
from lowlight_cli.model.tone import CURVE_DEGREE, Tone


@dataclass(frozen=True, eq=False)
class Treatment:
    tone: Tone[np.ndarray]
    grid: np.ndarray  # of the photo's regions: see `model.regions`
    noise: np.ndarray  # as measured: see `runtime.noise`
    denoise: float  # 0: none; 1: the restorer's result; 2: smoothed beyond it
    blend: float  # 0: the input; 1: the enhanced photo
    smooth: np.ndarray | None = None  # the areas to take bands off: see `runtime.banding`
    row_noise: float = 0  # its deviation in 8-bit levels: see `runtime.stripes`

    def mix(self, other: Treatment, share: float) -> Treatment:
        """The treatment `share` of the way to another, from 0 to 1."""
        if not 0 <= share <= 1:
            raise ValueError(f"share must be from 0 to 1, not {share}")
        share = float(share)  # a NumPy scalar would widen the arrays
        rest = 1 - share
        return Treatment(
            mix_tones(self.tone, other.tone, share),
            rest * self.grid + share * other.grid,
            rest * self.noise + share * other.noise,
            rest * self.denoise + share * other.denoise,
            rest * self.blend + share * other.blend,
            (self if share <= 0.5 else other).smooth,  # the colours of two frames do not average
            rest * self.row_noise + share * other.row_noise,
        )


def mix_tones(own: Tone[np.ndarray], other: Tone[np.ndarray], share: float) -> Tone[np.ndarray]:
    """Gains mix in stops."""
    rest = 1 - share
    mixed = Tone(*(rest * a + share * b for a, b in zip(own, other, strict=True)))
    return mixed._replace(
        gain=own.gain**rest * other.gain**share, scale=own.scale**rest * other.scale**share
    )


def neutral_tone(curve_degree: int = CURVE_DEGREE) -> Tone[np.ndarray]:
    """The tone that changes nothing."""
    zero = np.zeros((1, 1, 1, 1), np.float32)
    return Tone(
        gain=np.ones((1, 1, GRID, GRID), np.float32),
        scale=zero + 1,
        black=zero.repeat(3, 1),
        colour=np.eye(3, dtype=np.float32)[None],
        contrast=np.full((1, curve_degree), 1 / curve_degree, np.float32),
        per_channel=zero,
        sparing=zero,
        edge_aware=zero,
    )
