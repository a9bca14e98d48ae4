"""The guided filter of He, Sun and Tang, guided by the picture's own brightness."""

from functools import reduce

import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import luma

RADIUS = 2
EDGE = 0.04  # differences well below this are smoothed away


def _box(planes: Tensor) -> Tensor:
    side = 2 * RADIUS + 1
    total = F.pad(planes, (RADIUS,) * 4, mode="replicate")
    for axis in (2, 3):  # sums of shifted copies are several times quicker than pooling
        total = reduce(Tensor.add, total.unfold(axis, side, 1).unbind(-1))
    return total / side**2


def low_frequencies(picture: Tensor) -> Tensor:
    """The picture without its fine texture, but with its edges."""
    mean = _box(picture)
    variance = (_box(luma(picture).square()) - luma(mean).square()).clamp(min=0)
    slope = variance / (variance + EDGE**2)
    return _box(slope) * picture + _box(mean * (1 - slope))
