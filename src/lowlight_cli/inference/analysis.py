"""Everything global about a photo, decided once on its thumbnail."""

from dataclasses import dataclass

import numpy as np
import torch

from lowlight_cli.inference.arrays import thumbnail
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.tone import Tone

# Mean log gains: below the first a photo is left as it is, and from the second on fully treated.
NEEDS_NOTHING, NEEDS_ALL = 0.05, 0.15
FULLY_RESTORED = 0.3  # noise that is hardly amplified is hardly touched
STOPS_AT_DOUBLE_STRENGTH = 1.3


@dataclass(frozen=True)
class Treatment:
    tone: Tone
    denoise: float  # 0: none; 1: the restorer's result; 2: smoothed beyond it
    blend: float  # 0: the input; 1: the enhanced photo


@torch.inference_mode()
def analyse(
    pixels: np.ndarray, illumination: Illumination, strength: float, denoise: float
) -> Treatment:
    tone: Tone = illumination(thumbnail(pixels))
    need = tone.gain.log().mean().item()
    blend = float(np.interp(need, (NEEDS_NOTHING, NEEDS_ALL), (0, 1))) * min(1, strength)
    pushed = tone.pushed(STOPS_AT_DOUBLE_STRENGTH * max(0, strength - 1))
    return Treatment(pushed, denoise * min(1, need / FULLY_RESTORED), blend)
