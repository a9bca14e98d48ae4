"""What a model must and must not do to photos that have no reference.

docs/reference/quality.md defines each measure. Luma is on the 8-bit scale.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from figures import Figure

from lowlight_cli.evaluation import to_8_bits
from lowlight_cli.metrics import luma
from lowlight_cli.photos import find_photos, read_rgb

Enhance = Callable[[np.ndarray], np.ndarray]
Pair = tuple[np.ndarray, np.ndarray]  # a photo and its result

REDUCED = 480  # pixels on the longer side, at which lit areas are judged


def read_photos(*folders: Path) -> Iterator[np.ndarray]:
    for folder in folders:
        yield from (to_8_bits(read_rgb(path)) for path in find_photos(folder))


def is_night_scene(photo: np.ndarray) -> bool:
    levels = luma(photo)
    return bool(levels.mean() < 70 and np.percentile(levels, 99) > 180)


def is_backlit(photo: np.ndarray) -> bool:
    levels = luma(photo)
    return bool(np.mean(levels < 40) >= 0.25 and np.mean(levels > 170) >= 0.15)


def is_good(photo: np.ndarray) -> bool:
    return bool(luma(photo).mean() >= 90 and not is_backlit(photo))


def leaves_good_photos_alone(enhance: Enhance, good: list[np.ndarray]) -> Figure:
    share = 100 * np.mean([np.array_equal(enhance(photo), photo) for photo in good])
    return Figure("Leaves good photos alone: %", share, at_least=90, detail=f"of {len(good)}")


def _reduced(photo: np.ndarray) -> np.ndarray:
    scale = min(1, REDUCED / max(photo.shape))
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _blur(levels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(levels, (0, 0), sigma)


def _chroma(photo: np.ndarray, area: np.ndarray) -> float:
    lab = cv2.cvtColor(photo.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[area]
    return float(np.hypot(lab[:, 1], lab[:, 2]).mean() + 1)


def lit_area_changes(pairs: Iterable[Pair]) -> np.ndarray:
    """For each photo with a lit area: its rise, and the ratios of its contrast and its chroma."""
    changes = []
    for photos in ([_reduced(each) for each in pair] for pair in pairs):
        before, after = map(luma, photos)
        lit = (before > 80) & (_blur(before, 4.8) >= 110) & (_blur(before, 4.8) <= 210)
        if lit.mean() < 0.01:
            continue
        inner = lit & (cv2.distanceTransform((before >= 60).view(np.uint8), cv2.DIST_L2, 5) > 2)
        contrasts = [(levels - _blur(levels, 2.4))[inner].std() for levels in (before, after)]
        chromas = [_chroma(photo, lit) for photo in photos]
        rise = (after - before)[lit].mean()
        changes.append([rise, contrasts[1] / contrasts[0], chromas[1] / chromas[0]])
    return np.array(changes)


def lit_subjects(night: list[Pair]) -> Iterator[Figure]:
    rise, contrast, chroma = lit_area_changes(night).T
    yield Figure("Lit area's rise: median", np.median(rise), at_most=15, detail=f"of {len(rise)}")
    yield Figure("Lit area's rise: 90th percentile", np.percentile(rise, 90), at_most=25)
    yield from _median_and_tenth("Lit area's contrast", contrast, 0.88, 0.8)
    yield Figure("Lit area's chroma: 10th percentile", np.percentile(chroma, 10), at_least=0.9)


def night_behaviour(night: list[Pair]) -> Iterator[Figure]:
    """Shadows, highlights and darkening. A share of pixels is the mean of each scene's share."""
    lifts, blown, darkened = [], [], []
    for before, after in ([luma(each).ravel() for each in pair] for pair in night):
        darker_half = np.argpartition(before, before.size // 2)[: before.size // 2]
        if before[darker_half].any():  # pure black has no ratio
            lifts.append(after[darker_half].mean() / before[darker_half].mean())
        blown.append(100 * np.mean((before < 235) & (after >= 250)))
        darkened.append(100 * np.mean(before - after > 8))
    yield from _median_and_tenth("Lifts shadows", lifts, 3, 1.8)
    yield _mean_and_worst("Keeps highlights: % of pixels blown", blown, at_most=0.3)
    yield _mean_and_worst("Does not darken: % of pixels darkened", darkened, at_most=1)


def lifts_backlit_subjects(backlit: list[Pair]) -> Iterator[Figure]:
    levels = ([luma(each) for each in pair] for pair in backlit)
    lifts = [after[before < 40].mean() / before[before < 40].mean() for before, after in levels]
    yield from _median_and_tenth("Lifts backlit subjects", lifts, 2, 1.5)


def infrared_is_clear(infrared: list[Pair]) -> Iterator[Figure]:
    def without_banners(frame: np.ndarray) -> np.ndarray:
        return frame[len(frame) // 12 : -(len(frame) // 12)]

    pairs = [(without_banners(before), without_banners(after)) for before, after in infrared]
    contrast = lit_area_changes(pairs)[:, 1]
    yield Figure(
        "Infrared: median contrast", np.median(contrast), 0.95, detail=f"of {len(contrast)}"
    )
    darkest = max(np.percentile(luma(after), 1) for _, after in pairs)
    yield Figure("Infrared: 1st percentile, the worst frame", darkest, at_most=25)


def grey_stays_grey(enhance: Enhance, scenes: list[np.ndarray]) -> Iterator[Figure]:
    greys = [np.dstack([np.rint(luma(scene)).astype(np.uint8)] * 3) for scene in scenes]
    yield tint("Grey stays grey: night scenes made grey", ((g, enhance(g)) for g in greys))
    marked = map(_with_logo, greys)
    yield tint("Grey stays grey: the same with a logo", ((g, enhance(g)) for g in marked))


def tint(name: str, pairs: Iterable[Pair]) -> Figure:
    """Over the pixels that were grey, the output's largest channel minus its smallest."""
    tints = [float(_spread(after)[_spread(before) == 0].mean()) for before, after in pairs]
    return _mean_and_worst(name, tints, at_most=0.5)


def black_stays_black(enhance: Enhance, folder: Path) -> Iterator[Figure]:
    for path in find_photos(folder):
        levels = luma(enhance(to_8_bits(read_rgb(path))))
        yield Figure(
            f"Black stays black: {path.stem}, 1st percentile",
            float(np.percentile(levels, 1)),
            at_most=25,
            detail=f"mean luma {levels.mean():.0f}; judge what is visible on the fullres sheets",
        )


def _median_and_tenth(name: str, values: list[float], median: float, tenth: float) -> list[Figure]:
    return [
        Figure(f"{name}: median", np.median(values), median, detail=f"of {len(values)}"),
        Figure(f"{name}: 10th percentile", np.percentile(values, 10), tenth),
    ]


def _mean_and_worst(name: str, values: list[float], at_most: float) -> Figure:
    detail = f"worst of {len(values)}: {max(values):.3f}"
    return Figure(name, float(np.mean(values)), at_most=at_most, detail=detail)


def _with_logo(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape[:2]
    marked = grey.copy()
    marked[-height // 12 :, -width // 6 :] = (240, 130, 20)
    return marked


def _spread(photo: np.ndarray) -> np.ndarray:
    return np.ptp(np.ascontiguousarray(photo.transpose(2, 0, 1)), axis=0)
