"""Image quality metrics on H x W x 3 uint8 arrays. Only LPIPS, imported by name, needs torch."""

from lowlight_cli.metrics.fidelity import gt_mean_psnr, luma, psnr, ssim
from lowlight_cli.metrics.lightness import discrete_entropy, lightness_order_error
from lowlight_cli.metrics.naturalness import niqe

__all__ = [
    "discrete_entropy",
    "gt_mean_psnr",
    "lightness_order_error",
    "luma",
    "niqe",
    "psnr",
    "ssim",
]
