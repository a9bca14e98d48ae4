"""The light on each pixel's region, from a bilateral grid (Chen, Paris and Durand, 2007).

A region is what is near a pixel and about as bright, so it ends at an edge. The grid is made once,
from the thumbnail. Reading it needs only a pixel's position and value, so tiles agree exactly.
"""

import torch
from torch import Tensor

from lowlight_cli.model.geometry import GRID
from lowlight_cli.model.pictures import gaussian, luma, resampling
from lowlight_cli.model.sampling import Positions

BINS = 16
DARKEST = 0.25  # the depth of black
BIN = (1 - DARKEST) / (BINS - 1)
RANGE_BLUR = 1.2  # in bins
SPACE_BLUR = 1.2  # in cells
# A pixel's own value counts as this share of its surroundings. Without that, a soft edge would
# snap from one region to the next, and get an outline.
OWN_WEIGHT = 0.08


def depth_of(picture: Tensor) -> Tensor:
    """The fourth root of luma: nearly its logarithm, so an edge is one at any exposure."""
    return (luma(picture).clamp(0, 1) * (1 - DARKEST**4) + DARKEST**4).sqrt().sqrt()


def bilateral_grid(frame: Tensor) -> Tensor:
    """For each bin and cell, how much deeper the region is than the bin: N, BINS, GRID, GRID."""
    bins = DARKEST + BIN * torch.arange(BINS, device=frame.device, dtype=frame.dtype)
    offsets = depth_of(frame).flatten(2)[:, None] - bins[:, None]  # so OpenVINO keeps the order
    weights = gaussian(offsets * (1 / (RANGE_BLUR * BIN)))
    # Averaging into cells and blurring them are one matrix product for each side.
    height, width = frame.shape[2:]
    down, across = (resampling(size, GRID, SPACE_BLUR / GRID, frame) for size in (height, width))
    total, count = (
        down @ (planes.reshape(-1, height, width) @ across.T)
        for planes in (weights * offsets, weights)
    )
    return (total / (count + OWN_WEIGHT)).view(-1, BINS, GRID, GRID)


def look_up(gain: Tensor, grid: Tensor, picture: Tensor, at: Positions) -> tuple[Tensor, Tensor]:
    """At each pixel, the gain, and its region's brightness over its own."""
    depth = depth_of(picture)
    offset = at.sample_volume(grid, (depth - DARKEST) * (1 / BIN))
    return at.sample(gain), (1 + offset / depth).square().square()


def look_up_frame(gain: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
    """`look_up` at each pixel of a whole frame, in its own grid."""
    frame = frame.detach()
    return look_up(gain, bilateral_grid(frame), frame, Positions.of_frame(frame))


def regions_of(frame: Tensor) -> Tensor:
    """The part of `look_up_frame` that depends on no tone, so that training can keep it."""
    return look_up_frame(frame.new_ones(len(frame), 1, GRID, GRID), frame)[1]
