"""The shipped model's output on drawn pictures. `make pins` renews it."""

import os
from pathlib import Path

import numpy as np
import pytest

from lowlight_cli import Enhancer
from lowlight_cli.photos import encode_rgb, read_rgb

CASES = {
    "dark-fast": ("dark", {}),
    "dark-best": ("dark", {"mode": "best"}),
    "dark-scene": ("dark", {"scene": "fivek", "denoise": 0}),
    "lamp-fast": ("lamp", {"strength": 1.5, "denoise": 1.5}),
    "lamp-best": ("lamp", {"mode": "best", "strength": 0.5, "denoise": 0.5}),
    "dim-fast": ("dim", {}),
}


def draw(studio, name):
    picture = 0.6 * studio.bright(1) if name == "dim" else studio.dark(2, noise=2)
    if name == "lamp":
        picture[30:70, 40:100] = studio.bright(3)[30:70, 40:100] * (1.2, 1, 0.8)
    return np.rint(255 * picture.clip(0, 1)).astype(np.uint8)


@pytest.mark.parametrize("case", CASES)
def test_the_shipped_model_gives_the_pinned_picture(studio, case):
    (name, settings), pinned = CASES[case], Path(__file__).parent / "outputs" / f"{case}.png"
    enhanced = Enhancer(device="cpu", **settings)(draw(studio, name))
    if os.environ.get("RENEW_PINS"):
        pinned.write_bytes(encode_rgb(enhanced, "png"))
    differences = np.abs(enhanced.astype(int) - read_rgb(pinned))
    # Another processor, with or without bfloat16, rounds some values the other way.
    assert differences.max() <= 1 and differences.mean() < 0.2
