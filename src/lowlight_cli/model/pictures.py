"""Small measures of pictures, which are tensors of the shape N, 3, H, W, from 0 to 1."""

import torch
from torch import Tensor


def luma(picture: Tensor) -> Tensor:
    red, green, blue = picture.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def brightest(picture: Tensor) -> Tensor:
    """Each pixel's largest channel. Unlike `amax`, this fuses with the arithmetic around it."""
    red, green, blue = picture.split(1, dim=1)
    return red.maximum(green).maximum(blue)


def ramp(value: Tensor, start: float, end: float) -> Tensor:
    """0 up to `start` and 1 from `end` on. It falls if `end` is the lower."""
    return ((value - start) / (end - start)).clamp(0, 1)


def pixel_centres(size: int, like: Tensor) -> Tensor:
    """The positions of `size` pixels, as fractions of the side that they span."""
    return (torch.arange(size, device=like.device, dtype=like.dtype) + 0.5) / size
