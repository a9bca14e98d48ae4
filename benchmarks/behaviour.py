"""What a model must and must not do to photos that have no reference.

Luma is 0.299 R + 0.587 G + 0.114 B on the 8-bit scale. A night scene has a mean luma under 70 and
a 99th percentile over 180.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from figures import Figure

from lowlight_cli.evaluation import to_8_bits
from lowlight_cli.metrics import luma, psnr
from lowlight_cli.photos import find_photos, read_rgb

Enhance = Callable[[np.ndarray], np.ndarray]


def read_photos(*folders: Path) -> Iterator[np.ndarray]:
    for folder in folders:
        yield from (to_8_bits(read_rgb(path)) for path in find_photos(folder))


def is_night_scene(photo: np.ndarray) -> bool:
    levels = luma(photo)
    return bool(levels.mean() < 70 and np.percentile(levels, 99) > 180)


def leaves_good_photos_alone(enhance: Enhance, photos: Iterable[np.ndarray]) -> Figure:
    scores = [psnr(enhance(photo), photo) for photo in photos if luma(photo).mean() >= 90]
    detail = f"{len(scores)} photos, {np.isinf(scores).sum()} unchanged, worst {min(scores):.2f}"
    name = "Leaves good photos alone: median PSNR"
    return Figure(name, float(np.median(scores)), at_least=35, detail=detail)


def night_behaviour(enhance: Enhance, scenes: list[np.ndarray]) -> list[Figure]:
    """Shadows, highlights and darkening. A share of pixels is the mean of each scene's share."""
    lifts, blown, darkened = [], [], []
    for scene in scenes:
        before, after = luma(scene).ravel(), luma(enhance(scene)).ravel()
        darker_half = np.argpartition(before, before.size // 2)[: before.size // 2]
        if before[darker_half].any():  # pure black has no ratio
            lifts.append(after[darker_half].mean() / before[darker_half].mean())
        blown.append(100 * np.mean((before < 235) & (after >= 250)))
        darkened.append(100 * np.mean(before - after > 8))
    count = f"{len(lifts)} of {len(scenes)} night scenes; the rest are half pure black"
    return [
        Figure("Lifts shadows: median", float(np.median(lifts)), at_least=3, detail=count),
        Figure("Lifts shadows: 10th percentile", float(np.percentile(lifts, 10)), at_least=1.8),
        _mean_and_worst("Keeps highlights: % of pixels blown", blown, at_most=0.3),
        _mean_and_worst("Does not darken: % of pixels darkened", darkened, at_most=1),
    ]


def grey_stays_grey(
    enhance: Enhance, scenes: list[np.ndarray], infrared: Iterable[np.ndarray]
) -> list[Figure]:
    greys = [np.dstack([np.rint(luma(scene)).astype(np.uint8)] * 3) for scene in scenes]
    inputs = {
        "night scenes made grey": greys,
        "the same with a logo": map(_with_logo, greys),
        "trail camera": infrared,
    }
    return [
        _mean_and_worst(
            f"Grey stays grey: {name}", [_tint(enhance, photo) for photo in photos], at_most=0.5
        )
        for name, photos in inputs.items()
    ]


def black_stays_black(enhance: Enhance, folder: Path) -> Iterator[Figure]:
    for path in find_photos(folder):
        levels = luma(enhance(to_8_bits(read_rgb(path))))
        yield Figure(
            f"Black stays black: {path.stem}, 1st percentile",
            float(np.percentile(levels, 1)),
            at_most=25,
            detail=f"mean luma {levels.mean():.0f}; judge what is visible on the fullres sheets",
        )


def _mean_and_worst(name: str, values: list[float], at_most: float) -> Figure:
    detail = f"worst of {len(values)}: {max(values):.3f}"
    return Figure(name, float(np.mean(values)), at_most=at_most, detail=detail)


def _with_logo(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape[:2]
    marked = grey.copy()
    marked[-height // 12 :, -width // 6 :] = (240, 130, 20)
    return marked


def _tint(enhance: Enhance, photo: np.ndarray) -> float:
    """Over the pixels that were grey, the output's largest channel minus its smallest."""
    return float(_spread(enhance(photo))[_spread(photo) == 0].mean())


def _spread(photo: np.ndarray) -> np.ndarray:
    return np.ptp(np.ascontiguousarray(photo.transpose(2, 0, 1)), axis=0)
