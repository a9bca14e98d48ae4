"""How a photo should come out where no reference says so, or where references would bleach it.

Data sets render an evenly dark photo well, but raise whatever is lit in a night scene, since their
references are longer exposures. So for those the target is a rule of the dark picture alone:
lift the shadows, leave what is lit, and change no colour.
"""

from math import log
from typing import NamedTuple

import torch
from torch import Tensor

from lowlight_cli.model.forward import brightening
from lowlight_cli.model.gain import gain_only, lift_of
from lowlight_cli.model.measurements import Levels, frame_mean, without_lamps
from lowlight_cli.model.pictures import brightest, in_order, luma, mean_luma, ramp
from lowlight_cli.model.tone import Tone

NEEDS_NOTHING, WELL_EXPOSED = 0.34, 0.45  # mean lumas
DARK = 0.175  # from this mean down, a photo is made well exposed
LIT = 0.5, 0.7  # the level of the brightest percent, from nothing lit to a lit subject
LIT_IN_INFRARED = 0.25, 0.42  # a grey frame has its own lamp
# That level over the median, from even light to pools of it. Daylight from a window is grey, and
# must stand out further than the coloured light of lamps.
COLOURED_POOLS, GREY_POOLS, COLOURED = (8, 20), (30, 70), (0.15, 0.35)
SHADOW_SHARES, SKY_SHARES = (0.2, 0.26), (0.09, 0.15)  # from an ordinary photo to a backlit one
MOST_GAIN, MOST_NIGHT_GAIN, MOST_SKY_GAIN = 32, 7, 12
SPARING, INFRARED_SPARING = 0.7, 1
VEIL_LEFT = 10 / 255  # of a grey frame or a sky


class Lighting(NamedTuple):
    """Of a picture without its lamps. Each is N, 1, 1, 1."""

    top: Tensor  # the level that the brightest percent or so reaches
    median: Tensor
    mean: Tensor
    pools: Tensor  # from 0 in even light to 1 where the light lies in pools

    @classmethod
    def of(cls, thumbnail: Tensor) -> Lighting:
        picture = without_lamps(thumbnail)[..., ::2, ::2]
        levels = (luma(picture) + brightest(picture)) / 2
        ordered = in_order(levels)[..., None, None]
        count = ordered.shape[1]
        top = ordered[:, round(0.982 * count) : round(0.994 * count)].mean(1, keepdim=True)
        median = ordered[:, count // 2, None]
        light = frame_mean(picture * (levels > top / 2))
        colour = 1 - light.amin(1, keepdim=True) / (brightest(light) + 1e-6)
        spread = top / (median + 0.004)
        pools = ramp(spread, *COLOURED_POOLS) * ramp(colour, *COLOURED)
        return cls(top, median, mean_luma(picture), pools.maximum(ramp(spread, *GREY_POOLS)))


def gain_to_reach(
    levels: Tensor, mean: Tensor, most: float, sparing: Tensor | None = None
) -> Tensor:
    """The gain, from 1 to `most`, that brings these levels (N, 1, H, W) to about this mean."""
    gain, sparing = torch.ones_like(mean), torch.zeros_like(mean) if sparing is None else sparing
    for _ in range(7):
        reached = frame_mean(levels * brightening(levels, gain, sparing))
        gain = (gain * (mean / (reached + 1e-5)) ** 1.3).clamp(1, most)
    return gain


def even_mean(mean: Tensor) -> Tensor:
    """The most that a photo of this mean should reach, if a series of exposures is to stay even.

    Each stop of under-exposure ends a little brighter than the last.
    """
    way = (NEEDS_NOTHING / mean.clamp(min=1e-4)).log() / log(NEEDS_NOTHING / DARK)
    return (NEEDS_NOTHING + way * (WELL_EXPOSED - NEEDS_NOTHING)).maximum(mean)


def _gain_for_the_mean(brightness: Tensor, light: Lighting, sparing: Tensor) -> Tensor:
    more = (even_mean(light.mean).clamp(max=WELL_EXPOSED) - light.mean).clamp(min=0)
    return gain_to_reach(brightness, frame_mean(brightness) + more, MOST_GAIN, sparing)


def _gain_for_the_shadows(shadows: Tensor, black: Tensor, sparing: Tensor, aim: float) -> Tensor:
    """The deeper the shadows, the more they gain, and the darker they stay."""
    wanted = aim * frame_mean(shadows).sqrt()
    return gain_to_reach((shadows - black).clamp(min=0), wanted, MOST_GAIN, sparing)


def ideal_tone(picture: Tensor, levels: Levels, light: Lighting, sky: Tensor) -> Tone[Tensor]:
    """For small pictures and what was measured of them. A `sky` is known to be dark by nature."""
    brightness = luma(picture)
    darker_half = in_order(brightness)[:, None, : brightness[0].numel() // 2, None]
    grey = (1 - levels.colourful) * ramp(light.median, 2 / 255, 6 / 255)  # and not merely black
    backlit = ramp(frame_mean((brightness < 40 / 255).float()), *SHADOW_SHARES)
    backlit = backlit * ramp(frame_mean((brightness > 170 / 255).float()), *SKY_SHARES)
    lit = torch.lerp(ramp(light.top, *LIT), ramp(light.top, *LIT_IN_INFRARED), grey)
    lit = lit.maximum(light.pools).maximum(sky)
    sparing = lit * (SPARING + grey * (INFRARED_SPARING - SPARING))
    # Against a bright sky, the subject needs more of the range.
    sparing = sparing * (1 - 0.22 * backlit * ramp(light.mean, 0.26, 0.33))
    floor = luma(torch.lerp(levels.floor, levels.floor.amin(1, keepdim=True), lit))
    black = lit * (0.3 * floor + 0.5 * levels.veil) * ramp(light.mean, NEEDS_NOTHING, DARK)

    gain = _gain_for_the_mean(brightness, light, sparing)
    for_subject = _gain_for_the_shadows(darker_half.clamp(max=40 / 255), black, sparing, 0.85)
    gain = gain.maximum(for_subject**backlit)
    # In infrared and in a sky, a high mean would only be fog.
    for_night = _gain_for_the_shadows(darker_half, black, sparing, 0.75).minimum(gain)
    gain = gain * (for_night / gain) ** (lit * grey).maximum(sky)
    at_night = (MOST_NIGHT_GAIN * 0.5 / light.top).clamp(MOST_NIGHT_GAIN, 16)
    gain = gain.minimum(
        torch.where(sky > 0, MOST_SKY_GAIN, MOST_GAIN * (at_night / MOST_GAIN) ** lit)
    )

    unveiled = (floor + levels.veil - VEIL_LEFT / gain).clamp(min=0)
    black = torch.lerp(black, unveiled, grey.maximum(sky)) * lift_of(gain)
    return gain_only(gain)._replace(
        black=black.expand(-1, 3, -1, -1),
        per_channel=0.7 - 0.45 * lit,
        sparing=sparing,
        edge_aware=lit.sqrt(),
    )
