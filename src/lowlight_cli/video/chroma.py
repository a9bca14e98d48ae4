"""Taking off the colour that rounding gives the black of a smooth clip."""

from dataclasses import replace

import cv2
import numpy as np

from lowlight_cli.runtime.analysis import DITHERS
from lowlight_cli.runtime.pixels import ramp
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.video.planes import Coding, Planes

NEUTRAL = 1 << 15
SHOWS = 2.5, 7  # gains, from which one step of chroma is seen, and is garish
TOO_DARK_FOR_COLOUR = 6, 16  # lumas in steps, between which a step of chroma begins to be true
WIDE = 48  # cells a side


def without_rounding(
    planes: Planes, coding: Coding, step: int, treatment: Treatment
) -> tuple[Planes, Treatment]:
    """A codec leaves no noise to dither its chroma, so that one step, lifted, is a purple field.

    Chroma moves by up to one and a half of its steps: toward grey where it is nearly black, and
    elsewhere by half of one toward its surroundings.
    """
    gain = treatment.tone.gain.mean() * treatment.tone.scale.item() * step / 256
    is_smooth = ramp(treatment.noise[0, 1] / treatment.tone.scale.item(), 2 * DITHERS, DITHERS)
    if not (amount := ramp(gain, *SHOWS) * is_smooth * min(1, treatment.denoise)):
        return planes, treatment
    size = planes.chroma.shape[1], planes.chroma.shape[0]
    chroma = planes.chroma.astype(np.float32) - NEUTRAL
    wide = cv2.resize(
        cv2.blur(cv2.resize(chroma, (WIDE, WIDE), interpolation=cv2.INTER_AREA), (3, 3)), size
    )
    chroma += (wide - chroma).clip(-amount * step / 2, amount * step / 2)
    steps = coding.brightness(cv2.resize(planes.luma, size)) * (65535 / step)
    darkness = (TOO_DARK_FOR_COLOUR[1] - steps) / (TOO_DARK_FOR_COLOUR[1] - TOO_DARK_FOR_COLOUR[0])
    most = cv2.merge([darkness.clip(0, 1) * np.float32(amount * step)] * 2)
    chroma = (chroma - chroma.clip(-most, most) + NEUTRAL + 0.5).astype(np.uint16)
    # The black level was found with that cast in it.
    black = treatment.tone.black
    tone = treatment.tone._replace(black=black + amount * (black.mean(1, keepdims=True) - black))
    return planes._replace(chroma=chroma), replace(treatment, tone=tone)
