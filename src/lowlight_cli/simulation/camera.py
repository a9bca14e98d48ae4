"""A simulated camera: response curve, white balance and black level.

After FIDE (Xu et al., section 3.3), and beyond it. Each picture of a batch has its own camera.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.random import BatchRandom


@dataclass(frozen=True)
class Camera:
    gamma: Tensor
    toe: Tensor  # the light level below which the response turns linear
    shoulder: Tensor  # how much the response compresses highlights
    balance: Tensor  # three gains: the white balance error in dim light
    saturation: Tensor
    black: Tensor  # three offsets, added to the encoded picture
    clipped_noise: Tensor  # three spreads, as shares of the picture's typical light

    @classmethod
    def draw(cls, random: BatchRandom) -> Camera:
        """Toe, shoulder and saturation span what fits the training pairs of LOL and SICE."""
        raised = random.chance(0.2) * (random.uniform(0, 1) ** 2 * 9 + random.normal(0.5, 3)).clamp(
            min=0
        )
        crushed = random.chance(0.15) * random.uniform(0, 2)
        channel_gains = random.uniform(1, 2.2, 3)
        channel_gains[:, 1] = 1  # white balance amplifies red and blue
        return cls(
            gamma=random.uniform(1.8, 2.6),
            toe=random.log_uniform(4e-4, 4e-2),
            shoulder=random.uniform(0, 2.5),
            balance=(random.normal(0.06, 3) * random.uniform(0, 1.5)).exp(),
            saturation=(0.05 + random.normal(0.12)).exp(),
            black=(raised - crushed) / 255,
            clipped_noise=random.chance(0.35) * random.log_uniform(0.03, 0.5) * channel_gains,
        )

    def repeated(self, times: int) -> Camera:
        """Each camera takes `times` pictures in a row."""
        return Camera(*(value.repeat_interleave(times, 0) for value in vars(self).values()))

    def _ends(self) -> tuple[Tensor, Tensor]:
        start = self.toe ** (1 / self.gamma)
        return start, (1 + self.toe) ** (1 / self.gamma) - start

    def linearise(self, picture: Tensor) -> Tensor:
        start, span = self._ends()
        light = ((picture * span + start) ** self.gamma - self.toe).clamp(min=0)
        return light / (1 + self.shoulder * (1 - light))

    def respond(self, light: Tensor) -> Tensor:
        """The encoded value of linear light. Noise may be negative, and stays so."""
        start, span = self._ends()
        size = light.abs() * (1 + self.shoulder) / (1 + self.shoulder * light.abs())
        return light.sign() * ((size + self.toe) ** (1 / self.gamma) - start) / span

    def veil(self, light: Tensor) -> Tensor:
        """The mean of noise that was clipped at zero: it lifts the shadows toward magenta."""
        spread = self.clipped_noise * luma(light).sqrt().mean((2, 3), keepdim=True).square() + 1e-9
        return light + 0.4 * spread * torch.exp(-1.5 * light / spread)

    def tint(self, light: Tensor) -> Tensor:
        return torch.lerp(luma(light), light, self.saturation).clamp(min=0) * self.balance
