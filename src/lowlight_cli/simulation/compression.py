"""What storing a picture in a file does to it: rounding, JPEG and video coding."""

from math import pi

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import from_ycc, to_ycc
from lowlight_cli.simulation.random import BatchRandom, apply_to_some

# The example quantisation tables of ITU-T T.81, annex K, which nearly every encoder scales.
# fmt: off
LUMA_STEPS = (
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55,
    14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51, 87, 80, 62,
    18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
)
CHROMA_STEPS = (
    17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99,
    24, 26, 56, 99, 99, 99, 99, 99, 47, 66, 99, 99, 99, 99, 99, 99, *[99] * 32,
)
# fmt: on


def _quantise_blocks(planes: Tensor, steps: Tensor) -> Tensor:
    """`steps` has the shape N, 1, 1, 64."""
    count, channels, height, width = planes.shape
    index = torch.arange(8, device=planes.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * pi / 16) / 2
    cosines[0] /= 2**0.5
    transform = torch.kron(cosines, cosines)
    blocks = F.pixel_unshuffle(planes, 8).reshape(count, channels, 64, -1).mT
    blocks = ((blocks @ transform.T / steps).round() * steps) @ transform
    return F.pixel_shuffle(blocks.mT.reshape(count, -1, height // 8, width // 8), 8)


def _compress(
    picture: Tensor, luma_steps: Tensor, chroma_steps: Tensor, subsample: Tensor
) -> Tensor:
    def at_half_size(chroma: Tensor, steps: Tensor) -> Tensor:
        half = _quantise_blocks(F.avg_pool2d(chroma, 2).round(), steps).round()
        return F.interpolate(half, scale_factor=2, mode="bilinear")

    bright, *colour = to_ycc(255 * picture)
    chroma = torch.cat(colour, 1)
    chroma = apply_to_some(subsample, at_half_size, chroma.round(), chroma_steps)
    chroma = apply_to_some(~subsample, _quantise_blocks, chroma, chroma_steps).round()
    bright = _quantise_blocks(bright.round() - 128, luma_steps).round() + 128
    return from_ycc(bright, *chroma.split(1, 1)).round().clamp(0, 255) / 255


def jpeg(picture: Tensor, quality: Tensor, subsample: Tensor) -> Tensor:
    """What baseline JPEG does to sides that are multiples of 16."""
    scale = torch.where(quality < 50, 50 / quality, 2 - quality / 50)
    steps = (
        (picture.new_tensor(it) * scale).round().clamp(min=1) for it in (LUMA_STEPS, CHROMA_STEPS)
    )
    return _compress(picture, next(steps), next(steps), subsample)


def video_frame(picture: Tensor, step: Tensor) -> Tensor:
    """Much as H.264 does: one step for all frequencies, then a filter over the blocks' edges."""
    coded = _compress(picture, step, step, torch.ones_like(step, dtype=torch.bool))
    smooth = F.avg_pool2d(coded, 3, stride=1, padding=1, count_include_pad=False)
    at_edge = (torch.arange(max(picture.shape[2:]), device=picture.device) + 1) % 8 < 2
    at_edge = at_edge[: picture.shape[2], None] | at_edge[: picture.shape[3]]
    limit = step / 255 / 4
    return (255 * (coded + at_edge * (smooth - coded).clamp(-limit, limit))).round() / 255


def store(picture: Tensor, compressed: Tensor) -> Tensor:
    """The picture as a file holds it. If not `compressed`, in 8 bits, and now and then deeper."""
    random, picture = BatchRandom.like(picture), picture.clamp(0, 1)
    picture = torch.where(compressed | random.chance(0.8), (255 * picture).round() / 255, picture)
    is_video, quality = random.chance(0.15), 99 - 70 * random.uniform(0, 1) ** 3
    picture = apply_to_some(compressed & is_video, video_frame, picture, random.log_uniform(2, 20))
    return apply_to_some(compressed & ~is_video, jpeg, picture, quality, random.chance(0.75))
