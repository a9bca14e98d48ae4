"""Random draws for a batch of simulated pictures."""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor


@dataclass(frozen=True)
class BatchRandom:
    """Random values, one for each picture of a batch, in the shape N, channels, 1, 1."""

    count: int
    device: torch.device

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.count, channels, 1, 1, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(log(low), log(high)).exp()

    def normal(self, spread: float, channels: int = 1) -> Tensor:
        return spread * torch.randn(self.count, channels, 1, 1, device=self.device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share
