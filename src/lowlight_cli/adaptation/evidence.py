"""What a scene is fitted on. It is stored with the scene and depends on no weights."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.runtime.arrays import to_tensor
from lowlight_cli.store.container import Arrays
from lowlight_cli.store.scenes import Kind

SIDE = 256  # of a stored thumbnail
NOISE_PATCH = 48
PATCHES_PER_PHOTO = 4
WHITE = 65535


@dataclass(frozen=True)
class Evidence:
    photos: Tensor  # N, 3, SIDE, SIDE
    noise: Tensor  # K, 3, NOISE_PATCH, NOISE_PATCH: flat shadows at the photos' own scale
    references: Tensor | None = None  # N, 3, SIDE, SIDE, aligned with the photos
    like: Tensor | None = None  # M, 3, SIDE, SIDE

    @property
    def kind(self) -> Kind:
        if self.references is not None:
            return Kind.PAIRS
        return Kind.DARK if self.like is None else Kind.LIKE

    def stored(self) -> Arrays:
        return {
            name: (WHITE * pictures.clamp(0, 1)).round().to(torch.uint16).numpy()
            for name, pictures in vars(self).items()
            if pictures is not None
        }

    @classmethod
    def from_stored(cls, stored: Arrays) -> "Evidence":
        return cls(
            **{
                name: torch.from_numpy(pictures).float() / WHITE
                for name, pictures in stored.items()
            }
        )


def noise_patches(pixels: np.ndarray) -> Tensor:
    """Of a grid of patches, the flattest in the darker half: they hold little but noise."""
    missing = [(0, max(0, NOISE_PATCH - size)) for size in pixels.shape[:2]]
    if any(after for _, after in missing):
        pixels = np.pad(pixels, [*missing, (0, 0)], "symmetric")
    tops, lefts = (
        np.linspace(0, size - NOISE_PATCH, 10, dtype=int)[1:-1] for size in pixels.shape[:2]
    )
    patches = torch.cat(
        [to_tensor(pixels[t : t + NOISE_PATCH, x : x + NOISE_PATCH]) for t in tops for x in lefts]
    )
    darker = patches[patches.mean((1, 2, 3)).argsort(stable=True)[: len(patches) // 2]]
    structure = torch.nn.functional.avg_pool2d(darker, 8).std((2, 3)).mean(1)
    return darker[structure.argsort(stable=True)[:PATCHES_PER_PHOTO]]
