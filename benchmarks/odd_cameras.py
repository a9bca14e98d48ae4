"""Cameras whose noise is unlike any that the restorers were trained on."""

from collections.abc import Callable

import cv2
import numpy as np

Noise = Callable[[tuple[int, ...], np.random.Generator], np.ndarray]


def _unit(noise: np.ndarray) -> np.ndarray:
    return noise / noise.std()


def analogue(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Composite video: grain smeared along the lines, and its colour much further."""
    grey, colour = (
        _unit(cv2.GaussianBlur(random.normal(size=(*shape[:2], planes)), (0, 1), smear))
        for planes, smear in ((1, 2), (3, 7))
    )
    return 2.5 * grey[..., None] + 2 * colour


def interference(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """A herringbone from a power supply, which wanders in phase."""
    rows, columns = np.indices(shape[:2])
    wander = 3 * _unit(cv2.GaussianBlur(random.normal(size=shape[:2]), (0, 0), 12))
    pattern = np.sin(1.1 * columns + 0.7 * rows + wander + random.uniform(0, 7))
    return 3.5 * pattern[..., None] + random.normal(0, 1.2, shape)


def ringing(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """A fourfold enlargement that was sharpened hard: worms of one width."""
    white = random.normal(size=shape)
    band = _unit(cv2.GaussianBlur(white, (0, 0), 1.6) - cv2.GaussianBlur(white, (0, 0), 2))
    return 2.2 * _unit(band.mean(2, keepdims=True)) + 1.5 * band


CAMERAS: dict[str, Noise] = {"analogue": analogue, "interference": interference, "ringing": ringing}


def taken(light: np.ndarray, noise: Noise, random: np.random.Generator) -> np.ndarray:
    """An 8-bit photo of float levels."""
    return np.rint(light + noise(light.shape, random)).clip(0, 255).astype(np.uint8)


def hand_held(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    centre, size = (light.shape[1] / 2, light.shape[0] / 2), light.shape[1::-1]
    warp = cv2.getRotationMatrix2D(centre, random.normal(0, 0.4), 1)
    warp[:, 2] += random.normal(0, 4, 2)
    return cv2.warpAffine(light, warp, size, None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)
