"""What a head minimises while it adapts (the BL paper's section 5.3), and the anchors beside it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.pictures import luma
from lowlight_cli.model.tone import Tone
from lowlight_cli.training.losses import harm, supervised_loss
from lowlight_cli.training.thumbnails import Pixels

FIDELITY = 0.2  # Eq. 11's lambda
EDGE = 0.1  # Eq. 11's sigma
UNSUPERVISED = 0.02  # alone, Eq. 11 is least for a white picture, so the pairs must outweigh it


def _yuv(picture: Tensor) -> Tensor:
    bright = luma(picture)
    return torch.cat(
        [bright, 0.492 * (picture[:, 2:] - bright), 0.877 * (picture[:, :1] - bright)], 1
    )


def smoothness(illumination: Tensor, dark: Tensor) -> Tensor:
    """Eq. 11's second term, with s = 0: steps in the illumination, except at the photo's edges."""
    colours, total = _yuv(dark), dark.new_zeros(())
    for axis in (2, 3):
        weight = torch.exp(-colours.diff(dim=axis).square().sum(1, keepdim=True) / (2 * EDGE**2))
        total = total + (weight * illumination.diff(dim=axis).abs()).mean()
    return total


def unsupervised_loss(illumination: Tensor, dark: Tensor) -> Tensor:
    """Eq. 11, as a mean over pixels: fidelity and edge-aware smoothness."""
    return FIDELITY * (illumination - dark).square().mean() + smoothness(illumination, dark)


def scene_loss(tone: Tone[Tensor], pixels: Pixels, real: bool) -> Tensor:
    """Eq. 10 on real pairs. Without any, Eq. 11, anchored by Eq. 10 on simulated ones."""
    result, ratio = pixels.divided(tone)
    loss = supervised_loss(tone, result, pixels.dark, pixels.wanted)
    if real:
        return loss
    return loss + UNSUPERVISED * unsupervised_loss(ratio.reciprocal(), pixels.dark)


def drift(tone: Tone[Tensor], default: Pixels, tolerance: Tensor) -> Tensor:
    """How far beyond its tolerance each picture is from the default head's, and its harm."""
    picture = default.rendered(tone)
    apart = ((picture - default.wanted).square().mean((1, 2, 3)) + 1e-6).sqrt()
    return F.relu(apart - tolerance).mean() + harm(default.dark, picture, default.wanted)
