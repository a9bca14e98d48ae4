"""The training losses of both papers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.forward import divide
from lowlight_cli.model.pictures import luma, pixel_centres
from lowlight_cli.model.tone import Tone

GOOD_ENOUGH = 35  # dB; beyond it a gain is invisible, and would drown the rest


def distance(picture: Tensor, reference: Tensor) -> Tensor:
    """BL Eq. 10 and 12, FIDE Eq. 5: the L2 distance, as the mean of each picture's RMS error.

    The root keeps a few hopeless pairs from deciding a batch.
    """
    return ((picture - reference).square().mean((1, 2, 3)) + 1e-5).sqrt().mean()


def psnr(picture: Tensor, reference: Tensor) -> Tensor:
    """Of each picture, in dB, up to 50."""
    return -10 * ((picture.clamp(0, 1) - reference).square().mean((1, 2, 3)) + 1e-5).log10()


def capped_psnr(picture: Tensor, reference: Tensor) -> Tensor:
    """The score of a head on each picture."""
    return psnr(picture, reference).clamp(max=GOOD_ENOUGH)


def _spread(values: Tensor) -> Tensor:
    return (values - values.mean(0)).square().sum() / len(values)


def highlight_ceiling(before: Tensor) -> Tensor:
    """The luma that each pixel may reach. A photo that reaches white has real highlights."""
    headroom = torch.where(before.amax((1, 2, 3), keepdim=True) > 0.85, 0.42, 0.22)
    return torch.where(before > 0.3, 1 - headroom * (1 - before), torch.inf)


def harm(dark: Tensor, result: Tensor, accepted: Tensor | None = None) -> Tensor:
    """Burnt highlights and darkened pixels, which a mean error hardly notices.

    Whatever an `accepted` result does is no harm.
    """
    before, after = luma(dark), luma(result)
    floor, ceiling = before, highlight_ceiling(before)
    if accepted is not None:
        floor, ceiling = floor.minimum(luma(accepted)), ceiling.maximum(luma(accepted))
    return 8 * F.relu(after - ceiling).mean() + 4 * F.relu(floor - after - 3 / 255).mean()


def supervised_loss(tone: Tone, dark: Tensor, reference: Tensor) -> Tensor:
    """BL Eq. 10, with guards against what a mean error hardly notices."""
    reflectance, _ = divide(dark, tone)
    # Left free, the curve and the colours fit each training pair and stray on a new camera.
    erratic = _spread(tone.contrast) + 0.2 * _spread(tone.colour)
    tinted = (tone.colour.sum(2) - 1).square().mean()
    uneven = tone.gain.log().var((1, 2, 3)).mean()
    return (
        distance(reflectance.clamp(min=-0.02), reference)
        + harm(dark, reflectance)
        + 0.05 * uneven
        + 0.03 * erratic
        + 0.25 * tinted
    )


def _blur(picture: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of square pictures as two matrix products, which is quick on any device."""
    positions = pixel_centres(picture.shape[-1], picture) * picture.shape[-1]
    weights = (-0.5 * ((positions[:, None] - positions) / sigma).square()).softmax(1)
    weights = weights * (weights > 1e-6)  # denormal numbers would slow a CPU down
    return weights @ picture @ weights.T


def structure_loss(picture: Tensor, reference: Tensor) -> Tensor:
    """One minus SSIM. It keeps the faint texture that a squared error would smooth away."""
    a, b = picture - 0.5, reference - 0.5
    mean_a, mean_b, squares, product = (_blur(x, 1.5) for x in (a, b, a * a + b * b, a * b))
    variances = squares - mean_a.square() - mean_b.square()
    structure = (2 * (product - mean_a * mean_b) + 0.03**2) / (variances.clamp(min=0) + 0.03**2)
    mean_a, mean_b = mean_a + 0.5, mean_b + 0.5
    brightness = (2 * mean_a * mean_b + 0.01**2) / (mean_a.square() + mean_b.square() + 0.01**2)
    return 1 - (brightness.clamp(min=0) * structure).mean()


def restoration_loss(restored: Tensor, reference: Tensor) -> Tensor:
    """BL Eq. 12, on noisy and clean pairs alike, with terms for structure and for blotches."""
    coarse = distance(F.avg_pool2d(restored, 8), F.avg_pool2d(reference, 8))
    return distance(restored, reference) + 0.5 * coarse + 0.25 * structure_loss(restored, reference)


def perceptual_loss(vgg: nn.Module, restored: Tensor, reference: Tensor) -> Tensor:
    """FIDE Eq. 6 without its weight, on the middle of each patch, since VGG is costly."""
    middle = (..., slice(32, -32), slice(32, -32))
    with torch.no_grad():
        wanted = vgg(reference[middle])[-1]
    return (vgg(restored[middle])[-1] - wanted).abs().mean() / wanted.abs().mean()
