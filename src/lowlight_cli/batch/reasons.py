"""Why a file was left alone."""

import numpy as np

from lowlight_cli.runtime.inspection import is_graphic
from lowlight_cli.runtime.pixels import white_level
from lowlight_cli.settings import Settings

GOOD = "good"
REASONS = {  # the keys are kept in the record
    GOOD: "bright enough, with no visible noise",
    "bright": "bright enough, and --denoise 0 leaves noise",
    "dark": "dark by nature, with nothing in the shadows to lift",
    "graphic": "a screenshot or a drawing",
    "clean": "no visible noise, and --keep-exposure leaves the light",
    "off": "these settings ask for no change",
}
DARK = 50 / 255


def why_left_alone(settings: Settings, pixels: np.ndarray | None = None) -> str:
    if not settings.strength or (settings.keep_exposure and not settings.denoise):
        return "off"
    if pixels is not None and is_graphic(pixels):
        return "graphic"
    if settings.keep_exposure:
        return "clean"
    step = 1 if pixels is None else max(1, len(pixels) // 32)
    if pixels is not None and pixels[::step, ::step].mean() < DARK * white_level(pixels.dtype):
        return "dark"
    return GOOD if settings.denoise else "bright"
