"""The full-resolution work on one tile: divide by the illumination, restore, blend."""

from collections.abc import Collection

import torch
from torch import Tensor

from lowlight_cli.inference.analysis import Treatment
from lowlight_cli.model.cells import CELL, to_cells, to_picture
from lowlight_cli.model.network import Restorer
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.model.tone import divide

RESULT = "result"
GREEN = CELL * CELL  # the plane that holds the green of each cell's first pixel
NOISE_CONTRAST = 2  # the noise map shows mid grey plus this many times the noise


def render(
    cells: Tensor,
    rows: Tensor,
    columns: Tensor,
    treatment: Treatment,
    restorer: Restorer | None,
    precision: torch.dtype,
    wanted: Collection[str],
) -> dict[str, Tensor]:
    """The wanted pictures as cells, not clamped. `rows` and `columns` place the tile's pixels."""
    tone, (height, width) = treatment.tone.to(cells.device), cells.shape[2:]
    gain = tone.gain_at(rows.view(-1, CELL).T[:, None], columns.view(-1, CELL).T[None])
    # The division is per pixel, so it takes the 16 pixels of each cell as they lie.
    as_picture = (1, -1, CELL * CELL * height, width)
    reflectance, ratio = divide(cells.view(as_picture), tone, gain.view(as_picture))
    reflectance, ratio = (part.view(1, -1, height, width) for part in (reflectance, ratio))

    pictures, result = {}, reflectance
    layered = any(name != RESULT for name in wanted)
    if restorer is not None:
        with torch.autocast(cells.device.type, precision, enabled=precision != torch.float32):
            pictures = restorer(reflectance, ratio[:, GREEN, None].log(), stages=layered)
        result = pictures["restored"]
        if treatment.denoise < 1:
            result = torch.lerp(reflectance, result, treatment.denoise)
        elif treatment.denoise > 1:
            smooth = to_cells(low_frequencies(to_picture(result)))
            result = torch.lerp(result, smooth, treatment.denoise - 1)
    if layered:  # the BL paper's Fig. 17
        pictures["illumination"] = ratio.reciprocal()
        pictures["reflectance"] = reflectance
        pictures["noise"] = 0.5 + NOISE_CONTRAST * (reflectance - result)
    if treatment.blend < 1:
        result = torch.lerp(cells, result.clamp(0, 1), treatment.blend)
    pictures[RESULT] = result
    return {name: pictures[name] for name in wanted}
