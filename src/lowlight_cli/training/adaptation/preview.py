"""A picture of what a scene changes."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from lowlight_cli.inference.analysis import analyse
from lowlight_cli.inference.arrays import to_bytes, to_tensor
from lowlight_cli.inference.eager import Eager
from lowlight_cli.inference.pixels import white_level
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.tone import Tone, divide
from lowlight_cli.photos import encode_rgb, read_rgb
from lowlight_cli.photos.writing import shrunk

ROWS = 3
PANEL = 480  # pixels a side, at most
CAPTION = 28
TITLES = ("original", "default", "this scene")


@torch.inference_mode()
def _panels(path: Path, models: Sequence[Illumination]) -> list[np.ndarray]:
    pixels = read_rgb(path)
    step = max(1, max(pixels.shape) // (4 * PANEL))
    small = to_tensor(
        shrunk(pixels[::step, ::step].astype(np.float32), PANEL) / white_level(pixels.dtype)
    )
    treatments = [analyse(pixels, Eager(model, None).expose, 1, 0) for model in models]
    results = [
        small.lerp(divide(small, Tone(*map(torch.from_numpy, it.tone)))[0].clamp(0, 1), it.blend)
        for it in treatments
    ]
    margin = [(0, 4), (0, PANEL + 4 - small.shape[3]), (0, 0)]
    return [np.pad(to_bytes(picture), margin) for picture in (small, *results)]


def preview(photos: Sequence[Path], base: Illumination, adapted: Illumination) -> bytes:
    """A JPEG with no metadata: a few photos as they are, by default, and with the scene."""
    chosen = np.unique(np.linspace(0, len(photos) - 1, ROWS).astype(int))
    rows = [np.hstack(_panels(photos[index], (base, adapted))) for index in chosen]
    captions = np.zeros((CAPTION, rows[0].shape[1], 3), np.uint8)
    for column, title in enumerate(TITLES):
        corner = (column * (PANEL + 4) + 6, CAPTION - 9)
        cv2.putText(captions, title, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255))
    return encode_rgb(np.vstack([captions, *rows]), "jpg", 90)
