"""What is to be done to a photo: small, picklable, and the same for each of its tiles."""

from dataclasses import dataclass

import numpy as np

from lowlight_cli.model.tone import Tone


@dataclass(frozen=True, eq=False)
class Treatment:
    tone: Tone[np.ndarray]
    denoise: float  # 0: none; 1: the restorer's result; 2: smoothed beyond it
    blend: float  # 0: the input; 1: the enhanced photo

    def mix(self, other: "Treatment", share: float) -> "Treatment":
        """The treatment `share` of the way to another, from 0 to 1. Gains mix in stops."""
        if not 0 <= share <= 1:
            raise ValueError(f"share must be from 0 to 1, not {share}")
        share = float(share)  # a NumPy scalar would widen the arrays
        rest = 1 - share
        pairs = zip(self.tone, other.tone, strict=True)
        tone = Tone(*(rest * own + share * theirs for own, theirs in pairs))
        return Treatment(
            tone._replace(gain=self.tone.gain**rest * other.tone.gain**share),
            rest * self.denoise + share * other.denoise,
            rest * self.blend + share * other.blend,
        )
