"""The small encoder-decoder that both restorers are built from."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.cells import COEFFICIENTS

MID_GREY = 0.5 * 48**0.5  # the first coefficient of a mid-grey cell


class Pointwise(nn.Conv2d):
    """A 1 x 1 convolution without a bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        # Dilation changes nothing here, but makes torch use oneDNN even on a single thread,
        # which is a third quicker than its own matrix product.
        return F.conv2d(features, self.weight, dilation=2 if features.is_cpu else 1)


class Gate(nn.Module):
    """Scales each feature by what its neighbours say: shrinkage, the heart of any denoiser."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = Pointwise(width, width)
        self.neighbours = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.mix = Pointwise(width, width)
        self.mix.weight.data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        gate = F.hardtanh(self.neighbours(self.ask(features)), inplace=True)
        return self.mix(features * gate).add_(features)


def _gates(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Gate(width) for _ in range(count)))


def _doubled(features: Tensor) -> Tensor:
    """A pixel shuffle, in the channel order that makes it one quick copy when channels are last."""
    count, _, height, width = features.shape
    rows = features.permute(0, 2, 3, 1).reshape(count, height, width, 2, -1)
    return rows.transpose(2, 3).reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


class Hourglass(nn.Module):
    """From coefficients to their correction, over 1/4, 1/8 and 1/16 of the picture's size."""

    def __init__(self, inputs: int, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        """`depths` counts the gates at each scale on the way down, then on the way up."""
        super().__init__()
        self.stem = nn.Linear(inputs, widths[0])
        self.hint = nn.Conv2d(1, widths[1], 2, 2)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Pointwise(b, 4 * a) for a, b in pairwise(widths))
        scales = (*widths, *reversed(widths[:-1]))
        self.gates = nn.ModuleList(_gates(w, n) for w, n in zip(scales, depths, strict=True))
        self.out = nn.Linear(widths[0], COEFFICIENTS + 1)
        with torch.no_grad():  # start by passing each coefficient through, and changing nothing
            self.stem.weight.mul_(0.3).add_(torch.eye(widths[0], inputs))
            self.stem.weight[:, 0] /= 4
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def forward(
        self,
        coefficients: Tensor,
        log_gain: Tensor,
        attend: Callable[[Tensor], Tensor] = lambda features: features,
        join: Callable[[int, Tensor, Tensor], Tensor] = lambda _, skip, below: below.add_(skip),
    ) -> Tensor:
        """`attend` works on the first features; `join` merges a scale's skip connection."""
        count, size = len(coefficients), coefficients.shape[2:]
        # Matrix products turn planes into channels-last features, and back, without a copy.
        with torch.autocast(coefficients.device.type, enabled=False):
            weight = 4 * self.stem.weight.T
            bias = self.stem.bias - MID_GREY * weight[0]
            stem = torch.baddbmm(bias, coefficients.flatten(2).mT, weight.expand(count, -1, -1))
        features = stem.unflatten(1, size).permute(0, 3, 1, 2)
        if torch.is_autocast_enabled(device := features.device.type):
            features = features.to(torch.get_autocast_dtype(device))

        fine = self.gates[0](attend(features))
        middle = self.gates[1](self.down[0](fine) + self.hint((log_gain - 1.5) / 2))
        coarse = self.gates[2](self.down[1](middle))
        middle = self.gates[3](join(1, middle, _doubled(self.up[1](coarse))))
        fine = self.gates[4](join(0, fine, _doubled(self.up[0](middle))))
        weight = (self.out.weight / 4).expand(count, -1, -1)
        return torch.baddbmm(self.out.bias[:, None] / 4, weight, fine.flatten(2)).unflatten(2, size)
