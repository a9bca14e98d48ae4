"""Training examples with their features cached, so that a step runs the decoder alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.forward import divide
from lowlight_cli.model.gain import gain_only
from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.illumination import Decoder, Features
from lowlight_cli.model.network import Illumination
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.light import gain_to_reach, night
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.batches import THINNED, random_thumbnails

CHUNK = 32  # pictures a pass through the encoder, which bounds the memory


@dataclass(frozen=True)
class Examples:
    features: Features
    dark: Tensor  # N, 3, 32, 32
    wanted: Tensor  # N, 3, 32, 32

    def __len__(self) -> int:
        return len(self.dark)

    def __getitem__(self, index: Tensor | slice) -> "Examples":
        return Examples(self.features[index], self.dark[index], self.wanted[index])

    def rendered(self, head: Decoder) -> Tensor:
        return divide(self.dark, head(self.features))[0]


def joined(parts: Sequence[Examples], device: str | None = None) -> Examples:
    def join(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(tensors)).to(device)

    maps, *others = zip(*(vars(part.features).values() for part in parts), strict=True)
    features = Features(tuple(map(join, zip(*maps, strict=True))), *map(join, others))
    return Examples(features, join([p.dark for p in parts]), join([p.wanted for p in parts]))


@torch.no_grad()
def encode(base: Illumination, black: Tensor, dark: Tensor, wanted: Tensor) -> Examples:
    """Examples of THUMBNAIL-sized pairs, for a scene with this black level."""
    return joined(
        [
            Examples(base.encoder(some, black), some[THINNED].clone(), theirs[THINNED].clone())
            for some, theirs in zip(dark.split(CHUNK), wanted.split(CHUNK), strict=True)
        ]
    )


@torch.no_grad()
def default_rendering(base: Illumination, exact: Tensor) -> Tensor:
    """What the default head makes of thumbnails from a camera with no black level."""
    parts = [divide(some, base.head(base.encoder(some)))[0] for some in exact.split(CHUNK)]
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
    clean = divide(clean, gain_only(gain_to_reach(clean, random.uniform(0.36, 0.52), 8)))[0]
    camera = Camera.draw(random)
    by_night = camera.respond(night(clean, camera)[0]).clamp(0, 1)
    return [
        encode(base, black, exact + black * (1 - exact), default_rendering(base, exact))
        for exact in (clean, by_night)
    ]
