"""The public class: weights, scene and settings put together."""

import copy
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from lowlight_cli.adaptation.install import install_scene
from lowlight_cli.errors import OutputError, UsageError, WeightsError
from lowlight_cli.photos.names import format_of, is_video_name
from lowlight_cli.photos.plain import naming_errors
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.results import result_file
from lowlight_cli.photos.sidecar import read_sidecar
from lowlight_cli.photos.working import change_photo
from lowlight_cli.runtime.analysis import analyse, clearly_needs_nothing
from lowlight_cli.runtime.device import check_device_name
from lowlight_cli.runtime.engine import Engine
from lowlight_cli.runtime.layouts import (
    changed_copy,
    changed_tensor,
    is_pillow_image,
    is_tensor,
    working_copy,
    working_view,
)
from lowlight_cli.runtime.tiles import RESULT
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.settings import Mode, Settings
from lowlight_cli.store.disk import atomic_write
from lowlight_cli.store.weights import read_weights

if TYPE_CHECKING:
    from PIL import Image
    from torch import Tensor

    from lowlight_cli.video.frames import FrameEnhancer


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
        self._device = str(device)
        self._weights = read_weights(None if weights is None else Path(weights))
        if denoise and mode not in self._weights.architecture["restorers"]:
            raise WeightsError(
                f"{weights} has no restorer for mode {mode}; train one with"
                f" 'lowlight learn --only restorer --mode {mode} --weights FILE'"
            )
        self.notices = [] if scene is None else install_scene(self._weights, scene)
        """Messages for the user, such as a refitted scene or a GPU that ran out of memory."""
        self._engines = {os.getpid(): self._start_engine()}

    @property
    def weights_fingerprint(self) -> str:
        return self._weights.fingerprint

    def _start_engine(self) -> Engine:
        mode = Mode(self.settings.mode) if self.settings.denoise else None
        return Engine(self._weights, mode, self._device, self.notices.append)

    @property
    def _engine(self) -> Engine:
        """Each process has its own, since an engine's threads do not survive a fork."""
        if (process := os.getpid()) not in self._engines:
            self._engines.setdefault(process, self._start_engine())
        return self._engines[process]

    def on_device(self, device: str) -> Enhancer:
        """A copy for another device, which is not looked for until the copy is used."""
        check_device_name(device)
        other = copy.copy(self)
        other._device = device
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}}

    def __call__[Picture: (Image.Image, np.ndarray, Tensor)](self, photo: Picture) -> Picture:
        """An enhanced copy of a Pillow image, an array or a tensor: uint8, uint16, or float to 1.

        Arrays have their channels last and tensors first. Both may be grey, or hold a batch.
        """
        if is_pillow_image(photo):
            from lowlight_cli.photos.pillow import transform_pillow

            return cast(Picture, transform_pillow(photo, self._enhance_alone))
        if is_tensor(photo):
            return cast(Picture, changed_tensor(photo, self._array))
        return cast(Picture, self._array(cast(np.ndarray, photo)))

    def _array(self, photo: np.ndarray) -> np.ndarray:
        if getattr(photo, "ndim", None) != 4:
            return changed_copy(photo, self._enhance_alone)
        results = np.empty_like(photo, order="C")

        def enhance(index: int) -> None:
            results[index] = changed_copy(photo[index], self.enhance_in_place)

        self._engine.cores.spread(enhance, range(len(photo)), len(photo))
        return results

    def _enhance_alone(self, pixels: np.ndarray) -> bool:
        return self._render_in_place(pixels, self._analyse(pixels), may_halve=True)

    def file(
        self,
        source: str | os.PathLike[str],
        target: str | os.PathLike[str],
        *,
        quality: int | None = None,
        strip_metadata: bool = False,
        overwrite: bool = False,
    ) -> bool:
        """Enhance a photo's file, with its metadata, into the format that `target` is named for.

        Returns False if it needed nothing. What the result lacks is added to `notices`.
        """
        source, target = Path(source), Path(target)
        if is_video_name(source) or is_video_name(target):
            raise UsageError("file takes photos; for a video, use frames or 'lowlight enhance'")
        format = format_of(target.suffix)
        if quality is not None and not 1 <= quality <= 100:
            raise UsageError(f"quality must be from 1 to 100, not {quality}")
        with naming_errors(source):
            data, status = source.read_bytes(), source.stat()
            if target.exists() and target.samefile(source):
                raise OutputError(f"{target} is the input, and is never replaced")
            if os.path.lexists(target) and not overwrite:
                raise OutputError(f"{target} exists; pass overwrite=True to replace it")
            photo, sidecar = decode(data, source), None if strip_metadata else read_sidecar(source)
            changed = change_photo(photo, self.enhance_in_place)
            encoding = format, quality, strip_metadata, sidecar
            result, dropped = result_file(photo, None if changed else data, *encoding)
        with atomic_write(target, replace=overwrite, like=status) as file:
            file.write(result)
        self.notices += [
            it for what in sorted(dropped) if (it := f"dropped {what}") not in self.notices
        ]
        return changed

    def analyse(self, photo: np.ndarray) -> Treatment:
        """Decide all that is global about an RGB array."""
        return self._analyse(working_view(photo))

    def render(self, photo: np.ndarray, treatment: Treatment) -> np.ndarray:
        """A copy of an RGB array under a treatment: its own, or that of a similar picture."""
        return changed_copy(photo, lambda pixels: self._render_in_place(pixels, treatment))

    def clearly_needs_nothing(self, halved: np.ndarray) -> bool:
        """Whether a photo would be left alone, as far as it shows at half its size."""
        return clearly_needs_nothing(halved, self._engine, self.settings, self._weights.camera)

    def frames(self, frames: Iterable[np.ndarray], rate: float = 30) -> Iterator[np.ndarray]:
        """Enhanced copies of a clip's RGB arrays, of which it has `rate` a second.

        The treatment is steady, and each frame is merged with its neighbours. Up to a second of
        frames is read ahead.
        """
        from lowlight_cli.video.arrays import enhanced_arrays

        if not rate > 0:
            raise UsageError(f"rate must be more than 0, not {rate}")
        return enhanced_arrays(map(working_copy, frames), rate, self.frame_enhancer())

    def frame_enhancer(self) -> FrameEnhancer:
        from lowlight_cli.video.frames import FrameEnhancer

        return FrameEnhancer(self._analyse, self._engine)

    def enhance_in_place(self, pixels: np.ndarray) -> bool:
        """Overwrite an H x W x 3 array (uint8, uint16, float32). False if it needed nothing."""
        self._engine.expect(pixels)
        return self._render_in_place(pixels, self._analyse(pixels))

    def layers(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """The model's intermediate pictures of an H x W x 3 array, in 8 bits."""
        layers = {name: np.empty(pixels.shape, np.uint8) for name in self.settings.layer_names}
        self._engine.render(pixels, self._analyse(pixels), layers)
        return layers

    def _analyse(self, pixels: np.ndarray) -> Treatment:
        return analyse(pixels, self._engine, self.settings, self._weights.camera)

    def _render_in_place(
        self, pixels: np.ndarray, treatment: Treatment, may_halve: bool = False
    ) -> bool:
        if treatment.blend > 0:
            self._engine.render(pixels, treatment, {RESULT: pixels}, may_halve)
        return treatment.blend > 0
