"""The public class: weights, scene and settings put together."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from PIL import Image

from lowlight_cli.adaptation.install import install_scene
from lowlight_cli.errors import UsageError, WeightsError
from lowlight_cli.photos import transform_pillow
from lowlight_cli.runtime.analysis import analyse
from lowlight_cli.runtime.device import choose_device
from lowlight_cli.runtime.engine import Engine
from lowlight_cli.runtime.tiles import RESULT
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode, Settings
from lowlight_cli.store.weights import read_weights

if TYPE_CHECKING:
    from lowlight_cli.video.frames import Model


class Enhancer:
    """Brightens and cleans photos. An instance may be shared by threads, pickled and forked.

    Args:
        scene: a name from `lowlight scenes list`, or the path of a scene file.
        mode: "fast" or "best".
        strength: from 0, which gives the input back, to 2.
        denoise: from 0, which skips the restorer, to 2.
        weights: a file from `lowlight learn` or `lowlight scenes export`.
        device: "auto", "cpu", "cuda" or "cuda:N".
        force: treat a photo that would be left alone.
        keep_exposure: only remove noise.
    """

    def __init__(
        self,
        scene: str | os.PathLike[str] | None = None,
        mode: str = Mode.FAST,
        strength: float = 1.0,
        denoise: float = 1.0,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        force: bool = False,
        keep_exposure: bool = False,
    ) -> None:
        if mode not in list(Mode):
            raise UsageError(f"unknown mode '{mode}'; use fast or best")
        for name, value in (("strength", strength), ("denoise", denoise)):
            if not 0 <= value <= 2:
                raise UsageError(f"{name} must be from 0 to 2, not {value}")
        self.settings = Settings(
            scene,
            Mode(mode),
            float(strength),
            float(denoise),
            weights,
            bool(force),
            bool(keep_exposure),
        )
        self._device, chosen = str(device), choose_device(str(device))
        self._weights = read_weights(None if weights is None else Path(weights))
        if denoise and mode not in self._weights.architecture["restorers"]:
            raise WeightsError(
                f"{weights} has no restorer for mode {mode}; train one with"
                f" 'lowlight learn --only restorer --mode {mode} --weights FILE'"
            )
        self.weights_fingerprint = self._weights.fingerprint
        self.notices = [] if scene is None else install_scene(self._weights, scene)
        """Messages for the user, such as a refitted scene or a GPU that ran out of memory."""
        self._engines = {os.getpid(): self._start_engine(chosen)}

    def _start_engine(self, device: str) -> Engine:
        mode = Mode(self.settings.mode) if self.settings.denoise else None
        return Engine(self._weights, mode, device, self.notices.append)

    @property
    def _engine(self) -> Engine:
        """Each process has its own, since an engine's threads do not survive a fork."""
        if (process := os.getpid()) not in self._engines:
            self._engines.setdefault(process, self._start_engine(choose_device(self._device)))
        return self._engines[process]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}}

    @overload
    def __call__(self, photo: Image.Image) -> Image.Image: ...
    @overload
    def __call__(self, photo: np.ndarray) -> np.ndarray: ...
    def __call__(self, photo: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
        """An enhanced copy of a Pillow image, or of an RGB array: uint8, uint16, or float to 1."""
        if isinstance(photo, Image.Image):
            return transform_pillow(photo, self.enhance_in_place)
        return _changed_copy(photo, self.enhance_in_place)

    def analyse(self, photo: np.ndarray) -> Treatment:
        """Decide all that is global about an RGB array."""
        _check_array(photo)
        return self._analyse(photo.astype(_working_type(photo), copy=False))

    def render(self, photo: np.ndarray, treatment: Treatment) -> np.ndarray:
        """A copy of an RGB array under a treatment: its own, or that of a similar picture."""
        return _changed_copy(photo, lambda pixels: self._render_in_place(pixels, treatment))

    def frames(self, frames: Iterable[np.ndarray], rate: float = 30) -> Iterator[np.ndarray]:
        """Enhanced copies of a clip's RGB arrays, of which it has `rate` a second.

        The treatment is steady, and each frame is merged with its neighbours. Up to a second of
        frames is read ahead.
        """
        from lowlight_cli.video.arrays import enhanced_arrays

        if not rate > 0:
            raise UsageError(f"rate must be more than 0, not {rate}")
        return enhanced_arrays(map(_working_copy, frames), rate, self.video_model())

    def video_model(self) -> "Model":
        from lowlight_cli.video.frames import Model

        return Model(self._analyse, self._engine)

    def enhance_in_place(self, pixels: np.ndarray) -> bool:
        """Overwrite an H x W x 3 array (uint8, uint16, float32). False if it needed nothing."""
        return self._render_in_place(pixels, self._analyse(pixels))

    def layers(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """The model's intermediate pictures of an H x W x 3 array, in 8 bits."""
        layers = {name: np.empty(pixels.shape, np.uint8) for name in self.settings.layer_names}
        self._engine.render(pixels, self._analyse(pixels), layers)
        return layers

    def _analyse(self, pixels: np.ndarray) -> Treatment:
        return analyse(pixels, self._engine.expose, self.settings, self._weights.camera)

    def _render_in_place(self, pixels: np.ndarray, treatment: Treatment) -> bool:
        if treatment.blend > 0:
            self._engine.render(pixels, treatment, {RESULT: pixels})
        return treatment.blend > 0


def _working_type(photo: np.ndarray) -> np.dtype:
    return np.dtype(np.float32) if photo.dtype.kind == "f" else photo.dtype.newbyteorder("=")


def _working_copy(photo: np.ndarray) -> np.ndarray:
    _check_array(photo)
    return np.array(photo, _working_type(photo), order="C")


def _changed_copy(photo: np.ndarray, change_in_place: Callable[[np.ndarray], bool]) -> np.ndarray:
    pixels = _working_copy(photo)
    return pixels.astype(photo.dtype, copy=False) if change_in_place(pixels) else photo.copy()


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
