"""How one scene's references differ from a neutral rendering."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.random import BatchRandom


@dataclass(frozen=True)
class Taste:
    exposure: Tensor
    contrast: Tensor
    saturation: Tensor
    balance: Tensor

    @classmethod
    def draw(cls, random: BatchRandom) -> Taste:
        logs = random.normal(0.3), random.normal(0.13), random.normal(0.15), random.normal(0.05, 3)
        return cls(*(value.exp() for value in logs))

    def render(self, picture: Tensor) -> Tensor:
        picture = torch.lerp(luma(picture), picture, self.saturation).clamp(1e-4, 1 - 1e-4)
        return torch.sigmoid(picture.logit() * self.contrast + (self.exposure * self.balance).log())
