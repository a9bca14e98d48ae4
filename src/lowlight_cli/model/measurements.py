"""What the illumination network is told of a thumbnail. No weights go into it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import brightest, in_order, luma, ramp

MAX_BLACK, MAX_VEIL = 16 / 255, 64 / 255
QUANTILES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995, 1.0)
THRESHOLDS = (3, 6, 12, 24, 40, 60, 85, 110, 140, 170, 210, 240)  # of luma, on the 8-bit scale
SHADOW = THRESHOLDS.index(40)
MARGIN = 8  # of 64 cells: a border or a banner lies within it
COLOURED_SHARES = 0.4, 0.65  # of the pixels, from a grey frame to one in colour
LAMP_LUMAS = 0.82, 0.9
LAMP_SHARES = 0.03, 0.015  # of the frame, from a window or a white shirt to lamps
PLANES = 8
STATISTICS = 2 * (2 * len(QUANTILES) + 8)
INNER_STATISTICS = len(THRESHOLDS) + 8


class Levels(NamedTuple):
    """What a head needs beside the encoder's features. Each has the shape N, 1 or 3, 1, 1."""

    floor: Tensor  # the colour of the darkest cells, up to MAX_BLACK
    veil: Tensor  # how far their luma is above that
    camera_black: Tensor  # the scene's black level
    mean: Tensor  # luma
    key: Tensor  # the same without borders and lamps
    shadows: Tensor  # the share of dark cells
    signal: Tensor  # from the floor to the brightest cell
    colourful: Tensor  # 0 for a grey frame, also one with a coloured logo


class Measurements(NamedTuple):
    planes: Tensor  # N, PLANES, 64, 64
    statistics: Tensor  # N, STATISTICS; turning the thumbnail changes only `planes`
    inner_statistics: Tensor  # N, INNER_STATISTICS: of the frame without its margin
    levels: Levels


class Pooled(NamedTuple):
    """A thumbnail at half its size, without its black level and its lamps."""

    small: Tensor  # N, 3, 64, 64
    brightness: Tensor  # N, 1, 64, 64
    peaks: Tensor  # N, 1, 64, 64
    scene_black: Tensor  # N, 3, 1, 1
    colourful: Tensor  # as in `Levels`


def frame_mean(picture: Tensor) -> Tensor:
    return picture.mean((2, 3), keepdim=True)


def _log(level: Tensor) -> Tensor:
    return torch.log(level.clamp(min=0) + 0.004) / 2 + 1


def _quantiles(ordered: Tensor) -> Tensor:
    last = ordered.shape[1] - 1
    return torch.stack([ordered[:, round(share * last)] for share in QUANTILES], 1)


