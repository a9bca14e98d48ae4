"""Training examples with their features cached, so that a step runs the decoder alone."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.forward import divide
from lowlight_cli.model.gain import gain_only
from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.illumination import Decoder, Features
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.light import flash, night
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.simulation.rendering import gain_to_reach
from lowlight_cli.training.phase import joined, map_tensors
from lowlight_cli.training.sampling import random_thumbnails
from lowlight_cli.training.thumbnails import Pixels, subsampled

CHUNK = 32  # pictures a pass through the encoder, which bounds the memory


class Examples(NamedTuple):
    features: Features
    pixels: Pixels

    @property
    def size(self) -> int:
        return len(self.pixels.dark)

    def part(self, index: Tensor | slice) -> Examples:
        return map_tensors(lambda tensor: tensor[index], self)

    def to(self, device: str) -> Examples:
        return map_tensors(lambda tensor: tensor.to(device), self)

    def rendered(self, head: Decoder) -> Tensor:
        return self.pixels.rendered(head(self.features))


@torch.no_grad()
def encode(base: Illumination, black: Tensor, dark: Tensor, wanted: Tensor) -> Examples:
    """Examples of THUMBNAIL-sized pairs, for a scene with this black level."""
    return joined(
        [
            Examples(base.encode(some, black), Pixels.of(some, theirs))
            for some, theirs in zip(dark.split(CHUNK), wanted.split(CHUNK), strict=True)
        ]
    )


@torch.no_grad()
def default_rendering(base: Illumination, exact: Tensor) -> Tensor:
    """What the default head makes of thumbnails from a camera with no black level."""
    parts = [divide(some, base.head(base.encode(some)))[0] for some in exact.split(CHUNK)]
    return torch.cat(parts).clamp(0, 1)


def whole(pictures: Tensor) -> Tensor:
    """Stored thumbnails as the encoder sees the photos."""
    return F.adaptive_avg_pool2d(pictures, THUMBNAIL)


def varied(pictures: Tensor) -> Tensor:
    """Stored thumbnails cropped, mirrored and turned at random."""
    return random_thumbnails(pictures, most_cut=0.4)


def anchors(base: Illumination, black: Tensor, bright: Tensor, count: int) -> list[Examples]:
    """Well-exposed photos and night scenes made from `bright`, as the default head renders them.

    A folder seldom holds either, and a head fitted without them forgets how to treat them.
    """
    random = BatchRandom(count, bright.device)
    clean = varied(bright[torch.arange(count) % len(bright)])
    clean = divide(
        clean, gain_only(gain_to_reach(luma(subsampled(clean)), random.uniform(0.36, 0.52), 8))
    )[0]
    by_night = torch.where(random.chance(0.5), night(clean), flash(clean))
    return [
        encode(base, black, exact + black * (1 - exact), default_rendering(base, exact))
        for exact in (clean, by_night)
    ]
