"""The restorer of `fast` mode: the adaptive denoiser of the BL paper (Ma et al., section 5.2)."""

from dataclasses import dataclass

from torch import Tensor, nn

from lowlight_cli.model.cells import (
    CORRECTED,
    colour_nearby,
    corrected,
    mix_planes,
    transform_matrix,
)
from lowlight_cli.model.hourglass import Hourglass


@dataclass(frozen=True)
class DenoiserConfig:
    widths: tuple[int, ...] = (32, 32, 48)
    depths: tuple[int, ...] = (1, 1, 2, 1, 1)


class Denoiser(nn.Module):
    halo = 48  # pixels of context that a tile needs
    transform: Tensor

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.config = config
        self.noise = Hourglass(CORRECTED, config.widths, config.depths)
        self.register_buffer("transform", transform_matrix(), persistent=False)

    def forward(
        self, reflectance: Tensor, log_gain: Tensor, stages: bool = False
    ) -> dict[str, Tensor]:
        """Eq. 9: the reflectance without its estimated noise, under the key "restored".

        Pictures are cells, and `log_gain` has one value for each. There are no other `stages`.
        """
        coefficients = mix_planes(self.transform, reflectance)
        correction = self.noise(coefficients[:, :CORRECTED], log_gain)
        restored = corrected(coefficients, correction, colour_nearby(coefficients))
        return {"restored": mix_planes(self.transform.T, restored)}
