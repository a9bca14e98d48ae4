"""What a scene is fitted on. It is stored with the scene and depends on no weights."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.geometry import ALIGNMENT
from lowlight_cli.runtime.arrays import to_tensor
from lowlight_cli.runtime.pixels import padded_to
from lowlight_cli.store.container import Arrays
from lowlight_cli.store.scenes import Kind

SIDE = 256  # of a stored thumbnail
CROP = 96  # of a piece at the photo's own scale
NOISE_PATCH = CROP // 2
PATCHES_PER_PHOTO = 8
WHITE = 65535


@dataclass(frozen=True)
class Evidence:
    photos: Tensor  # N, 3, SIDE, SIDE
    noise: Tensor  # K, 3, NOISE_PATCH, NOISE_PATCH: flat areas at the photos' own scale
    references: Tensor | None = None  # N, 3, SIDE, SIDE, aligned with the photos
    like: Tensor | None = None  # M, 3, SIDE, SIDE
    # K, 6, CROP, CROP: pieces of the photos, each followed by the same view with less noise.
    paired_crops: Tensor | None = None  # in its reference
    burst_crops: Tensor | None = None  # in the mean of a burst's other frames
    row_noise: Tensor | None = None  # N: each photo's deviation
    # K, 5: for each paired crop, how far through the photos its own is, and then its top, left,
    # bottom and right in that. All are from 0 to 1.
    paired_places: Tensor | None = None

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
    def from_stored(cls, stored: Arrays) -> Evidence:
        return cls(
            **{
                name: torch.from_numpy(pictures).float() / WHITE
                for name, pictures in stored.items()
            }
        )


def grid_corners(shape: tuple[int, ...], side: int, most: int) -> list[tuple[int, int]]:
    """Of squares all over a frame that do not overlap, on JPEG's and the restorers' grid."""

    def starts(size: int) -> np.ndarray:
        count = min(most, size // side)
        return (np.arange(count) * (size // ALIGNMENT) // max(count, 1)) * ALIGNMENT

    return [(int(top), int(left)) for top in starts(shape[0]) for left in starts(shape[1])]


def noise_patches(pixels: np.ndarray) -> Tensor:
    """Of a grid of patches, the flattest that are not clipped: they hold little but noise."""
    pixels = padded_to(pixels, NOISE_PATCH)
    corners = grid_corners(pixels.shape, NOISE_PATCH, 16)
    patches = torch.cat(
        [to_tensor(pixels[y : y + NOISE_PATCH, x : x + NOISE_PATCH]) for y, x in corners]
    )
    mean, fine = patches.mean((1, 2, 3)), patches.diff().std((1, 2, 3))
    structure = F.avg_pool2d(detrended(patches), 4).std((2, 3)).mean(1) / (mean + 0.02).sqrt()
    is_clipped = (fine == 0) | (mean > 0.6) | (mean < 0.25 * mean.median())
    count = min(PATCHES_PER_PHOTO, max(1, len(patches) // 6))
    return patches[(structure + is_clipped).argsort(stable=True)[:count]]


def detrended(patches: Tensor) -> Tensor:
    """Without the quadratic surface that fits each channel best."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, patches.shape[-1])] * 2, indexing="ij")
    terms = torch.stack([x**0, x, y, x * y, x**2, y**2]).flatten(1)
    basis = torch.linalg.qr(terms.T).Q
    return patches - (patches.flatten(2) @ basis @ basis.T).view_as(patches)
