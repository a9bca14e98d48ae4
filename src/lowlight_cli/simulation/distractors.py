"""Small changes to a thumbnail, which must not change how the rest of it is treated."""

import torch
from torch import Tensor

from lowlight_cli.model.pictures import is_grey, pixel_centres
from lowlight_cli.simulation.light import lamp_colour
from lowlight_cli.simulation.random import BatchRandom, apply_to_some


def _with_lamp_or_bird(frames: Tensor) -> Tensor:
    random = BatchRandom.like(frames)
    distance = random.ellipse(0.012 * random.uniform(0.02, 1), frames.shape[2:])
    lamp = (random.uniform(1, 2) * lamp_colour(random).sqrt()).clamp(max=1)
    colour = torch.where(random.chance(0.6), lamp, random.uniform(0.1, 1))
    colour = torch.where(is_grey(frames), colour[:, 1:2], colour)
    return torch.lerp(frames, colour, torch.sigmoid(8 * (1 - distance)))


def _with_border_or_banner(frames: Tensor) -> Tensor:
    random, side = BatchRandom.like(frames), frames.shape[-1]
    widths = random.uniform(0.01, 0.11) * random.uniform(0.7, 1.1, 4)
    widths = widths * (random.chance(0.6) | (random.uniform(0, 1, 4) < 0.4))
    top, bottom, left, right = widths.split(1, 1)
    positions = pixel_centres(side, frames)
    rows = (positions.minimum(1 - positions + top - bottom) - top).mT
    columns = positions.minimum(1 - positions + left - right) - left
    inside = (side * rows.minimum(columns) + 0.5).clamp(0, 1)
    shade = random.uniform(-0.8, 1.8).clamp(0, 1)
    letters = torch.rand_like(inside) * (random.field(12, inside.shape[2:]) > 0.5)
    paint = torch.lerp(shade, 1 - shade.round(), 0.6 * letters * random.chance(0.3))
    return torch.lerp(paint, frames, inside)


def with_distractors(frames: Tensor) -> Tensor:
    """Half of the frames get a lamp, a bird, a border or a banner."""
    choice = BatchRandom.like(frames).uniform(0, 1)
    frames = apply_to_some(choice < 0.3, _with_lamp_or_bird, frames)
    return apply_to_some(choice > 0.75, _with_border_or_banner, frames)