def _darkest(picture: Tensor) -> Tensor:
    """The mean colour of the darkest hundredth of the cells."""
    brightness = luma(picture).flatten(2)
    darkest = brightness.topk(brightness.shape[2] // 100, largest=False).indices
    return picture.flatten(2).gather(2, darkest.expand(-1, 3, -1)).mean(2)[:, :, None, None]


def _inside(plane: Tensor) -> Tensor:
    return plane[:, :, MARGIN:-MARGIN, MARGIN:-MARGIN]


def _shares_under(brightness: Tensor) -> Tensor:
    """A soft cumulative histogram, N, len(THRESHOLDS), 1, 1."""
    steps = [ramp(brightness, 1.1 * level / 255, 0.9 * level / 255) for level in THRESHOLDS]
    return frame_mean(torch.cat(steps, 1))


def _smooth_shares(brightness: Tensor) -> Tensor:
    """The shares of cells that hardly differ from their neighbours, as those of a sky do."""
    around = F.avg_pool2d(brightness, 3, stride=1)
    roughness = (brightness[:, :, 1:-1, 1:-1] - around).abs() / (around + 0.004)
    return frame_mean(torch.cat([ramp(roughness, limit, 0) for limit in (0.02, 0.06, 0.2)], 1))


def without_lamps(thumbnail: Tensor) -> Tensor:
    """With the frame's typical colour wherever a small share of it is nearly white.

    A lamp says nothing of how the rest is lit, and would sway every statistic of a dark frame.
    """
    white = ramp(luma(thumbnail), *LAMP_LUMAS)
    lamps = F.pad(white, (1, 1, 1, 1))  # and the cells that their edges cross
    lamps = lamps[..., :-2, :].maximum(lamps[..., 1:-1, :]).maximum(lamps[..., 2:, :])
    lamps = lamps[..., :-2].maximum(lamps[..., 1:-1]).maximum(lamps[..., 2:])
    lamps = lamps * ramp(frame_mean(white), *LAMP_SHARES)
    typical = frame_mean(thumbnail * (1 - lamps)) / frame_mean(1 - lamps)
    return thumbnail + lamps * (typical - thumbnail)


def measure(
    thumbnail: Tensor, camera_black: Tensor | None = None, ignores_lamps: Tensor | float = 1
) -> Measurements:
    """`camera_black` (N or 1, 3, 1, 1) is the scene's black level, taken off first."""
    pooled = pool(thumbnail, camera_black, ignores_lamps)
    return measure_pooled(pooled, in_order(pooled.brightness), in_order(pooled.peaks))


def pool(thumbnail: Tensor, camera_black: Tensor | None, ignores_lamps: Tensor | float) -> Pooled:
    chroma = brightest(thumbnail) + brightest(-thumbnail)
    colourful = ramp(frame_mean((chroma > 0.05 / 255).to(chroma.dtype)), *COLOURED_SHARES)
    black = torch.zeros_like(thumbnail[:, :, :1, :1])
    if camera_black is not None:
        black = black + torch.lerp(luma(camera_black), camera_black, colourful)
        thumbnail = (thumbnail - black).clamp(min=0)
    thumbnail = thumbnail + ignores_lamps * (without_lamps(thumbnail) - thumbnail)
    small, peaks = F.avg_pool2d(thumbnail, 2), F.max_pool2d(brightest(thumbnail), 2)
    return Pooled(small, luma(small), peaks, black, colourful)


def measure_pooled(pooled: Pooled, sorted_brightness: Tensor, sorted_peaks: Tensor) -> Measurements:
    """Sorting is left to the caller, since OpenVINO takes thirty times as long as NumPy."""
    small, brightness, peaks, black, colourful = pooled
    levels, peak_levels = _quantiles(sorted_brightness), _quantiles(sorted_peaks)
    darkest = _darkest(small[:, :, 4:-4, 4:-4])  # a camera's black banner is not its black level
    floor, mean = darkest.clamp(max=MAX_BLACK), frame_mean(brightness)
    above, mean_above = ((level - luma(floor)).clamp(min=0) for level in (brightness, mean))
    relative = [small / (small + mean + 0.004), above / (above + mean_above + 0.002)]
    planes = torch.cat([_log(small), _log(peaks), *relative], 1)
    averages = torch.cat([frame_mean(small), floor, mean, mean_above], 1).flatten(1)
    statistics = torch.cat([levels, peak_levels, averages], 1)

    inner = _inside(brightness)
    typical = frame_mean(inner.minimum(4 * frame_mean(inner)))
    key = frame_mean(inner.minimum(4 * typical))
    low_key = frame_mean(inner.minimum(key))
    under, smooth = _shares_under(inner), _smooth_shares(inner)
    veil = luma(darkest).clamp(max=MAX_VEIL) - luma(floor).clamp(max=MAX_VEIL)
    others = [_log(key), _log(low_key), 3 * key, 8 * veil, colourful, 2 * smooth]
    # The root makes a lit area of a few percent count.
    inner_statistics = torch.cat([2 * (1.002 - under).sqrt(), *others], 1).flatten(1)

    signal = (peak_levels[:, -1, None, None, None] - luma(floor)).clamp(min=0)
    shadows = under[:, SHADOW : SHADOW + 1]
    return Measurements(
        planes,
        torch.cat([_log(statistics), 3 * statistics], 1),
        inner_statistics,
        Levels(floor, veil, black, mean, key, shadows, signal, colourful),
    )
