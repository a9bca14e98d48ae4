"""A tone's map of gains: how much it lifts a photo, and its smoothing."""

import torch
from torch import Tensor

from lowlight_cli.model.geometry import GRID
from lowlight_cli.model.pictures import resampling
from lowlight_cli.model.tone import CURVE_DEGREE, Tone

GAIN_BLUR = 1.1  # in cells of the map; wide enough that an edge gets no halo


def gain_only(gain: Tensor) -> Tone[Tensor]:
    """The tone that changes neither black level, colour nor contrast. `gain` is N, 1, 1, 1."""
    count = len(gain)
    colour = torch.eye(3, device=gain.device).expand(count, 3, 3)
    contrast = gain.new_full((count, CURVE_DEGREE), 1 / CURVE_DEGREE)
    zero = gain.new_zeros(count, 1, 1, 1)
    gain, black = gain.expand(-1, -1, GRID, GRID), zero.expand(-1, 3, -1, -1)
    return Tone(
        gain=gain,
        scale=zero + 1,
        black=black,
        colour=colour,
        contrast=contrast,
        per_channel=zero,
        sparing=zero,
        edge_aware=zero,
    )


def lift_of(gain: Tensor) -> Tensor:
    """How much the photo is brightened, from 0 (not at all) toward 1. Shape N, 1, 1, 1."""
    return 1 - torch.exp(-2 * gain.log().mean((1, 2, 3), keepdim=True))


def spread(coarse: Tensor) -> Tensor:
    """A head's map, smoothed onto the grid."""
    cells = coarse.shape[-1]
    weights = resampling(cells, GRID, GAIN_BLUR / cells, coarse)
    return weights @ coarse @ weights.T
