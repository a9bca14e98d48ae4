"""The model run by torch: on a GPU, and on the CPU for whatever the shipped graphs do not cover."""

import copy
from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.inference import stages
from lowlight_cli.inference.analysis import RESULT, Treatment
from lowlight_cli.inference.pixels import white_level
from lowlight_cli.inference.tiles import Tile
from lowlight_cli.model.cells import first_green, to_cells, to_picture
from lowlight_cli.model.network import Illumination, Restorer
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.model.tone import Tone, divide

NOISE_CONTRAST = 2  # the noise map shows mid grey plus this many times the noise


class Eager:
    def __init__(self, illumination: Illumination, restorer: Restorer | None) -> None:
        self._illumination = illumination
        self._restorer = restorer
        self._placed: dict[str, Restorer | None] = {}

    @torch.inference_mode()
    def expose(self, thumbnail: np.ndarray, stops: float) -> list[np.ndarray]:
        found = stages.expose(self._illumination, torch.from_numpy(thumbnail), torch.tensor(stops))
        return [tensor.numpy() for tensor in found]

    @torch.inference_mode()
    def render(
        self, tile: Tile, treatment: Treatment, dtypes: Mapping[str, np.dtype], device: str
    ) -> dict[str, np.ndarray]:
        """The named pictures of a tile. Raises MemoryError if the device has no room for it."""
        try:
            if device not in self._placed:
                self._placed[device] = self._restorer and copy.deepcopy(self._restorer).to(
                    device, memory_format=torch.channels_last
                )  # type: ignore[call-overload]
            pixels, rows, columns, *fields = (
                _send(array, device)
                for array in (tile.pixels, tile.rows, tile.columns, *treatment.tone)
            )
            picture = pixels.permute(2, 0, 1)[None].to(
                torch.float32, memory_format=torch.contiguous_format
            ) / white_level(tile.pixels.dtype)
            tone = Tone(*fields)
            divided = divide(picture, tone, tone.gain_at(rows, columns))
            made = _pictures(*divided, self._placed[device], treatment.denoise, dtypes)
            return {name: _fetch(made[name], dtype) for name, dtype in dtypes.items()}
        except torch.OutOfMemoryError as error:
            raise MemoryError from error


def _send(array: np.ndarray, device: str) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def _fetch(picture: Tensor, dtype: np.dtype) -> np.ndarray:
    stored = torch.from_numpy(np.empty(0, dtype)).dtype
    levels = stages.levels(picture[0], picture.new_full((), white_level(dtype))).permute(1, 2, 0)
    pixels = torch.empty(levels.shape, dtype=stored, pin_memory=picture.is_cuda)
    return pixels.copy_(levels.to(stored, memory_format=torch.contiguous_format)).numpy()


def _pictures(
    reflectance: Tensor,
    ratio: Tensor,
    restorer: Restorer | None,
    denoise: float,
    wanted: Collection[str],
) -> dict[str, Tensor]:
    pictures, result = {}, reflectance
    layered = any(name != RESULT for name in wanted)
    if restorer is not None:
        # Only the restorer's corrections pass through half precision.
        with torch.autocast("cuda", torch.float16, enabled=reflectance.is_cuda):
            found = restorer(to_cells(reflectance), first_green(ratio).log(), stages=layered)
        pictures = {name: to_picture(cells) for name, cells in found.items()}
        result = pictures["restored"]
        if denoise < 1:
            result = torch.lerp(reflectance, result, denoise)
        elif denoise > 1:
            result = torch.lerp(result, low_frequencies(result), denoise - 1)
    if layered:  # the BL paper's Fig. 17
        pictures["illumination"] = 1 / ratio
        pictures["reflectance"] = reflectance
        pictures["noise"] = 0.5 + NOISE_CONTRAST * (reflectance - result)
    return pictures | {RESULT: result}
