"""The form in which restorers see a picture: cells of 4 x 4 pixels, as 48 coefficients each.

A tensor of *cells* has the shape N, 48, H / 4, W / 4 and the order of `pixel_unshuffle`. An
orthonormal transform splits each into 16 coefficients of brightness, 8 of colour at half
resolution, and 24 of the finest colour detail. Restorers correct the first 24 and only scale the
rest, which is what lets a network narrower than 48 channels remove noise that fills all of them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

CELL = 4
ALIGNMENT = 16  # restorers take sides that are multiples of this
BRIGHTNESS, CORRECTED, COEFFICIENTS = 16, 24, 48


def transform_matrix() -> Tensor:
    """Rows are patterns: Walsh functions of position, times grey or an opponent colour."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    line = torch.kron(pair, pair)[[0, 2, 1, 3]]  # the first two are constant over pixel pairs
    patterns = torch.einsum("ar,bc->abrc", line, line).flatten(2)
    coarse = torch.zeros(CELL, CELL, dtype=torch.bool)
    coarse[:2, :2] = True
    colours = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))
    parts = [(colours[:1], patterns.flatten(0, 1))]
    parts += [(colours[1:], patterns[coarse]), (colours[1:], patterns[~coarse])]
    return torch.cat([torch.kron(colour, pattern) for colour, pattern in parts])


def mix_planes(matrix: Tensor, planes: Tensor) -> Tensor:
    """A matrix applied at every position, always in float32."""
    with torch.autocast(planes.device.type, enabled=False):
        mixed = torch.bmm(matrix.expand(len(planes), -1, -1), planes.flatten(2))
    return mixed.unflatten(2, planes.shape[2:])


def corrected(coefficients: Tensor, correction: Tensor, near_colour: Tensor) -> Tensor:
    """`correction` has a plane for each corrected coefficient, and one that scales the rest."""
    sizes = [BRIGHTNESS, CORRECTED - BRIGHTNESS]
    brightness, colour, fine = coefficients.split([*sizes, COEFFICIENTS - CORRECTED], 1)
    to_brightness, to_colour, keep = correction.split([*sizes, 1], 1)
    parts = [
        brightness + to_brightness,
        colour.addcmul(to_colour, near_colour),
        fine * (0.5 + 4 * keep),
    ]
    return torch.cat(parts, 1)


def colour_nearby(coefficients: Tensor) -> Tensor:
    """1 within some 16 pixels of any colour, else 0: what is grey all around stays exactly grey."""
    colour = coefficients[:, BRIGHTNESS:CORRECTED].abs().sum(1, keepdim=True)
    nearby = F.max_pool2d(F.avg_pool2d(colour, ALIGNMENT // CELL), 3, stride=1, padding=1)
    return F.interpolate((200 * nearby - 0.01).clamp(0, 1), scale_factor=ALIGNMENT // CELL)


def to_cells(picture: Tensor) -> Tensor:
    return F.pixel_unshuffle(picture.contiguous(), CELL)


def to_picture(cells: Tensor) -> Tensor:
    return F.pixel_shuffle(cells, CELL)
