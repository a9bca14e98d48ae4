"""A picture of what a scene changes."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lowlight_cli.adaptation.install import put_in
from lowlight_cli.adaptation.stills import Still
from lowlight_cli.photos import encode_rgb
from lowlight_cli.photos.photo import upright
from lowlight_cli.photos.writing import shrunk
from lowlight_cli.runtime.analysis import analyse
from lowlight_cli.runtime.engine import Engine
from lowlight_cli.runtime.pixels import white_level
from lowlight_cli.runtime.tiles import RESULT
from lowlight_cli.settings import Mode, Settings
from lowlight_cli.store.scenes import Scene
from lowlight_cli.store.weights import StoredWeights

PHOTOS = 2
PANEL = 480  # pixels a side, at most
CAPTION = 28
TITLES = ("original", "default", "this scene")


def _panel(pixels: np.ndarray) -> np.ndarray:
    levels = np.rint(pixels * (255 / white_level(pixels.dtype))).astype(np.uint8)
    return np.pad(levels, [(0, 4), (0, PANEL + 4 - pixels.shape[1]), (0, 0)])


def _whole_and_middle(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The photo reduced, above its middle at 100%."""
    pixels = upright(pixels, orientation)
    top, left = (
        max(0, (size - side) // 2)
        for size, side in zip(pixels.shape, (PANEL // 2, PANEL), strict=False)
    )
    middle = pixels[top : top + PANEL // 2, left : left + PANEL]
    return np.vstack([_panel(shrunk(pixels, PANEL)), _panel(middle)])


def preview(photos: Sequence[Still], default: StoredWeights, scene: Scene) -> bytes:
    """A JPEG with no metadata: a few photos as they are, by default, and with the scene."""
    adapted = replace(default, arrays=dict(default.arrays))
    put_in(adapted, scene, default.path)
    mode = next((it for it in Mode if it in default.architecture["restorers"]), None)
    engines = [(Engine(it, mode, "cpu", lambda _: None), it.camera) for it in (default, adapted)]
    rows = []
    for index in np.unique(np.linspace(0, len(photos) - 1, PHOTOS).astype(int)):
        pixels, orientation = photos[index].read()
        panels = [_whole_and_middle(pixels, orientation)]
        for engine, camera in engines:
            result = pixels.copy()
            treatment = analyse(pixels, engine, Settings(denoise=float(bool(mode))), camera)
            engine.render(result, treatment, {RESULT: result})
            panels.append(_whole_and_middle(result, orientation))
        rows.append(np.hstack(panels))
    captions = np.zeros((CAPTION, rows[0].shape[1], 3), np.uint8)
    for column, title in enumerate(TITLES):
        corner = (column * (PANEL + 4) + 6, CAPTION - 9)
        cv2.putText(captions, title, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255))
    return encode_rgb(np.vstack([captions, *rows]), "jpg", 95)
