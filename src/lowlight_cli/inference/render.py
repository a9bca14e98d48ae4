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
    tone = treatment.tone.to(cells.device)
    gain = tone.gain_at(rows.view(-1, CELL).T[:, None], columns.view(-1, CELL).T[None])
    # The division is per pixel, so it takes the planes as they lie, a quarter at a time: that
    # much stays in the processor's cache.
    quarters = zip(cells.view(1, 3, CELL, -1, cells.shape[3]).unbind(2), gain, strict=True)
    divided = [divide(part, tone, its_gain.flatten(0, 1)) for part, its_gain in quarters]
    reflectance = torch.stack([part for part, _ in divided], 2).view_as(cells)
    log_gain = divided[0][1][:, 1:2, : cells.shape[2]].log()  # of each cell's first green

    pictures, result = {}, reflectance
    layered = any(name != RESULT for name in wanted)
    ratios = [ratio for _, ratio in divided if layered]
    del divided, gain
    if restorer is not None:
        with torch.autocast(cells.device.type, precision, enabled=precision != torch.float32):
            pictures = restorer(reflectance, log_gain, stages=layered)
        result = pictures["restored"]
        if treatment.denoise < 1:
            result = torch.lerp(reflectance, result, treatment.denoise)
        elif treatment.denoise > 1:
            smooth = to_cells(low_frequencies(to_picture(result)))
            result = torch.lerp(result, smooth, treatment.denoise - 1)
    if layered:  # the BL paper's Fig. 17
        pictures["illumination"] = 1 / torch.stack(ratios, 2).view_as(cells)
        pictures["reflectance"] = reflectance
        pictures["noise"] = 0.5 + NOISE_CONTRAST * (reflectance - result)
    if treatment.blend < 1:
        result = torch.lerp(cells, result.clamp(0, 1), treatment.blend)
    pictures[RESULT] = result
    return {name: pictures[name] for name in wanted}
