"""The splits that the adaptation benchmark uses, and the faults that it gives their photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lowlight_cli.datasets import Pair, open_dataset
from lowlight_cli.datasets.locations import group_locations
from lowlight_cli.photos import read_rgb

PHOTOS = 10
FIVEK_SCORED = 34  # a split's share of the 100 test pairs

Fault = Callable[[np.ndarray, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Split:
    seed: int
    adapt_on: list[Pair]
    score_on: list[Pair]


def _drawn(pairs: Sequence[Pair], count: int, seed: int) -> list[Pair]:
    return [pairs[i] for i in np.random.default_rng(seed).permutation(len(pairs))[:count]]


def _pairs(folder: Path, split: str = "test") -> list[Pair]:
    return open_dataset(str(folder.absolute()), split=split).pairs


def split_sets(shared: Path, seeds: range) -> dict[str, list[Split]]:
    """Ten pairs to adapt on, and pairs from other locations to score."""
    lsrw, lom = _pairs(shared / "lsrw-huawei"), _pairs(shared / "lom")
    train, test = (_pairs(shared / "fivek", split) for split in ("train", "test"))
    locations = group_locations([read_rgb(pair.high) for pair in lsrw])
    rooms = sorted({pair.name.partition("_")[0] for pair in lom})
    splits: dict[str, list[Split]] = {"LSRW Huawei": [], "LOM": [], "FiveK": []}
    for seed in seeds:
        rank = np.random.default_rng(seed).permutation(max(locations) + 1)[locations]
        first = rank <= np.sort(rank)[PHOTOS - 1]
        sides = ([p for p, at in zip(lsrw, first, strict=True) if at == s] for s in (True, False))
        splits["LSRW Huawei"].append(Split(seed, *sides))
        room = [pair for pair in lom if pair.name.startswith(rooms[seed % len(rooms)])]
        others = [pair for pair in lom if pair not in room]
        splits["LOM"].append(Split(seed, _drawn(others, PHOTOS, seed), room))
        scored = _drawn(test, FIVEK_SCORED, seed)
        splits["FiveK"].append(Split(seed, _drawn(train, PHOTOS, seed), scored))
    return splits


def black_offsets(seed: int) -> Fault:
    camera = np.random.default_rng([seed, 1])
    offsets, noise = camera.uniform(2, 10, 3), camera.uniform(1, 3)
    return lambda photo, random: photo + offsets + random.normal(0, noise, photo.shape)


def vignetting(seed: int) -> Fault:
    corner_loss = np.random.default_rng([seed, 2]).uniform(0.35, 0.6)

    def fault(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
        rows, columns = (np.linspace(-1, 1, size) ** 2 / 2 for size in photo.shape[:2])
        return photo * (1 - corner_loss * (rows[:, None] + columns))[..., None]

    return fault


def row_noise(seed: int) -> Fault:
    spread = np.random.default_rng([seed, 3]).uniform(1, 3)
    return lambda photo, random: photo + random.normal(0, spread, (len(photo), 1, 1))
