"""A tone's contrast curve: a Bezier curve from black to white.

Positive rises make it monotone, and equal ones make it the identity.
"""

from functools import cache
from math import comb

import torch
from torch import Tensor


def curve_ratio(rises: Tensor, level: Tensor) -> Tensor:
    """curve(level) / level, by Horner's rule. `rises` has a row for each picture."""
    powers = (rises[..., None] * _bezier_to_powers(rises.shape[1], rises.device, rises.dtype)).sum(
        1
    )
    *lower, ratio = powers[:, :, None, None].split(1, dim=1)
    for coefficient in reversed(lower):
        ratio = ratio * level + coefficient
    return ratio


@cache
@torch.inference_mode(False)  # training may use it after inference has
def _bezier_to_powers(degree: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    identity = torch.eye(degree, device=device, dtype=dtype)
    differences = (identity.diff(n=power)[:, 0] for power in range(degree))
    return torch.stack([comb(degree, n) * row for n, row in enumerate(differences, 1)], 1)
