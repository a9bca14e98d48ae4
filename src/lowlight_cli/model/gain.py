"""A tone's map of gains: how much it lifts a photo, and its value at each pixel."""

import torch
from torch import Tensor

from lowlight_cli.model.pictures import pixel_centres
from lowlight_cli.model.tone import CURVE_DEGREE, Tone

GAIN_BLUR = 1.1  # in cells of the map; wide enough that an edge gets no halo


def gain_only(gain: Tensor) -> Tone[Tensor]:
    """The tone that changes neither black level, colour nor contrast."""
    count = len(gain)
    colour = torch.eye(3, device=gain.device).expand(count, 3, 3)
    contrast = gain.new_full((count, CURVE_DEGREE), 1 / CURVE_DEGREE)
    black = gain.new_zeros(count, 3, 1, 1)
    return Tone(gain, black, colour, contrast, black[:, :1])


def lift_of(gain: Tensor) -> Tensor:
    """How much the photo is brightened, from 0 (not at all) toward 1. Shape N, 1, 1, 1."""
    return 1 - torch.exp(-2 * gain.log().mean((1, 2, 3), keepdim=True))


def gain_at(gain: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The smooth gain at positions given as fractions of the frame's height and width."""
    cells = gain.shape[-1]
    return _spread(rows, cells) @ gain @ _spread(columns, cells).mT


def gain_over(gain: Tensor, frame: Tensor) -> Tensor:
    """The smooth gain at each pixel of a whole frame."""
    return gain_at(gain, *(pixel_centres(size, frame) for size in frame.shape[2:]))


def _spread(positions: Tensor, cells: int) -> Tensor:
    centres = torch.arange(cells, device=positions.device) + 0.5
    distance = (positions[..., None] * cells - centres) / GAIN_BLUR
    return (-0.5 * distance.square()).clamp(min=-25).softmax(-1)  # denormals would be slow
