"""The training losses of both papers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowlight_cli.model.measurements import frame_mean
from lowlight_cli.model.pictures import luma, mean_luma, ramp, resampling
from lowlight_cli.model.tone import Tone

SSIM_SIGMA = 1.5  # pixels
LIT_PIXELS = 0.3, 0.5  # luma
GOOD_ENOUGH = 35  # dB; beyond it a gain is invisible, and would drown the rest


def distance(picture: Tensor, reference: Tensor, weights: Tensor | float = 1) -> Tensor:
    """BL Eq. 10 and FIDE Eq. 5: the L2 distance, as the mean of each picture's RMS error.

    The root keeps a few hopeless pairs from deciding a batch.
    """
    squared = (picture - reference).square().mean((1, 2, 3), keepdim=True)
    return (weights * (squared + 1e-5).sqrt()).mean()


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


def supervised_loss(
    tone: Tone[Tensor], result: Tensor, dark: Tensor, reference: Tensor, weights: Tensor | float = 1
) -> Tensor:
    """BL Eq. 10, with guards against what a mean error hardly notices."""
    # A lit subject may be a few percent of the frame, and is what people look at.
    lit = ramp(luma(dark), *LIT_PIXELS)
    on_lit = frame_mean(lit * (result - reference).abs()) / (frame_mean(lit) + 0.01)
    # An error of a few levels is much in a picture that is meant to stay dark.
    in_shadows = (luma(result) - luma(reference)).abs() / (luma(reference) + 0.1)
    # Left free, the curve and the colours fit each training pair and stray on a new camera.
    erratic = _spread(tone.contrast) + 0.2 * _spread(tone.colour)
    tinted = (tone.colour.sum(2) - 1).square().mean()
    uneven = (tone.gain.log().var((1, 2, 3)) + 1e-5).sqrt().mean()
    return (
        distance(result.clamp(min=-0.02), reference, weights)
        + 0.15 * (weights * on_lit).mean()
        + 0.05 * (weights * in_shadows).mean()
        + harm(dark, result, reference)
        + 0.02 * uneven
        + 0.03 * erratic
        + 0.25 * tinted
    )


def unsteadiness(twin: Tensor, result: Tensor, exposure: Tensor) -> Tensor:
    """How much more a twin's result differs from a picture's than their exposures do."""
    result = result.detach().clamp(min=0)
    beyond = F.relu((twin - result).abs() - 0.7 * (exposure - 1).abs() * result)
    return (frame_mean(beyond) / (mean_luma(result) + 0.05)).mean()


def structure_loss(picture: Tensor, reference: Tensor) -> Tensor:
    """One minus SSIM, on every other window. It keeps faint texture from being wiped."""
    rows, columns = (
        resampling(side, side // 2, SSIM_SIGMA / side, picture) for side in picture.shape[2:]
    )

    def mean_and_variance(values: Tensor) -> tuple[Tensor, Tensor]:
        """The first is squared too."""
        mean, squares = (rows @ (it @ columns.T) for it in (values, values.square()))
        return mean.square(), (squares - mean.square()).clamp(min=0)

    error, total = mean_and_variance(picture - reference), mean_and_variance(picture + reference)
    brightness, structure = (
        1 - 2 * of_error / (of_error + of_total + 2 * floor**2)
        for of_error, of_total, floor in zip(error, total, (0.01, 0.03), strict=True)
    )
    return 1 - (brightness.clamp(min=0) * structure).mean()


def restoration_loss(picture: Tensor, reference: Tensor) -> Tensor:
    """BL Eq. 12, on noisy and clean pairs alike, with terms for structure and for blotches.

    Its logarithm makes a dB count alike under faint and under heavy noise.
    """
    error = picture - reference
    squared = error.square().mean((1, 2, 3)) + F.avg_pool2d(error, 8).square().mean((1, 2, 3))
    return 0.015 * (squared + 3e-5).log().mean() + 0.25 * structure_loss(picture, reference)


def perceptual_loss(vgg: nn.Module, restored: Tensor, reference: Tensor) -> Tensor:
    """FIDE Eq. 6 without its weight, on the middle of each patch, since VGG is costly."""
    middle = (..., slice(32, -32), slice(32, -32))
    with torch.no_grad():
        wanted = vgg(reference[middle])[-1]
    return (vgg(restored[middle])[-1] - wanted).abs().mean() / wanted.abs().mean()
