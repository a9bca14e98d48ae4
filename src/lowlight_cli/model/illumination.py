"""The Retinex encoder-decoder of the BL paper (Ma et al., section 5.1), run on a thumbnail.

The encoder is shared by all scenes. A decoder is a *head*: it belongs to one scene and turns the
encoder's features into a `Tone`.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import log

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.gain import lift_of
from lowlight_cli.model.pictures import luma, ramp
from lowlight_cli.model.tone import CURVE_DEGREE, Tone

MAX_BLACK = 16 / 255
MAX_GAIN = 64
GAIN_PER_LEVEL = 12  # the gain that each 8-bit level of real signal can bear
QUANTILES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995, 1.0)
STATISTICS = 2 * (2 * len(QUANTILES) + 8)
COLOURED_SHARES = 0.4, 0.65  # of the pixels, from a grey frame to one in colour
BRIGHT_MEANS = 0.62, 0.5  # from a photo that gets no gain to one that gets all it needs
DROPOUT = 0.3  # of the pooled features, by which a location and its exposure can be known by heart


@dataclass(frozen=True)
class IlluminationConfig:
    encoder_widths: tuple[int, ...] = (24, 32, 48, 64, 96)
    decoder_widths: tuple[int, ...] = (32, 24, 16, 8, 1)
    summary: int = 96
    context: int = 48
    curve_degree: int = CURVE_DEGREE


@dataclass(frozen=True)
class Features:
    """All that a head needs to know of N thumbnails. It can be cached, and indexed like a batch."""

    maps: tuple[Tensor, ...]  # finest first
    summary: Tensor  # N, summary
    floor: Tensor  # N, 3, 1, 1: the colour of the darkest cells
    camera_black: Tensor  # N, 3, 1, 1: the scene's black level
    mean: Tensor  # N, 1, 1, 1: luma
    signal: Tensor  # N, 1, 1, 1: from the floor to the brightest cell
    colourful: Tensor  # N, 1, 1, 1: 0 for a grey frame, also one with a coloured logo

    def __getitem__(self, index: Tensor | slice) -> "Features":
        _, *tensors = vars(self).values()
        return Features(tuple(m[index] for m in self.maps), *(t[index] for t in tensors))


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1))


def _log(level: Tensor) -> Tensor:
    return torch.log(level.clamp(min=0) + 0.004) / 2 + 1


def _mean(picture: Tensor) -> Tensor:
    return picture.mean((2, 3), keepdim=True)


def _quantiles(ordered: Tensor) -> Tensor:
    last = ordered.shape[1] - 1
    return torch.stack([ordered[:, round(share * last)] for share in QUANTILES], 1)


def _floor(picture: Tensor) -> Tensor:
    """The mean colour of the darkest hundredth of the cells."""
    brightness = luma(picture).flatten(2)
    darkest = brightness.topk(brightness.shape[2] // 100, largest=False).indices
    colours = picture.flatten(2).gather(2, darkest.expand(-1, 3, -1))
    return colours.mean(2)[:, :, None, None].clamp(max=MAX_BLACK)


class Encoder(nn.Module):
    """Four steps down, each a block and a max pooling, then a block and a pooled summary."""

    def __init__(self, config: IlluminationConfig) -> None:
        super().__init__()
        widths = config.encoder_widths
        steps = [_block(inputs, outputs) for inputs, outputs in pairwise(widths)]
        self.blocks = nn.ModuleList([_block(8, widths[0], stride=2), *steps])
        self.summarise = nn.Sequential(
            nn.Linear(STATISTICS + sum(widths), 128),
            nn.SiLU(),
            nn.Linear(128, config.summary),
            nn.LayerNorm(config.summary, elementwise_affine=False),
        )

    def forward(self, thumbnail: Tensor, camera_black: Tensor | None = None) -> Features:
        """`camera_black` (N or 1, 3, 1, 1) is the scene's black level, taken off first."""
        chroma = thumbnail.amax(1, keepdim=True) - thumbnail.amin(1, keepdim=True)
        colourful = ramp(_mean((chroma > 0.05 / 255).to(chroma.dtype)), *COLOURED_SHARES)
        black = torch.zeros_like(thumbnail[:, :, :1, :1])
        if camera_black is not None:
            black = black + torch.lerp(luma(camera_black), camera_black, colourful)
        thumbnail = (thumbnail - black).clamp(min=0)

        small = F.avg_pool2d(thumbnail, 2)  # N, 3, 64, 64
        peaks = F.max_pool2d(thumbnail.amax(1, keepdim=True), 2)
        brightness = luma(small)
        levels = _quantiles(brightness.flatten(1).sort().values)
        peak_levels = _quantiles(peaks.flatten(1).sort().values)
        floor = _floor(small[:, :, 4:-4, 4:-4])  # a camera's black banner is not its black level
        mean = _mean(brightness)
        above, mean_above = ((level - luma(floor)).clamp(min=0) for level in (brightness, mean))
        relative = [small / (small + mean + 0.004), above / (above + mean_above + 0.002)]

        maps = [self.blocks[0](torch.cat([_log(small), _log(peaks), *relative], 1))]
        for block in self.blocks[1:]:
            maps.append(block(F.max_pool2d(maps[-1], 2)))  # 16, 8, 4 and 2 cells a side
        averages = torch.cat([_mean(small), floor, mean, mean_above], 1).flatten(1)
        statistics = torch.cat([levels, peak_levels, averages], 1)
        pooled = torch.cat([features.mean((2, 3)) for features in maps], 1)
        pooled = F.dropout(pooled, DROPOUT, self.training)
        summary = self.summarise(torch.cat([_log(statistics), 3 * statistics, pooled], 1))
        signal = (peak_levels[:, -1, None, None, None] - luma(floor)).clamp(min=0)
        return Features(tuple(maps), summary, floor, black, mean, signal, colourful)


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
        self.parts = (1, 1, 3, 3, 9, config.curve_degree, 1)
        self.whole = nn.Linear(config.context, sum(self.parts))
        for start_neutral in (blocks[-1].weight, *self.whole.parameters()):
            nn.init.zeros_(start_neutral)

    def forward(self, features: Features) -> Tone[Tensor]:
        context = F.silu(self.context(features.summary))
        whole = self.whole(context)[:, :, None, None]
        exposure, black, shadow_cast, balance, mixing, contrast, roll = whole.split(self.parts, 1)

        local = self.blocks[0](features.maps[-1]) + self.steer(context)[:, :, None, None]
        for block, skip in zip(self.blocks[1:], reversed(features.maps[:-1]), strict=True):
            local = F.interpolate(F.leaky_relu(local, 0.1), scale_factor=2)
            local = block(torch.cat([local, skip], 1))
        local = 0.2 * F.avg_pool2d(local, 2)  # N, 1, 16, 16
        gain = _bounded_gain(exposure + torch.tanh(local - _mean(local)), features)

        # Every correction fades out as the gain nears 1, and no cast is taken off a grey frame.
        lift = lift_of(gain)
        cast = features.colourful * torch.tanh(shadow_cast / 2) / 2
        floor = torch.lerp(luma(features.floor), features.floor, features.colourful)
        black = floor * (1.1 * torch.sigmoid(black) + cast) + features.camera_black
        mixing = 0.5 * lift[:, 0] * torch.tanh(mixing / 2).view(-1, 3, 3)
        balance = 0.3 * lift * features.colourful * torch.tanh(balance / 2)
        diagonal = 1 + (balance - luma(balance)).flatten(1) - mixing.sum(2)
        rises = (2 * lift * torch.tanh(contrast / 2)).flatten(1).softmax(1)
        colour = mixing + torch.diag_embed(diagonal)
        return Tone(gain, lift * black, colour, rises, torch.sigmoid(2 * roll + 1))


def _bounded_gain(correction: Tensor, features: Features) -> Tensor:
    """A gain of 1 or more, no larger than the signal bears, and exactly 1 on a bright photo."""
    to_mid_grey = torch.log(0.4 / (features.mean + 0.006))
    log_gain = F.softplus(to_mid_grey + correction, beta=8)
    bearable = torch.log1p(GAIN_PER_LEVEL * 255 * features.signal).clamp(max=log(MAX_GAIN))
    needed = ramp(features.mean, *BRIGHT_MEANS)
    return torch.exp(torch.minimum(log_gain, bearable) * needed)
