"""Between H x W x 3 arrays and the model's tensors."""

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.runtime.pixels import as_planes, averaged


def to_tensor(pixels: np.ndarray) -> Tensor:
    """Shape 1, 3, H, W."""
    return torch.from_numpy(as_planes(pixels))


def to_bytes(picture: Tensor) -> np.ndarray:
    """An 8-bit array of a 1, 3, H, W tensor."""
    return (255 * picture[0].clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def thumbnail(pixels: np.ndarray, side: int = THUMBNAIL) -> Tensor:
    """The whole frame averaged into a square, 1, 3, side, side."""
    return torch.from_numpy(averaged(pixels, side))
