"""Image quality metrics on H x W x 3 uint8 arrays. Only LPIPS, imported by name, needs torch."""

from lowlight_cli.metrics.fidelity import gt_mean_psnr, luma, psnr, ssim

__all__ = ["gt_mean_psnr", "luma", "psnr", "ssim"]
