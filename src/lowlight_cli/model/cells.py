"""The form in which restorers see a picture: cells of 4 x 4 pixels.

A tensor of *cells* has the shape N, H / 4, W / 4, 48 and the order of `pixel_unshuffle`. Half of
a cell's 48 dimensions are its *coefficients*: 16 of brightness, and 8 of colour at half
resolution. Restorers correct those and only scale the rest, the finest colour detail, which is
what lets a network narrower than 48 channels remove noise that fills all of them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.geometry import ALIGNMENT, CELL
from lowlight_cli.model.pictures import ramp

BRIGHTNESS, COEFFICIENTS = 16, 24
HAS_COLOUR = 5e-5, 2.55e-3  # from rounding errors to the faintest colour
GRAIN = 0.14  # of the noise, that is left where a photo is lifted
STRONGEST_GRAIN = 2.5 / 255  # of a coefficient, which is about 1.4 levels in its pixels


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
            return F.conv2d(cells.permute(0, 3, 1, 2), self.patterns[:, :, None, None])

    def inverse(self, cells: Tensor, before: Tensor, after: Tensor, keep: Tensor) -> Tensor:
        """`cells` with `after` for its coefficients, and `keep` times its finest colour detail."""
        with torch.autocast(cells.device.type, enabled=False):
            change = F.conv2d(after - before * keep, self.patterns.T[:, :, None, None])
        return cells * keep[:, 0, :, :, None] + change.permute(0, 2, 3, 1)


def with_grain(noisy: Tensor, clean: Tensor, share: Tensor) -> Tensor:
    """With a little of the fine grey noise back: hidden texture looks like grain, not wax."""
    index = torch.arange(COEFFICIENTS, device=noisy.device)[:, None, None]
    most = STRONGEST_GRAIN * ((index > 0) & (index < BRIGHTNESS))
    return clean + (share * (noisy - clean)).minimum(most).maximum(-most)


def correctable(coefficients: Tensor) -> Tensor:
    """1 for brightness, and for colour within some 16 pixels of any: grey stays exactly grey."""
    colour = F.avg_pool2d(coefficients, ALIGNMENT // CELL)[:, BRIGHTNESS:].abs().sum(1, True)
    nearby = ramp(F.max_pool2d(colour, 3, stride=1, padding=1), *HAS_COLOUR)
    is_brightness = torch.arange(COEFFICIENTS, device=colour.device)[:, None, None] < BRIGHTNESS
    return F.interpolate(nearby, scale_factor=ALIGNMENT // CELL).maximum(is_brightness.float())


def first_green(picture: Tensor) -> Tensor:
    """One value of each cell of RGB or of green alone, in the shape N, 1, H / 4, W / 4."""
    return picture[:, picture.shape[1] // 2, None, ::CELL, ::CELL]


def to_cells(picture: Tensor) -> Tensor:
    return F.pixel_unshuffle(picture, CELL).permute(0, 2, 3, 1).contiguous()


def to_picture(cells: Tensor) -> Tensor:
    return F.pixel_shuffle(cells.permute(0, 3, 1, 2), CELL).contiguous()
