"""Random draws for a batch of simulated pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log, pi
from typing import Any

import torch
from torch import Tensor

from lowlight_cli.model.pictures import gaussian, pixel_centres


@dataclass(frozen=True)
class BatchRandom:
    """Random values, one for each picture of a batch, in the shape N, channels, 1, 1."""

    count: int
    device: torch.device

    @classmethod
    def like(cls, pictures: Tensor) -> BatchRandom:
        return cls(len(pictures), pictures.device)

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.count, channels, 1, 1, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(log(low), log(high)).exp()

    def normal(self, spread: float, channels: int = 1) -> Tensor:
        return spread * torch.randn(self.count, channels, 1, 1, device=self.device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def field(self, cells: int, size: Sequence[int]) -> Tensor:
        """A smooth map with a deviation of about 1, and this many bumps a side."""
        coarse = torch.randn(self.count, 1, cells, cells, device=self.device)
        rows, columns = (_smooth_steps(cells, side, self.device) for side in size)
        return rows @ coarse @ columns.T

    def ellipse(self, area: Tensor, size: Sequence[int], margin: float = 0.05) -> Tensor:
        """The squared distance from a random point, which is 1 around this share of the frame."""
        stretch, radius = self.log_uniform(0.6, 1.7), (area / pi).sqrt()
        rows, columns = (
            (pixel_centres(side, area) - self.uniform(margin, 1 - margin)) / radius for side in size
        )
        return (rows * stretch).square().mT + (columns / stretch).square()


def _smooth_steps(cells: int, side: int, device: torch.device) -> Tensor:
    """Enlarges `cells` values to `side`: two of these are quicker than `interpolate`."""
    positions = torch.linspace(0, cells - 1, side, device=device)
    weights = gaussian((positions[:, None] - torch.arange(cells, device=device)) / 0.55)
    return weights / weights.norm(dim=1, keepdim=True)


def apply_to_some(
    chosen: Tensor, change: Callable[..., Tensor], pictures: Tensor, *others: Any
) -> Tensor:
    """The pictures, changed where `chosen`. No work is spent on the rest."""
    if not (chosen := chosen.flatten()).any():
        return pictures
    changed = change(pictures[chosen], *(each[chosen] for each in others))
    return pictures.index_put((chosen,), changed)
