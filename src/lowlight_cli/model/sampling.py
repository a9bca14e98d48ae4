"""Reading a small map at the pixels of a tile."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import pixel_centres


@dataclass(frozen=True)
class Positions:
    """Where pixels lie, as fractions of the frame's height and width."""

    rows: Tensor
    columns: Tensor

    @classmethod
    def of_frame(cls, frame: Tensor) -> "Positions":
        rows, columns = (pixel_centres(size, frame) for size in frame.shape[2:])
        return cls(rows[:, None], columns)

    def sample(self, planes: Tensor, shift: Tensor | None = None) -> Tensor:
        """Bilinear values of N, C, h, w planes that span the frame.

        `shift`, of the shape N, 1, H, W, adds to each pixel's row.
        """
        points = self.points(shift).expand(len(planes), -1, -1, -1)
        return F.grid_sample(planes, points, padding_mode="border", align_corners=False)

    def points(self, shift: Tensor | None) -> Tensor:
        """As `grid_sample` takes them: from -1 to 1, in the shape N or 1, H, W, 2."""
        rows = self.rows[None] if shift is None else self.rows + shift[:, 0]
        return torch.stack(torch.broadcast_tensors(2 * self.columns - 1, 2 * rows - 1), -1)
