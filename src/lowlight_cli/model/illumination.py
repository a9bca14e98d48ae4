"""The Retinex encoder-decoder of the BL paper (Ma et al., section 5.1), run on a thumbnail.

The encoder is shared by all scenes. A decoder is a *head*: it belongs to one scene and turns the
encoder's features into a `Tone`.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import log
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.gain import lift_of, spread
from lowlight_cli.model.measurements import (
    INNER_STATISTICS,
    MAX_VEIL,
    PLANES,
    STATISTICS,
    Levels,
    Measurements,
    frame_mean,
)
from lowlight_cli.model.pictures import luma, ramp
from lowlight_cli.model.tone import CURVE_DEGREE, Tone

MAX_GAIN = 64
GAIN_PER_LEVEL = 12  # the gain that each 8-bit level of real signal can bear
BRIGHT_MEANS = 0.62, 0.5  # from a photo that gets no gain to one that gets all it needs
BACKLIT_SHADOWS = 0.05, 0.15  # the same for a bright photo, by its share of shadows
LIT_SPARINGS = 0.1, 0.55  # from a photo with nothing lit to one with a lit subject
ALWAYS_BLACK = 8 / 255  # a floor up to this may be taken off any frame
DROPOUT = 0.3  # of the pooled features, by which a location's exposure can be known by heart


@dataclass(frozen=True)
class IlluminationConfig:
    encoder_widths: tuple[int, ...] = (24, 32, 48, 64, 96)
    decoder_widths: tuple[int, ...] = (32, 24, 16, 8, 1)
    summary: int = 96
    context: int = 48
    curve_degree: int = CURVE_DEGREE


class Features(NamedTuple):
    """All that a head needs to know of N thumbnails."""

    maps: tuple[Tensor, ...]  # finest first
    summary: Tensor  # N, summary
    levels: Levels


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1))


class Encoder(nn.Module):
    """Four steps down, each a block and a max pooling, then a block and a pooled summary."""

    def __init__(self, config: IlluminationConfig) -> None:
        super().__init__()
        widths = config.encoder_widths
        steps = [_block(inputs, outputs) for inputs, outputs in pairwise(widths)]
        self.blocks = nn.ModuleList([_block(PLANES, widths[0], stride=2), *steps])
        self.summarise = nn.Sequential(
            nn.Linear(STATISTICS + sum(widths) + INNER_STATISTICS, 128),
            nn.SiLU(),
            nn.Linear(128, config.summary),
            nn.LayerNorm(config.summary, elementwise_affine=False),
        )

    def forward(self, measured: Measurements) -> Features:
        maps = [self.blocks[0](measured.planes)]
        for block in self.blocks[1:]:
            maps.append(block(F.max_pool2d(maps[-1], 2)))  # 16, 8, 4 and 2 cells a side
        pooled = torch.cat([features.mean((2, 3)) for features in maps], 1)
        pooled = F.dropout(pooled, DROPOUT, self.training)
        inputs = torch.cat([measured.statistics, pooled, measured.inner_statistics], 1)
        return Features(tuple(maps), self.summarise(inputs), measured.levels)


class Decoder(nn.Module):
    """Four steps up to the gain map, and a pooled branch for what holds for the whole photo.

    It has no batch norm, so that a head is its parameters and nothing else.
    """

    def __init__(self, config: IlluminationConfig) -> None:
        super().__init__()
        skips, widths = reversed(config.encoder_widths), config.decoder_widths
        blocks = [
            nn.Conv2d(skip + inputs, outputs, 3, padding=1)
            for skip, inputs, outputs in zip(skips, (0, *widths[:-1]), widths, strict=True)
        ]
        self.blocks = nn.ModuleList(blocks)
        self.context = nn.Linear(config.summary, config.context)
        self.steer = nn.Linear(config.context, widths[0])
        self.parts = (1, 1, 3, 3, 9, config.curve_degree, 1, 4)
        self.whole = nn.Linear(config.context, sum(self.parts))
        for start_neutral in (blocks[-1].weight, *self.whole.parameters()):
            nn.init.zeros_(start_neutral)
        self.whole.bias.data[-4:] = torch.tensor([0.15, 0.5, 0.5, 1])  # the four shares

    def forward(self, features: Features) -> Tone[Tensor]:
        context, levels = F.silu(self.context(features.summary)), features.levels
        whole = self.whole(context)[:, :, None, None].split(self.parts, 1)
        exposure, black, shadow_cast, balance, mixing, contrast, roll, shares = whole
        sparing, edge_aware, unveiling, by_key = _as_shares(shares).split(1, 1)

        local = self.blocks[0](features.maps[-1]) + self.steer(context)[:, :, None, None]
        steps = [*self.blocks[1:-1], partial(_pooled_output, self.blocks[-1])]
        for block, skip in zip(steps, reversed(features.maps[:-1]), strict=True):
            local = F.interpolate(F.leaky_relu(local, 0.1), scale_factor=2)
            local = block(torch.cat([local, skip], 1))
        local = 0.2 * local  # N, 1, 16, 16
        # Where something is lit, the gain is even and the light's colour is real: neither is bent.
        lit = ramp(sparing, *LIT_SPARINGS)
        unlit = 1 - lit
        correction = exposure + unlit * torch.tanh(local - frame_mean(local))
        gain = _bounded_gain(correction, levels.mean.lerp(levels.key, by_key), lit, levels)

        # Every correction fades out as the gain nears 1, and no cast is taken off a grey frame.
        lift, colourful = lift_of(gain), unlit * levels.colourful
        cast = colourful * torch.tanh(shadow_cast / 2) / 2
        floor = torch.lerp(levels.floor, levels.floor.amin(1, keepdim=True), lit)
        floor = torch.lerp(luma(floor), floor, levels.colourful)
        most = _most_black(levels)
        floor = floor * (1 - lit * (1 - (most + ALWAYS_BLACK) / (luma(floor) + 1e-6)).clamp(min=0))
        black = floor * (1.1 * torch.sigmoid(black) + cast) + unveiling * levels.veil.minimum(most)
        mixing = 0.5 * (lift * unlit)[:, 0] * torch.tanh(mixing / 2).view(-1, 3, 3)
        balance = 0.3 * lift * colourful * torch.tanh(balance / 2)
        diagonal = 1 + (balance - luma(balance)).flatten(1) - mixing.sum(2)
        return Tone(
            gain=spread(gain),
            scale=torch.ones_like(lift),
            black=lift * (black + levels.camera_black),
            colour=mixing + torch.diag_embed(diagonal),
            contrast=(2 * lift * unlit * torch.tanh(contrast / 2)).flatten(1).softmax(1),
            per_channel=torch.sigmoid(2 * roll + 1),
            sparing=sparing,
            edge_aware=edge_aware,
        )


def _pooled_output(block: nn.Module, features: Tensor) -> Tensor:
    """A 3 x 3 convolution and a 2 x 2 mean as one 4 x 4 convolution, which is half the work."""
    assert isinstance(block, nn.Conv2d)
    kernel = F.avg_pool2d(F.pad(block.weight, (1, 1, 1, 1)), 2, stride=1)
    return F.conv2d(features, kernel, block.bias, stride=2, padding=1)


def _as_shares(outputs: Tensor) -> Tensor:
    """Clamped from 0 to 1. Some gradient gets through, so that one beyond a bound can return."""
    shares = outputs.clamp(0, 1)
    beyond = outputs - shares
    return shares + 0.1 * (beyond - beyond.detach())


def _most_black(levels: Levels) -> Tensor:
    """In fog, or a frame all of one brightness, the darkest level is the picture, not a veil."""
    darkest = luma(levels.floor) + levels.veil
    return 2 * (levels.key - darkest).clamp(min=0) * ramp(darkest, MAX_VEIL, 0.8 * MAX_VEIL)


def _bounded_gain(correction: Tensor, mean: Tensor, lit: Tensor, levels: Levels) -> Tensor:
    """A gain of 1 or more, no larger than the signal bears.

    It is exactly 1 on a bright photo, unless that has shadows and what is lit is spared.
    """
    to_mid_grey = torch.log(0.4 / (mean + 0.006))
    log_gain = F.softplus(to_mid_grey + correction, beta=8)
    bearable = torch.log1p(GAIN_PER_LEVEL * 255 * levels.signal).clamp(max=log(MAX_GAIN))
    needed = ramp(mean, *BRIGHT_MEANS).maximum(lit * ramp(levels.shadows, *BACKLIT_SHADOWS))
    return torch.exp(torch.minimum(log_gain, bearable) * needed)
