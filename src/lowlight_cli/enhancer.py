"""The public class: weights, scene and settings put together."""

import os
from pathlib import Path
from typing import overload

import numpy as np
from PIL import Image

from lowlight_cli import __version__
from lowlight_cli.errors import UsageError, WeightsError
from lowlight_cli.inference.analysis import RESULT
from lowlight_cli.inference.device import choose_device
from lowlight_cli.inference.engine import Engine
from lowlight_cli.model.stored import ILLUMINATION, read_weights
from lowlight_cli.photos import transform_pillow
from lowlight_cli.settings import Mode
from lowlight_cli.training.adaptation.install import install_scene


class Enhancer:
    """Brightens and cleans photos. One instance may be shared between threads.

    Args:
        scene: a name from `lowlight scenes list`, or the path of a scene file.
        mode: "fast" or "best".
        strength: from 0, which gives the input back, to 2.
        denoise: from 0, which skips the restorer, to 2.
        weights: a file from `lowlight learn` or `lowlight scenes export`.
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        scene: str | os.PathLike[str] | None = None,
        mode: str = Mode.FAST,
        strength: float = 1.0,
        denoise: float = 1.0,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
    ) -> None:
        if mode not in list(Mode):
            raise UsageError(f"unknown mode '{mode}'; use fast or best")
        for name, value in (("strength", strength), ("denoise", denoise)):
            if not 0 <= value <= 2:
                raise UsageError(f"{name} must be from 0 to 2, not {value}")
        chosen = choose_device(str(device))
        stored = read_weights(None if weights is None else Path(weights))
        if denoise and mode not in stored.architecture["restorers"]:
            raise WeightsError(
                f"{weights} has no restorer for mode {mode}; train one with"
                f" 'lowlight learn --only restorer --mode {mode} --weights FILE'"
            )
        self.weights_fingerprint = stored.fingerprint()
        notices = [] if scene is None else install_scene(stored, scene)
        self._engine = Engine(stored, Mode(mode) if denoise else None, chosen)
        self._strength, self._denoise = float(strength), float(denoise)
        self.notices = self._engine.notices
        """Messages for the user, such as a refitted scene or a GPU that ran out of memory."""
        self.notices += notices
        self.settings = {
            "version": __version__,
            "weights": self.weights_fingerprint,
            "scene": None if scene is None else stored.fingerprint(ILLUMINATION),
            "mode": str(mode),
            "strength": self._strength,
            "denoise": self._denoise,
        }
        """All that decides the result's pixels."""

    @overload
    def __call__(self, photo: Image.Image) -> Image.Image: ...
    @overload
    def __call__(self, photo: np.ndarray) -> np.ndarray: ...
    def __call__(self, photo: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
        """An enhanced copy of a Pillow image, or of an RGB array: uint8, uint16, or float to 1."""
        if isinstance(photo, Image.Image):
            return transform_pillow(photo, self.enhance_in_place)
        _check_array(photo)
        working = np.float32 if photo.dtype.kind == "f" else photo.dtype.newbyteorder("=")
        pixels = np.array(photo, working, order="C")
        return (
            pixels.astype(photo.dtype, copy=False)
            if self.enhance_in_place(pixels)
            else photo.copy()
        )

    def enhance_in_place(self, pixels: np.ndarray) -> bool:
        """Overwrite an H x W x 3 array (uint8, uint16, float32). False if it needed nothing."""
        treatment = self._engine.analyse(pixels, self._strength, self._denoise)
        if treatment.blend > 0:
            self._engine.fill(pixels, treatment, {RESULT: pixels})
        return treatment.blend > 0

    def layers(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """The model's intermediate pictures of an H x W x 3 array, in 8 bits."""
        names = ["illumination", "reflectance", "noise"]
        if self._denoise and self.settings["mode"] == Mode.BEST:
            names += ["content", "amplified"]
        layers = {name: np.empty(pixels.shape, np.uint8) for name in names}
        treatment = self._engine.analyse(pixels, self._strength, self._denoise)
        self._engine.fill(pixels, treatment, layers)
        return layers


def _check_array(photo: object) -> None:
    if not isinstance(photo, np.ndarray):
        raise TypeError(f"expected a Pillow image or a NumPy array, not {type(photo).__name__}")
    if photo.ndim != 3 or photo.shape[2] != 3 or photo.size == 0:
        raise UsageError(f"expected an RGB array of shape (height, width, 3), not {photo.shape}")
    if photo.dtype.kind == "f":
        # Resampling overshoots a little; a scale of 0 to 255 is a mistake.
        if not -0.25 <= photo.min() <= photo.max() <= 1.25:
            raise UsageError(f"floats must be from 0 to 1, not {photo.min()} to {photo.max()}")
    elif photo.dtype.kind != "u" or photo.dtype.itemsize > 2:
        raise UsageError(f"expected an array of uint8, uint16 or floats, not {photo.dtype}")
