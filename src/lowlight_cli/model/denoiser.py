"""The restorer of `fast` mode: the adaptive denoiser of the BL paper (Ma et al., section 5.2)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lowlight_cli.model.cells import COEFFICIENTS, GRAIN, CellTransform, correctable, with_grain
from lowlight_cli.model.hourglass import Hints, Hourglass


@dataclass(frozen=True)
class DenoiserConfig:
    widths: tuple[int, ...] = (32, 32, 48)
    depths: tuple[int, ...] = (0, 2, 2, 1, 1)


class Denoiser(nn.Module):
    grain: Tensor

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.config = config
        self.noise = Hourglass(COEFFICIENTS, config.widths, config.depths)
        self.transform = CellTransform()
        self.register_buffer("grain", torch.full((1,), GRAIN))

    def forward(self, reflectance: Tensor, hints: Hints, stages: bool = False) -> dict[str, Tensor]:
        """Eq. 9: the reflectance without its estimated noise, under the key "restored".

        Pictures are cells. There are no other `stages`.
        """
        noisy = self.transform(reflectance)
        change, keep = self.noise(noisy, hints)
        clean = with_grain(noisy, change * correctable(noisy) + noisy, self.grain * hints.grain)
        return {"restored": self.transform.inverse(reflectance, noisy, clean, keep)}
