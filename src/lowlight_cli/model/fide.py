"""The restorer of `best` mode: Xu et al., "Learning to Restore Low-Light Images via
Decomposition-and-Enhancement" (FIDE), section 3.

The paper's attention and channel scaling see the whole picture. Here each sees a sliding
neighbourhood, so that the network is local and tiles meet without a seam.
"""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.cells import COEFFICIENTS, GRAIN, CellTransform, correctable, with_grain
from lowlight_cli.model.hourglass import Hints, Hourglass, Pointwise

CONTEXT_POOL = 4  # ACE attends between cells of 4 x 4 features, which are 16 x 16 pixels
CONTEXT_REACH = 3  # and among this many cells a side


@dataclass(frozen=True)
class FideConfig:
    """The two stages' `Hourglass` sizes, and the ablations of the paper's Table 3."""

    widths: tuple[int, ...] = (64, 96, 128)
    content_depths: tuple[int, ...] = (1, 2, 1, 1, 1)
    detail_depths: tuple[int, ...] = (2, 2, 1, 1, 2)
    ace: bool = True
    cdt: bool = True
    two_stages: bool = True


class ContrastMap(nn.Module):
    """Eq. 3: near 1 where a feature stands out from its surroundings; inverted for stage one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre = Pointwise(width, width)
        self.surround = nn.Conv2d(width, width, 3, padding=2, dilation=2, groups=width)

    def forward(self, features: Tensor, inverse: bool) -> Tensor:
        centre, surround = self.centre(features), self._surround(features)
        return (surround.sub_(centre) if inverse else centre.sub_(surround)).sigmoid_()

    def _surround(self, features: Tensor) -> Tensor:
        if torch.compiler.is_exporting() or not features.requires_grad:
            return self.surround(features)
        # The same on even and odd rows and columns apart: a CPU finds that gradient 7 times sooner.
        count, width, rows, columns = features.shape
        apart = features.permute(0, 2, 3, 1).reshape(count, rows // 2, 2, columns // 2, 2 * width)
        apart = apart.transpose(1, 2).flatten(0, 1).permute(0, 3, 1, 2)
        weight, bias = (torch.cat([it, it]) for it in self.surround.parameters())
        found = F.conv2d(apart, weight, bias, padding=1, groups=2 * width).permute(0, 2, 3, 1)
        found = found.reshape(count, 2, rows // 2, columns, width).transpose(1, 2)
        return found.flatten(1, 2).permute(0, 3, 1, 2)


class Ace(nn.Module):
    """Attention to context encoding (section 3.1)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.contrast = ContrastMap(width)
        self.project = nn.Conv2d(width, 3 * 16, 1)
        self.restore = nn.Conv2d(16, width, 1)

    def context(self, pooled: Tensor) -> Tensor:
        """Eq. 4: each cell becomes a mean of its neighbours, weighted by affinity."""
        count, _, height, width = pooled.shape
        query, key, value = self.project(pooled).chunk(3, 1)
        key, value = (
            F.unfold(part, CONTEXT_REACH, padding=CONTEXT_REACH // 2).view(
                count, -1, CONTEXT_REACH**2, height, width
            )
            for part in (key, value)
        )
        affinity = (query[:, :, None] * key).sum(1, keepdim=True).div(4).softmax(2)
        return self.restore((affinity * value).sum(2))

    def forward(self, features: Tensor, inverse: bool) -> Tensor:
        selected = 2 * features * self.contrast(features, inverse)
        return selected + _enlarge(self.context(F.max_pool2d(selected, CONTEXT_POOL)), selected)


class Cdt(nn.Module):
    """Cross domain transformation (section 3.2): a skip connection, filtered and rescaled."""

    def __init__(self, width: int, pool: int) -> None:
        super().__init__()
        self.pool = pool
        self.contrast = ContrastMap(width)
        self.scales = nn.Sequential(
            nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, 2 * width, 1), nn.Sigmoid()
        )

    def forward(self, encoded: Tensor, decoded: Tensor, inverse: bool) -> Tensor:
        encoded = encoded * self.contrast(encoded, inverse)
        pooled = torch.cat([F.avg_pool2d(part, self.pool) for part in (encoded, decoded)], 1)
        for_encoded, for_decoded = self.scales(pooled).chunk(2, 1)
        scaled = encoded * _enlarge(4 * for_encoded, encoded)
        return scaled.addcmul_(decoded, _enlarge(2 * for_decoded, decoded))


def _enlarge(pooled: Tensor, like: Tensor) -> Tensor:
    pooled = pooled.to(like.dtype, memory_format=torch.channels_last)
    with torch.autocast(pooled.device.type, enabled=False):  # which would widen it to float32
        return F.interpolate(pooled, like.shape[2:], mode="bilinear")


class Stage(nn.Module):
    """Stage one attends to what is smooth (the inverse maps), stage two to what stands out."""

    def __init__(self, config: FideConfig, first: bool) -> None:
        super().__init__()
        self.first = first
        depths = config.content_depths if first else config.detail_depths
        self.hourglass = Hourglass(COEFFICIENTS * (1 if first else 2), config.widths, depths)
        skips = [Cdt(config.widths[0], 4), Cdt(config.widths[1], 2)] if config.cdt else []
        self.skips = nn.ModuleList(skips)

    def join(self, scale: int, encoded: Tensor, decoded: Tensor) -> Tensor:
        return self.skips[scale](encoded, decoded, self.first) if self.skips else encoded + decoded

    def forward(self, coefficients: Tensor, hints: Hints, ace: Ace | None) -> tuple[Tensor, Tensor]:
        attend = nn.Identity() if ace is None else partial(ace, inverse=self.first)
        return self.hourglass(coefficients, hints, attend, self.join)


class Fide(nn.Module):
    grain: Tensor

    def __init__(self, config: FideConfig) -> None:
        super().__init__()
        self.config = config
        self.ace = Ace(config.widths[0]) if config.ace else None  # shared by the stages
        self.content = Stage(config, first=True)
        self.amplify = nn.Sequential(nn.Conv2d(COEFFICIENTS, 8, 1), nn.ReLU(), nn.Conv2d(8, 1, 1))
        self.ratio = nn.Parameter(torch.ones(()))
        self.detail = Stage(config, first=False) if config.two_stages else None
        self.transform = CellTransform()
        self.register_buffer("grain", torch.full((1,), GRAIN))

    def forward(self, reflectance: Tensor, hints: Hints, stages: bool = False) -> dict[str, Tensor]:
        """The result under the key "restored", and with `stages` the other pictures of Fig. 4.

        Pictures are cells.
        """
        noisy = self.transform(reflectance)
        allowed = correctable(noisy)
        change, keep = self.content(noisy, hints, self.ace)
        content = change * allowed + noisy
        amplification = self.ratio * (1 + torch.tanh(self.amplify(content).float()) / 16)
        amplified, kept = amplification * content, amplification * keep  # Eq. 1
        found = {"content": (content, keep), "amplified": (amplified, kept)} if stages else {}
        found["restored"] = amplified, kept
        if self.detail is not None:
            # What stage one took away comes along: the detail to restore is in it.
            both = torch.cat([amplified, noisy - amplified], 1)
            detail, regained = self.detail(both, hints, self.ace)
            found["restored"] = detail * allowed + amplified, kept + regained * (1 - kept)  # Eq. 2
        clean, keep = found["restored"]
        found["restored"] = with_grain(noisy, clean, self.grain * hints.grain), keep
        return {name: self.transform.inverse(reflectance, noisy, *it) for name, it in found.items()}
