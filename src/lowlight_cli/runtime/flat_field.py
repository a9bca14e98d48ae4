"""Undoing a camera's fall-off toward the corners, and its colour cast."""

import numpy as np

from lowlight_cli.model.tone import Tone
from lowlight_cli.store.scenes import CameraProfile


def squared_radius(side: int) -> np.ndarray:
    """Of each cell of a frame: 0 in the centre, and 1 in the corners."""
    squares = np.square((np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1) / 2
    return squares[:, None] + squares


def _lens_gain(camera: CameraProfile, side: int) -> np.ndarray:
    return 1 / (1 - (1 - np.exp(-camera.falloff, dtype=np.float32)) * squared_radius(side))


def _balance(camera: CameraProfile) -> np.ndarray:
    return np.exp(-np.array(camera.cast, np.float32))


def flattened(thumbnails: np.ndarray, camera: CameraProfile) -> np.ndarray:
    """Square pictures as a camera without these faults would have taken them. White stays white."""
    if not (camera.falloff or any(camera.cast)):
        return thumbnails
    gain = _lens_gain(camera, thumbnails.shape[-1]) * _balance(camera)[:, None, None]
    return thumbnails * gain / (1 + (gain - 1) * thumbnails)


def with_flat_field(tone: Tone[np.ndarray], camera: CameraProfile) -> Tone[np.ndarray]:
    """The tone of a flattened thumbnail, for the photo itself. One that needs no light stays."""
    fade_in = 1 - np.exp(-4 * np.log(tone.gain).mean())
    return tone._replace(
        gain=tone.gain * _lens_gain(camera, tone.gain.shape[-1]) ** fade_in,
        black=tone.black / _balance(camera)[:, None, None] ** fade_in,
        colour=tone.colour * _balance(camera) ** fade_in,
    )
