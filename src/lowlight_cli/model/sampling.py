"""Reading a small map at the pixels of a tile.

It is read along one side and then the other, which takes a fraction of `grid_sample`'s time.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowlight_cli.model.pictures import pixel_centres


@dataclass(frozen=True)
class Positions:
    """Where a tile's rows and columns lie, as fractions of the frame's height and width."""

    rows: Tensor  # H
    columns: Tensor  # W

    @classmethod
    def of_frame(cls, frame: Tensor) -> Positions:
        return cls(*(pixel_centres(size, frame) for size in frame.shape[2:]))

    def sample(self, planes: Tensor) -> Tensor:
        """Bilinear values of N, C, h, w planes that span the frame."""
        return _between(self.sample_rows(planes), self.columns, 3)

    def sample_rows(self, planes: Tensor) -> Tensor:
        return _between(planes, self.rows, 2)

    def sample_volume(self, planes: Tensor, level: Tensor) -> Tensor:
        """Trilinear values, with each pixel's `level` (N, 1, H, W) from 0 to C - 1."""
        count, levels, _, width = planes.shape
        table = _between(planes.transpose(1, 2), self.rows, 1).flatten()  # N, H, C, w
        column, rightward = _neighbour(self.columns * width - 0.5, width)
        plane, upward = _neighbour(level, levels)
        rows = torch.arange(count * self.rows.shape[0], dtype=torch.int32, device=level.device)
        corner = (plane * width + column).int() + (levels * width * rows).view(count, 1, -1, 1)

        def along_row(start: int) -> Tensor:
            left, right = (_taken(table, start + step, corner) for step in (0, 1))
            return left + rightward * (right - left)

        below, above = along_row(0), along_row(width)
        return below + upward * (above - below)


def _neighbour(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The entry before each place on an axis, and how far it is from there to the next."""
    places = places.clamp(0, size - 1)
    before = places.floor().clamp(max=size - 2)
    return before, places - before


def _between(planes: Tensor, positions: Tensor, axis: int) -> Tensor:
    size = planes.shape[axis]
    before, share = _neighbour(positions * size - 0.5, size)
    first, second = (planes.index_select(axis, (before + step).int()) for step in (0, 1))
    return first + share.view(-1, *[1] * (3 - axis)) * (second - first)


def _taken(values: Tensor, start: int, indices: Tensor) -> Tensor:
    """`values[start + indices]`. OpenVINO splits without a copy, and slices value by value."""
    rest = values.split([start, values.shape[0] - start])[1] if start else values
    return rest.index_select(0, indices.flatten()).view(indices.shape)
