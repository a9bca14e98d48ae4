"""Random pictures and crops from a corpus."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.simulation.random import BatchRandom


def crop(
    pictures: Tensor, side: int, extent: Tensor | None = None, mode: str = "bilinear"
) -> Tensor:
    """Random squares, mirrored and turned: photos are enhanced as stored, on any side.

    `extent` is the share of each picture to resample; without it, pixels are kept as they are.
    """
    random, size = BatchRandom.like(pictures), pictures.shape[-1]
    share = torch.full((random.count, 1, 1, 1), side / size, device=random.device)
    share = share if extent is None else extent
    shift = (random.uniform(0, 1, 2) * (1 - share) * size).round() * 2 / size - (1 - share)
    scale = torch.diag_embed((share * random.uniform(-1, 1, 2).sign()).flatten(1))
    scale = torch.where(random.chance(0.3)[:, 0], scale.flip(2), scale)
    warp = torch.cat([scale, shift[..., 0]], 2)
    grid = F.affine_grid(warp, [random.count, 1, side, side], align_corners=False)
    mode = "nearest" if extent is None else mode
    return F.grid_sample(pictures, grid, mode, padding_mode="border", align_corners=False)


def pick(pictures: Tensor, count: int) -> Tensor:
    picked = pictures[torch.randint(len(pictures), (count,), device=pictures.device)]
    return picked / 255 if picked.dtype == torch.uint8 else picked.float()


def random_thumbnails(views: Tensor, most_cut: float = 0.45) -> Tensor:
    """Whole frames cropped by up to this share of a side, mirrored and turned."""
    extent = 1 - most_cut * BatchRandom.like(views).uniform(0, 1) ** 2
    return crop(views, THUMBNAIL, extent)


def split_randomly(count: int, odds: list[float]) -> list[int]:
    """How many of `count` draws fall to each of the odds."""
    draws = torch.multinomial(torch.tensor(odds, dtype=torch.float32), count, replacement=True)
    return list(draws.bincount(minlength=len(odds)).tolist())


def shares(real_share: float, sizes: list[int], count: int) -> list[int]:
    """How many of `count` random draws fall to each real source and, last, to the simulator."""
    total = sum(size**0.5 for size in sizes)
    return split_randomly(count, [*(real_share * n**0.5 / total for n in sizes), 1 - real_share])
