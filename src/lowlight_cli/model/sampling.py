"""Reading a small map at the pixels of a tile."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import pixel_centres


class Positions(NamedTuple):
    """Where pixels lie, as fractions of the frame's height and width."""

    rows: Tensor
    columns: Tensor
    interleave: Callable[[Tensor, Tensor], Tensor] = lambda x, y: torch.stack([x, y], -1)

    @classmethod
    def of_frame(cls, frame: Tensor) -> "Positions":
        rows, columns = (pixel_centres(size, frame) for size in frame.shape[2:])
        return cls(rows[:, None], columns)

    def sample(self, planes: Tensor) -> Tensor:
        """Bilinear values of N, C, h, w planes that span the frame."""
        across, down = torch.broadcast_tensors(2 * self.columns - 1, 2 * self.rows - 1)
        shape = len(planes), *down.shape[-2:]
        points = self.interleave(across.reshape(shape), down.reshape(shape))
        return F.grid_sample(planes, points, padding_mode="border", align_corners=False)
