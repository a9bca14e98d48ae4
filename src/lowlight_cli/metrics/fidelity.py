"""PSNR and SSIM (Wang, Bovik, Sheikh, Simoncelli, 2004) of 8-bit RGB pictures."""

import math

import cv2
import numpy as np

SSIM_WINDOW = 11
_SSIM_SIGMA = 1.5
_STRIP_ROWS = 256


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB over all three channels; infinite for equal pictures."""
    require_comparable(picture, reference)
    return _decibels(cv2.norm(picture, reference, cv2.NORM_L2SQR) / picture.size)


def gt_mean_psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """PSNR once the picture is scaled to the reference's mean luma, which no user could do."""
    require_comparable(picture, reference)
    brightness, wanted = (float(luma(np.array(cv2.mean(p)[:3]))) for p in (picture, reference))
    gain = wanted / brightness if brightness else 1.0
    scaled = np.minimum(picture * np.float32(gain), np.float32(255))
    return _decibels(cv2.norm(scaled, reference.astype(np.float32), cv2.NORM_L2SQR) / picture.size)


def ssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """Mean SSIM over the channels and every whole window; NaN if no window fits."""
    require_comparable(picture, reference)
    rows, columns = (side - SSIM_WINDOW + 1 for side in picture.shape[:2])
    if rows < 1 or columns < 1:
        return math.nan
    total = 0.0
    # In strips, so that a 24 MP pair needs megabytes of float64 and not gigabytes.
    for top in range(0, rows, _STRIP_ROWS):
        strip = slice(top, top + _STRIP_ROWS + SSIM_WINDOW - 1)
        for channel in range(3):
            total += _ssim_map(picture[strip, :, channel], reference[strip, :, channel]).sum()
    return float(total / (3 * rows * columns))


def luma(pixels: np.ndarray) -> np.ndarray:
    """0.299 R + 0.587 G + 0.114 B, on the scale of the input."""
    return pixels @ np.array([0.299, 0.587, 0.114], np.float32)


def require_comparable(*pictures: np.ndarray) -> None:
    """Refuse what a metric would otherwise score on the wrong scale or by broadcasting."""
    for picture in pictures:
        if picture.dtype != np.uint8 or picture.shape != (*pictures[0].shape[:2], 3):
            found = " and ".join(f"{each.shape} {each.dtype}" for each in pictures)
            raise ValueError(f"metrics need H x W x 3 uint8 pictures of one size, not {found}")


def _decibels(mean_squared_error: float) -> float:
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf


def _ssim_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    x, y = first.astype(np.float64), second.astype(np.float64)
    mean_x, mean_y = _window_mean(x), _window_mean(y)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance = _window_mean(x * y) - product
    variances = _window_mean(x * x + y * y) - squares
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def _window_mean(plane: np.ndarray) -> np.ndarray:
    border = SSIM_WINDOW // 2
    blurred = cv2.GaussianBlur(plane, (SSIM_WINDOW, SSIM_WINDOW), _SSIM_SIGMA)
    return blurred[border:-border, border:-border]
