"""Clean pictures to lay a camera's noise on. No photos are shipped, so most are drawn."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation.evidence import CROP
from lowlight_cli.model.pictures import luma, mean_luma
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.sampling import crop, pick

SIDE = 4 * CROP
LEAVES, HAIRS = 1500, 1200


def _drawing(random: np.random.Generator) -> np.ndarray:
    """Dead leaves, of all sizes and hiding each other as a photo's things do, and some fur."""
    canvas = np.full((SIDE, SIDE, 3), 128, np.uint8)
    smallest, colourful = random.uniform(1.5, 14), random.uniform(0, 0.3)

    def colours(count: int) -> list[list[float]]:
        logs = random.normal(0, 0.45, (count, 1)) + random.normal(0, colourful, (count, 3))
        return list((100 * np.exp(logs)).clip(0, 255).tolist())

    radii = (smallest / np.sqrt(random.uniform(1e-3, 1, LEAVES))).astype(int).tolist()
    centres = random.integers(0, SIDE, (LEAVES, 2)).tolist()
    for centre, radius, colour in zip(centres, radii, colours(LEAVES), strict=True):
        if radius % 3:
            cv2.circle(canvas, centre, radius, colour, -1)
        else:
            cv2.rectangle(canvas, centre, (centre[0] + 3 * radius, centre[1] + radius), colour, -1)
    starts = random.normal(SIDE / 2, SIDE / 5, (HAIRS, 2))
    angles = random.uniform(0, np.pi) + random.normal(0, 0.3, HAIRS)
    ends = starts + random.uniform(5, 40, (HAIRS, 1)) * np.stack(
        [np.cos(angles), np.sin(angles)], 1
    )
    for start, end, colour in zip(
        starts.astype(int).tolist(), ends.astype(int).tolist(), colours(HAIRS), strict=True
    ):
        cv2.line(canvas, start, end, colour, 1, cv2.LINE_AA)
    return cv2.resize(
        cv2.GaussianBlur(canvas, (0, 0), 0.7), (SIDE // 2,) * 2, interpolation=cv2.INTER_AREA
    )


def drawings(count: int, seed: int) -> Tensor:
    random = np.random.default_rng(seed)
    return (
        torch.from_numpy(np.stack([_drawing(random) for _ in range(count)])).permute(0, 3, 1, 2)
        / 255
    )


def from_thumbnails(photos: Tensor) -> Tensor:
    """Halved once more, which leaves little of even a small photo's noise."""
    return F.avg_pool2d(photos, 2)


def clean_crops(pictures: Tensor, count: int, fading: bool = False) -> Tensor:
    """With a mean luma of 1, and as soft as photos are at 100%. `fading` lowers their contrast."""
    random = BatchRandom(count, pictures.device)
    extent = CROP / pictures.shape[-1] * random.log_uniform(0.15, 0.8)
    crops = crop(pick(pictures, count), CROP, extent, "bicubic").clamp(min=0) + 1e-4
    crops = crops / mean_luma(crops)
    if fading:
        crops = (crops + 0.05) ** random.log_uniform(0.08, 1.2)
        crops = crops * (random.field(3, (CROP, CROP)) * random.uniform(0, 0.3)).exp()
    return torch.lerp(luma(crops), crops, random.uniform(0.5, 1.2))
