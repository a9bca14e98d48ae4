"""How evenly a model treats pictures that differ a little, and the two sides of an edge."""

from collections.abc import Iterator

import cv2
import numpy as np
from behaviour import Enhance
from figures import Figure

from lowlight_cli.metrics import luma

LAMP_SHARE, BORDER_SHARE = 0.008, 0.05  # of the frame's area; of its shorter side


def no_halo(enhance: Enhance) -> Figure:
    """The worst of small to large discs, on either side of the edge."""
    rows, columns = np.ogrid[:600, :800]
    distance, errors = np.hypot(rows - 300, columns - 400), []
    for radius in (60, 100, 160):
        outside = distance - radius
        noise = np.random.default_rng(radius).normal(0, 1, (600, 800, 3))
        disc = np.rint(np.where(outside < 0, 160, 18)[..., None] + noise).astype(np.uint8)
        levels = luma(enhance(disc))
        for away, far in ((outside, 120), (-outside, 0.75 * radius)):
            near = levels[(away >= 6) & (away <= 30)].mean()
            errors.append(100 * abs(near / levels[away > far].mean() - 1))
    return Figure("No halo: % off, the worst of three discs", max(errors), at_most=5)


def dimmed(photo: np.ndarray, stops: float) -> np.ndarray:
    """With less light by this many stops, through sRGB's curve."""
    levels = np.arange(256) / 255
    light = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92) / 2**stops
    levels = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return cv2.LUT(photo, np.rint(255 * levels).astype(np.uint8))


def series_stays_even(enhance: Enhance, good: list[np.ndarray]) -> Figure:
    rises = [
        np.diff([luma(enhance(dimmed(photo, third / 3))).mean() for third in range(13)]).max()
        for photo in good
    ]
    detail = f"worst of {len(rises)}: {max(rises):.1f}"
    return Figure("A series stays even: largest rise", np.median(rises), at_most=10, detail=detail)


def small_changes_stay_small(enhance: Enhance, dark: list[np.ndarray]) -> Iterator[Figure]:
    random, lamps, borders = np.random.default_rng(0), [], []
    for photo in dark:
        (height, width), plain = photo.shape[:2], luma(enhance(photo))
        rows, columns = np.ogrid[:height, :width]
        row, column = random.uniform(0.15, 0.85, 2) * (height, width)
        radius = np.sqrt(LAMP_SHARE * height * width / np.pi)
        radii = np.hypot(rows - row, columns - column) / radius
        lit = luma(enhance(np.where(radii[..., None] < 1, np.uint8([255, 240, 205]), photo)))
        lamps.append(lit[radii > 2].mean() / plain[radii > 2].mean())
        side = round(BORDER_SHARE * min(height, width))
        framed = np.pad(photo, [(side, side), (side, side), (0, 0)], constant_values=255)
        borders.append(luma(enhance(framed))[side:-side, side:-side].mean() / plain.mean())
    for name, ratios, most in (("A lamp", lamps, 5), ("A white border", borders, 15)):
        changes = 100 * np.abs(np.array(ratios) - 1)
        detail = f"median {np.median(changes):.1f}, worst of {len(changes)}: {changes.max():.1f}"
        yield Figure(
            f"{name} changes the rest: mean %", changes.mean(), at_most=most, detail=detail
        )
