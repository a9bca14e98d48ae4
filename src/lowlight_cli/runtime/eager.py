"""`model.forward` run by torch: on a GPU, and on the CPU for whatever the graphs do not cover."""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.model import forward
from lowlight_cli.model.network import Illumination, Restorer
from lowlight_cli.model.sampling import Positions
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.banding import at_columns
from lowlight_cli.runtime.pixels import white_level
from lowlight_cli.runtime.tiles import RESULT, Tile
from lowlight_cli.runtime.treatment import Treatment

NOISE_CONTRAST = 2  # the noise map shows mid grey plus this many times the noise


class Eager:
    def __init__(self, illumination: Illumination, restorer: Restorer | None) -> None:
        self._illumination = illumination
        self._restorer = restorer
        self._placed: dict[str, Restorer | None] = {}

    @torch.inference_mode()
    def expose(self, thumbnail: np.ndarray, scale: float) -> Tone[np.ndarray]:
        given = torch.from_numpy(thumbnail), torch.tensor(float(scale))
        return Tone(*(field.numpy() for field in forward.expose(self._illumination, *given)))

    @torch.inference_mode()
    def render(
        self, tile: Tile, treatment: Treatment, dtypes: Mapping[str, np.dtype], device: str
    ) -> dict[str, np.ndarray]:
        """Each named picture's interior. Raises MemoryError if the device has no room for it."""
        try:
            original = _send(tile.pixels, device).permute(2, 0, 1)[None]
            original = original.to(torch.float32, memory_format=torch.contiguous_format)
            picture = original / white_level(tile.pixels.dtype)
            pictures = self._pictures(picture, tile, treatment, set(dtypes) != {RESULT}, device)
            arrays = {}
            for name, dtype in dtypes.items():
                white = picture.new_full((), white_level(dtype))
                interior = pictures[name][(..., *tile.interior)]
                arrays[name] = _fetch(forward.to_levels(interior, white), dtype)
            return arrays
        except torch.OutOfMemoryError as error:
            raise MemoryError from error

    def _pictures(
        self, picture: Tensor, tile: Tile, treatment: Treatment, layered: bool, device: str
    ) -> dict[str, Tensor]:
        tone = Tone(*(_send(field, device) for field in treatment.tone))
        grid, rows, columns = (
            _send(it, device) for it in (treatment.grid, tile.rows, tile.columns)
        )
        smooth = None
        if treatment.smooth is not None:
            smooth = _send(at_columns(treatment.smooth, tile.columns), device)
        at = Positions(rows, columns)
        reflectance, ratio = forward.divide_tile(picture, tone, grid, at, smooth)
        pictures = {"restored": reflectance}
        if (restorer := self._restorer_on(device)) is not None:
            noise = _send(treatment.noise, device)
            # Only the restorer's corrections pass through half precision.
            with torch.autocast("cuda", torch.float16, enabled=picture.is_cuda):
                pictures = forward.restore(
                    restorer, reflectance, ratio, noise, treatment.denoise, layered
                )
        pictures[RESULT] = pictures.pop("restored")
        if layered:  # the BL paper's Fig. 17
            pictures["illumination"] = 1 / (tone.scale * ratio)
            pictures["reflectance"] = reflectance
            pictures["noise"] = 0.5 + NOISE_CONTRAST * (reflectance - pictures[RESULT])
        return pictures

    def _restorer_on(self, device: str) -> Restorer | None:
        if device not in self._placed:
            self._placed[device] = self._restorer and copy.deepcopy(self._restorer).to(
                device, memory_format=torch.channels_last
            )  # type: ignore[call-overload]
        return self._placed[device]


def _send(array: np.ndarray, device: str) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def _fetch(levels: Tensor, dtype: np.dtype) -> np.ndarray:
    stored, levels = torch.from_numpy(np.empty(0, dtype)).dtype, levels[0].permute(1, 2, 0)
    pixels = torch.empty(levels.shape, dtype=stored, pin_memory=levels.is_cuda)
    return pixels.copy_(levels.to(stored, memory_format=torch.contiguous_format)).numpy()
