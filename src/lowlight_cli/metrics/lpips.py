"""LPIPS 0.1 on VGG-16: Zhang, Isola, Efros, Shechtman, Wang, CVPR 2018."""

import math
from itertools import product
from pathlib import Path

import numpy as np
import torch

from lowlight_cli.metrics.fidelity import require_comparable
from lowlight_cli.metrics.vgg import VggFeatures

_STRIDE = 16  # of the last block
_MARGIN = 96  # a multiple of the stride that covers the last block's reach of 90 pixels


class Lpips:
    """A learned perceptual distance between two 8-bit RGB pictures; 0 if they are equal."""

    def __init__(self, network: VggFeatures, tile: int = 48 * _STRIDE) -> None:
        self.network = network
        self.tile = tile
        with np.load(Path(__file__).with_name("constants") / "lpips.npz") as blocks:
            self.weights = [torch.from_numpy(blocks[name]) for name in sorted(blocks)]

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray, reference: np.ndarray) -> float:
        """Eq. 1 at full size; NaN under 16 pixels a side. Overlapping tiles keep memory flat."""
        require_comparable(picture, reference)
        height, width = picture.shape[:2]
        if min(height, width) < _STRIDE:
            return math.nan
        distance = 0.0
        for top, left in product(range(0, height, self.tile), range(0, width, self.tile)):
            above, beside = min(top, _MARGIN), min(left, _MARGIN)
            rows = slice(top - above, top + self.tile + _MARGIN)
            columns = slice(left - beside, left + self.tile + _MARGIN)
            maps = self._distance_maps(picture[rows, columns], reference[rows, columns])
            for block, distances in enumerate(maps):
                side = self.tile >> block
                own = distances[above >> block :, beside >> block :][:side, :side]
                distance += own.sum().item() / ((height >> block) * (width >> block))
        return distance

    def _distance_maps(self, picture: np.ndarray, reference: np.ndarray) -> list[torch.Tensor]:
        both = torch.from_numpy(np.stack([picture, reference])).permute(0, 3, 1, 2) / 255
        maps = []
        for features, weights in zip(self.network(both), self.weights, strict=True):
            first, second = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            maps.append((first - second).square().permute(1, 2, 0) @ weights)
        return maps
