"""What storing a picture in a file does to it: rounding, and JPEG."""

from math import pi

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.random import BatchRandom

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


def _quantise_blocks(planes: Tensor, steps: tuple[int, ...], scale: Tensor) -> Tensor:
    count, channels, height, width = planes.shape
    index = torch.arange(8, device=planes.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * pi / 16) / 2
    cosines[0] /= 2**0.5
    transform = torch.kron(cosines, cosines)
    step = (planes.new_tensor(steps) * scale).round().clamp(min=1)  # N, 1, 1, 64
    blocks = F.pixel_unshuffle(planes, 8).view(count, channels, 64, -1).mT
    blocks = ((blocks @ transform.T / step).round() * step) @ transform
    return F.pixel_shuffle(blocks.mT.reshape(count, -1, height // 8, width // 8), 8)


def compress(picture: Tensor, quality: Tensor, subsample: Tensor) -> Tensor:
    """What baseline JPEG at a quality of 50 or more does to sides that are multiples of 16."""
    scale = (200 - 2 * quality) / 100
    levels = 255 * picture
    bright = luma(levels)
    chroma = torch.cat([(levels[:, 2:] - bright) / 1.772, (levels[:, :1] - bright) / 1.402], 1)
    chroma = chroma.round()
    half = _quantise_blocks(F.avg_pool2d(chroma, 2).round(), CHROMA_STEPS, scale).round()
    half = F.interpolate(half, scale_factor=2, mode="bilinear")
    chroma = torch.where(subsample, half, _quantise_blocks(chroma, CHROMA_STEPS, scale)).round()
    bright = _quantise_blocks(bright.round() - 128, LUMA_STEPS, scale).round() + 128
    blue, red = 1.772 * chroma[:, :1], 1.402 * chroma[:, 1:]
    green = -(0.299 * red + 0.114 * blue) / 0.587
    return (bright + torch.cat([red, green, blue], 1)).round().clamp(0, 255) / 255


def store(picture: Tensor) -> Tensor:
    """The picture as a file holds it: mostly JPEG, else 8 bits, and now and then deeper."""
    random = BatchRandom(len(picture), picture.device)
    picture = picture.clamp(0, 1)
    rounded = (255 * picture).round() / 255
    jpeg = compress(rounded, 98 - 28 * random.uniform(0, 1) ** 1.5, random.chance(0.75))
    return torch.where(random.chance(0.7), jpeg, torch.where(random.chance(0.75), rounded, picture))
