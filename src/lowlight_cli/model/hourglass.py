"""The small encoder-decoder that both restorers are built from."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.cells import COEFFICIENTS
from lowlight_cli.model.geometry import NOISE_SUBBANDS

MID_GREY = 0.5 * 48**0.5  # the first coefficient of a mid-grey cell


class Hints(NamedTuple):
    """What a restorer is told, as logarithms that are about 0 for an ordinary dark photo."""

    gain: Tensor  # N, 1, H, W: one value for each cell
    noise: Tensor  # N, NOISE_SUBBANDS
    grain: Tensor  # N, 1, H, W, and no logarithm: from 0 to 1, how far to leave grain

    @classmethod
    def of(cls, ratios: Tensor, noise: Tensor, grain: bool = False) -> Hints:
        """From the ratio that the division gave each cell, and the noise measured before it."""
        log_gain = ratios.log()
        return cls(
            (log_gain - 1.5) / 2,
            (noise * (255 / 2) + 0.15).log() / 2,
            float(grain) * log_gain.clamp(0, 1),
        )

    def halved(self) -> Hints:
        return self._replace(gain=F.avg_pool2d(self.gain, 2))


class Pointwise(nn.Conv2d):
    """A 1 x 1 convolution without a bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)


class Enlarge(Pointwise):
    """Doubles the size: each position's outputs fill two by two new ones."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 4 * outputs)

    def forward(self, features: Tensor) -> Tensor:
        kernel = self.weight.reshape(2, 2, -1, self.in_channels).permute(3, 2, 0, 1)
        return F.conv_transpose2d(features, kernel, stride=2)


class Gate(nn.Module):
    """Scales each feature by what its neighbours say: shrinkage, the heart of any denoiser."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Padded here and not next, or OpenVINO would merge the two into something slower.
        self.ask = nn.Conv2d(width, width, 1, padding=1, bias=False)
        self.neighbours = nn.Conv2d(width, width, 3, groups=width)
        self.mix = Pointwise(width, width)
        self.mix.weight.data.mul_(0.1)
        # What counts as a strong feature depends on the noise, and on the gain that it has had.
        self.by_noise = nn.Parameter(torch.zeros(NOISE_SUBBANDS, width))
        self.by_gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor, hints: Hints) -> Tensor:
        answer = self.neighbours(self.ask(features))
        for_noise = (hints.noise @ self.by_noise).exp()[:, :, None, None].to(answer.dtype)
        for_gain = (self.by_gain * hints.gain).exp().to(answer.dtype)
        gate = F.hardtanh(answer * for_noise * for_gain, inplace=True)
        return self.mix(features * gate).add_(features)


class Gates(nn.ModuleList):
    def __init__(self, width: int, count: int) -> None:
        super().__init__(Gate(width) for _ in range(count))

    def forward(self, features: Tensor, hints: Hints) -> Tensor:
        for gate in self:
            features = gate(features, hints)
        return features


class Hourglass(nn.Module):
    """From coefficients to their correction, over 1/4, 1/8 and 1/16 of the picture's size."""

    def __init__(self, inputs: int, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        """`depths` counts the gates at each scale on the way down, then on the way up."""
        super().__init__()
        self.stem = nn.Linear(inputs, widths[0])
        self.hint = nn.Conv2d(1, widths[1], 2, 2)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Enlarge(b, a) for a, b in pairwise(widths))
        scales = (*widths, *reversed(widths[:-1]))
        self.gates = nn.ModuleList(Gates(w, n) for w, n in zip(scales, depths, strict=True))
        self.out = nn.Linear(widths[0], COEFFICIENTS + 1)
        with torch.no_grad():  # start by passing each coefficient through, and changing nothing
            self.stem.weight.mul_(0.3).add_(torch.eye(widths[0], inputs))
            self.stem.weight[:, 0] /= 4
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(
        self,
        coefficients: Tensor,
        hints: Hints,
        attend: Callable[[Tensor], Tensor] | None = None,
        join: Callable[[int, Tensor, Tensor], Tensor] = lambda _, skip, below: below.add_(skip),
    ) -> tuple[Tensor, Tensor]:
        """The change of each coefficient, and the share of the finest colour detail to keep.

        `attend` works on the first features; `join` merges a scale's skip connection.
        """
        weight = 4 * self.stem.weight
        bias = self.stem.bias - MID_GREY * weight[:, 0]
        half = hints.halved()
        fine = F.conv2d(coefficients, weight[:, :, None, None], bias)
        if attend is None and not self.gates[0]:
            # Two linear steps as one: less work, and OpenVINO then adds the skip as it makes it.
            down = cast(Tensor, self.down[0].weight)
            kernel = torch.einsum("ofyx,fc->ocyx", down, weight)
            middle = F.conv2d(coefficients, kernel, down.sum((2, 3)) @ bias, stride=2)
        else:
            fine = self.gates[0](attend(fine) if attend else fine, hints)
            middle = self.down[0](fine)
        middle = self.gates[1](middle + self.hint(hints.gain), half)
        coarse = self.gates[2](self.down[1](middle), half.halved())
        middle = self.gates[3](join(1, middle, self.up[1](coarse)), half)
        fine = self.gates[4](join(0, fine, self.up[0](middle)), hints)
        weight, bias = self.out.weight[:, :, None, None], self.out.bias
        change = F.conv2d(fine, weight[:-1] / 4, bias[:-1] / 4)
        return change.float(), F.conv2d(fine, weight[-1:], bias[-1:] + 0.5).float()
