"""A picture of what a scene changes."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from lowlight_cli.model.network import Illumination
from lowlight_cli.photos import encode_rgb, read_rgb
from lowlight_cli.photos.writing import shrunk
from lowlight_cli.runtime.analysis import analyse
from lowlight_cli.runtime.eager import Eager
from lowlight_cli.runtime.pixels import white_level
from lowlight_cli.runtime.tiles import RESULT, Tile
from lowlight_cli.settings import Settings

ROWS = 3
PANEL = 480  # pixels a side, at most
CAPTION = 28
TITLES = ("original", "default", "this scene")


def _panels(path: Path, models: Sequence[Illumination]) -> list[np.ndarray]:
    pixels = read_rgb(path)
    step = max(1, max(pixels.shape) // (4 * PANEL))
    small = shrunk(pixels[::step, ::step].astype(np.float32), PANEL) / white_level(pixels.dtype)
    panels, tile = [small], Tile.whole(small)
    for runtime in (Eager(model, None) for model in models):
        treatment = analyse(pixels, runtime.expose, Settings(denoise=0))
        panels.append(runtime.render(tile, treatment, {RESULT: small.dtype}, "cpu")[RESULT])
    margin = [(0, 4), (0, PANEL + 4 - small.shape[1]), (0, 0)]
    return [np.pad(np.rint(255 * panel).astype(np.uint8), margin) for panel in panels]


def preview(photos: Sequence[Path], base: Illumination, adapted: Illumination) -> bytes:
    """A JPEG with no metadata: a few photos as they are, by default, and with the scene."""
    chosen = np.unique(np.linspace(0, len(photos) - 1, ROWS).astype(int))
    rows = [np.hstack(_panels(photos[index], (base, adapted))) for index in chosen]
    captions = np.zeros((CAPTION, rows[0].shape[1], 3), np.uint8)
    for column, title in enumerate(TITLES):
        corner = (column * (PANEL + 4) + 6, CAPTION - 9)
        cv2.putText(captions, title, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255))
    return encode_rgb(np.vstack([captions, *rows]), "jpg", 90)
