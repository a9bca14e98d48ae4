"""Tone mapping of PQ and HLG pictures (ITU-R BT.2100)."""

import numpy as np

from lowlight_cli.photos.colour import SRGB, brightest, look_up, scaled
from lowlight_cli.photos.photo import bands

PQ, HLG = 16, 18
_REFERENCE_WHITE_NITS = 203
_KNEE = 0.6
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return 10000 * ratio ** (16384 / 2610)


def _hlg_scene_light(signal: np.ndarray) -> np.ndarray:
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, highlights)


def tone_map(pixels: np.ndarray, transfer: int) -> np.ndarray:
    """16-bit pixels on sRGB's curve: light is kept below a knee and rolls off above it."""
    signal = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1)
    table = (_pq_nits(signal) if transfer == PQ else _hlg_scene_light(signal)).astype(np.float32)
    mapped = np.empty(pixels.shape, np.uint16)
    for band in bands(pixels):
        light = look_up(pixels[band], table)
        if transfer == HLG:  # as a display of 1,000 nits shows it
            luminance = (light * _LUMINANCE).sum(axis=2, keepdims=True)
            light *= 1000 * luminance**0.2
        light /= _REFERENCE_WHITE_NITS
        excess = np.maximum(brightest(light) - _KNEE, 0)
        rolled_off = _KNEE + (1 - _KNEE) * excess / (excess + 1 - _KNEE)
        mapped[band] = SRGB.encode(scaled(light, rolled_off / (_KNEE + excess)), mapped.dtype)
    return mapped
