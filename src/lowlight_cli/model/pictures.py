"""Small measures of pictures, which are tensors of the shape N, 3, H, W, from 0 to 1."""

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.model.tone import TO_YCC


def luma(picture: Tensor) -> Tensor:
    red, green, blue = picture.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def mean_luma(picture: Tensor) -> Tensor:
    return luma(picture.mean((2, 3), keepdim=True))


def brightest(picture: Tensor) -> Tensor:
    """Each pixel's largest channel. Unlike `amax`, this fuses with the arithmetic around it."""
    red, green, blue = picture.split(1, dim=1)
    return red.maximum(green).maximum(blue)


def to_ycc(picture: Tensor) -> list[Tensor]:
    """JPEG's luma and two planes of chroma."""
    red, green, blue = picture.split(1, dim=1)
    return [r * red + g * green + b * blue for r, g, b in TO_YCC]


def from_ycc(y: Tensor, cb: Tensor, cr: Tensor) -> Tensor:
    return torch.cat([y + 1.402 * cr, y - 0.344136 * cb - 0.714136 * cr, y + 1.772 * cb], 1)


def is_grey(picture: Tensor) -> Tensor:
    return (picture[:, :1] == picture[:, 1:2]).all((2, 3), keepdim=True)


def in_order(plane: Tensor) -> Tensor:
    """Each picture's values, from the lowest: N, H * W. No gradient passes."""
    values = plane.detach().flatten(1)
    if values.is_cuda:
        return values.sort().values
    return torch.from_numpy(np.sort(values.numpy()))  # many times quicker than torch's


def ramp(value: Tensor, start: float, end: float) -> Tensor:
    """0 up to `start` and 1 from `end` on. It falls if `end` is the lower."""
    return ((value - start) / (end - start)).clamp(0, 1)


def gaussian(sigmas: Tensor) -> Tensor:
    """1 at 0. It is cut off before its values become denormal, which would slow a CPU down."""
    return (-0.5 * sigmas.square()).clamp(min=-20).exp()


def pixel_centres(size: int, like: Tensor) -> Tensor:
    """The positions of `size` pixels, as fractions of the side that they span."""
    return (torch.arange(size, device=like.device, dtype=like.dtype) + 0.5) / size


def resampling(size: int, new_size: int, blur: float, like: Tensor) -> Tensor:
    """The matrix that takes a side to a new size, blurred by this fraction of its length."""
    weights = gaussian((pixel_centres(new_size, like)[:, None] - pixel_centres(size, like)) / blur)
    return weights / weights.sum(1, keepdim=True)
