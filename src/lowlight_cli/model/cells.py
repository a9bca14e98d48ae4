"""The form in which restorers see a picture: cells of 4 x 4 pixels.

A tensor of *cells* has the shape N, 48, H / 4, W / 4 and the order of `pixel_unshuffle`. Half of
a cell's 48 dimensions are its *coefficients*: 16 of brightness, and 8 of colour at half
resolution. Restorers correct those and only scale the rest, the finest colour detail, which is
what lets a network narrower than 48 channels remove noise that fills all of them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CELL = 4
ALIGNMENT = 16  # restorers take sides that are multiples of this
BRIGHTNESS, COEFFICIENTS = 16, 24


def _patterns() -> Tensor:
    """The 24 orthonormal rows: Walsh functions of position, times grey or an opponent colour."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    line = torch.kron(pair, pair)[[0, 2, 1, 3]]  # the first two are constant over pixel pairs
    walsh = torch.einsum("ar,bc->abrc", line, line).flatten(2)
    colours = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))
    parts = (colours[:1], walsh), (colours[1:], walsh[:2, :2])
    return torch.cat([torch.kron(colour, shapes.flatten(0, 1)) for colour, shapes in parts])


class CellTransform(nn.Module):
    """Between cells and coefficients, always in float32: only corrections may be less precise."""

    patterns: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("patterns", _patterns(), persistent=False)

    def forward(self, cells: Tensor) -> Tensor:
        with torch.autocast(cells.device.type, enabled=False):
            coefficients = self.patterns.expand(len(cells), -1, -1).bmm(cells.flatten(2))
        return coefficients.unflatten(2, cells.shape[2:])

    def inverse(self, cells: Tensor, before: Tensor, after: Tensor, keep: Tensor) -> Tensor:
        """`cells` with `after` for its coefficients, and `keep` times its finest colour detail."""
        change = torch.addcmul(after, before, keep, value=-1).flatten(2)
        with torch.autocast(cells.device.type, enabled=False):
            changed = self.patterns.T.expand(len(cells), -1, -1).bmm(change)
        return changed.view_as(cells).addcmul_(cells, keep)


def corrected(
    coefficients: Tensor, correction: Tensor, near_colour: Tensor
) -> tuple[Tensor, Tensor]:
    """The new coefficients, and the share of the finest colour detail to keep."""
    change, keep = correction.float().split(COEFFICIENTS, 1)
    result = coefficients.clone()
    result[:, :BRIGHTNESS].add_(change[:, :BRIGHTNESS])
    result[:, BRIGHTNESS:].addcmul_(change[:, BRIGHTNESS:], near_colour)
    return result, 0.5 + 4 * keep


def colour_nearby(coefficients: Tensor) -> Tensor:
    """1 within some 16 pixels of any colour, else 0: what is grey all around stays exactly grey."""
    colour = coefficients[:, BRIGHTNESS:].abs().sum(1, keepdim=True)
    nearby = F.max_pool2d(F.avg_pool2d(colour, ALIGNMENT // CELL), 3, stride=1, padding=1)
    return F.interpolate((200 * nearby - 0.01).clamp(0, 1), scale_factor=ALIGNMENT // CELL)


def to_cells(picture: Tensor) -> Tensor:
    return F.pixel_unshuffle(picture.contiguous(), CELL)


def to_picture(cells: Tensor) -> Tensor:
    return F.pixel_shuffle(cells, CELL)
