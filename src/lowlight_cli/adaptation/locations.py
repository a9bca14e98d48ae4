"""Which photos of a small folder show one location, and how locations are held out."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.datasets.locations import group_locations

FOLDS = 3
SAME_PALETTE = 0.8  # the Bhattacharyya coefficient of two colour histograms
BIN_WIDTHS = torch.tensor([0.25, 0.05, 0.06])  # of log brightness, red and blue over green
MOST_BY_PALETTE = 100  # among more photos, chance likenesses chain unrelated locations together


def _palettes(small: Tensor) -> Tensor:
    logs = (small / (small.mean((1, 2, 3), keepdim=True) + 1e-6) + 0.15).log().flatten(2)
    colours = torch.stack([logs.mean(1), logs[:, 0] - logs[:, 1], logs[:, 2] - logs[:, 1]], 2)
    bins = ((colours / BIN_WIDTHS).round().clamp(-8, 7).long() + 8) @ torch.tensor([256, 16, 1])
    return F.normalize(torch.stack([row.bincount(minlength=4096) for row in bins]).sqrt())


def _small(pictures: Tensor) -> Tensor:
    small = F.adaptive_avg_pool2d(pictures, 32)
    return small - small.amin((0, 2, 3), keepdim=True)  # a raised black makes all locations alike


def views_of(pictures: Tensor) -> Tensor:
    """A number for each picture, which those of one layout share, as a burst's do."""
    return torch.tensor(group_locations(list(_small(pictures).permute(0, 2, 3, 1).numpy())))


def locations_of(pictures: Tensor) -> Tensor:
    """The same, where other views of one room are joined too, by their palette."""
    small, locations = _small(pictures), views_of(pictures)
    if len(small) <= MOST_BY_PALETTE:
        palettes = _palettes(small)
        for one, other in (palettes @ palettes.T > SAME_PALETTE).triu(1).nonzero():
            locations = torch.where(locations == locations[other], locations[one], locations)
    return locations.unique(return_inverse=True)[1]


def folds(locations: Tensor) -> list[Tensor]:
    """The photos that each fold holds out: whole locations, or single photos where all show one."""
    groups = locations if len(locations.unique()) > 1 else torch.arange(len(locations))
    names, sizes = groups.unique(return_counts=True)
    held = torch.zeros(min(FOLDS, len(names)), len(groups), dtype=torch.bool)
    for group in names[sizes.argsort(descending=True, stable=True)]:
        held[held.sum(1).argmin()] |= groups == group
    return list(held)


def location_means(values: Tensor, locations: Tensor) -> Tensor:
    return torch.stack([values[locations == each].mean(0) for each in locations.unique()])
