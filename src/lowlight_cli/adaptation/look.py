"""The look of unpaired photos, as a `Taste` that carries other pictures toward it."""

import torch
from torch import Tensor

from lowlight_cli.adaptation.locations import location_means
from lowlight_cli.model.pictures import luma, ramp
from lowlight_cli.simulation.taste import Taste

# Exposure, contrast, saturation and three balances: how far tastes differ, and locations.
BETWEEN_TASTES = torch.tensor([0.2, 0.06, 0.12, 0.015, 0.015, 0.015])
BETWEEN_LOCATIONS = torch.tensor([0.2, 0.2, 0.4, 0.12, 0.05, 0.18])
EVEN, UNEVEN = 0.12, 0.32  # standard deviations of exposure within a set


def describe(pictures: Tensor) -> Tensor:
    """Shape N, 6: each picture's exposure, contrast, saturation and balance, as logarithms."""
    pictures = pictures.clamp(0, 1)
    brightness = luma(pictures)
    mean = brightness.mean((2, 3)).clamp(0.02, 0.98)
    contrast = brightness.std((2, 3)) + 0.01
    colour = pictures - brightness
    saturation = (colour - colour.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3))[:, None] + 0.002
    balance = pictures.mean((2, 3)).clamp(0.02, 0.98).logit() - mean.logit()
    relative = (contrast / (mean * (1 - mean))).log(), (saturation / contrast).log()
    return torch.cat([mean.logit(), *relative, balance], 1)


def _mean_and_variance(looks: Tensor, locations: Tensor) -> tuple[Tensor, Tensor]:
    """The mean over locations, and its variance. Ten views of one room count once."""
    means = location_means(looks, locations)
    spread = ((means - means.mean(0)).square().sum(0) + BETWEEN_LOCATIONS.square()) / len(means)
    return means.mean(0), spread / len(means)


def wanted_looks(
    own: Tensor, own_locations: Tensor, like: Tensor, like_locations: Tensor
) -> Tensor:
    """Each picture's look, moved by as much of the two sets' difference as chance cannot explain.

    Where the liked photos are all about equally bright, exposures are also drawn together.
    """
    own_mean, own_variance = _mean_and_variance(own, own_locations)
    like_mean, like_variance = _mean_and_variance(like, like_locations)
    difference, variance = like_mean - own_mean, own_variance + like_variance
    beyond_chance = (1 - variance / (difference.square() + 1e-9)).clamp(min=0)
    plausible = BETWEEN_TASTES.square() / (BETWEEN_TASTES.square() + variance)
    wanted = own + beyond_chance * plausible * difference
    scatter = (like[:, 0] - like[:, 0].mean()).square().sum() + UNEVEN**2
    evenness = ramp((scatter / len(like)).sqrt(), UNEVEN, EVEN).clamp(max=0.8)
    # A few locations are equally bright by chance, and say little about the next one.
    evenness = evenness * max(0, 1 - 1.5 / len(like_locations.unique()))
    wanted[:, 0] = wanted[:, 0].lerp(like_mean[0], evenness)
    return wanted


def render_with(pictures: Tensor, looks: Tensor) -> Tensor:
    """The pictures, each in the taste that gives it its row of `looks`."""
    logs = torch.zeros_like(looks)
    rendered = pictures = pictures.clamp(0, 1)
    for _ in range(6):
        logs = (logs + 0.8 * (looks - describe(rendered))).clamp(-1.5, 1.5)
        rendered = Taste(*logs.exp()[:, :, None, None].split((1, 1, 1, 3), 1)).render(pictures)
    return rendered
