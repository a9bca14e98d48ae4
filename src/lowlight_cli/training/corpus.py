"""The photos that `learn` trains on, shrunk to what it needs and split by location."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from lowlight_cli.cores import usable_cores
from lowlight_cli.datasets import Dataset, Pair, open_dataset, read_pair
from lowlight_cli.datasets.locations import group_locations
from lowlight_cli.errors import DatasetError, PhotoError
from lowlight_cli.model.pictures import luma
from lowlight_cli.runtime.arrays import thumbnail, to_tensor
from lowlight_cli.runtime.pixels import padded_to

VIEW = 144  # a whole frame, from which thumbnails are cropped
CROP = 192  # a piece at the photo's own scale, from which patches are cropped
CROPS_PER_PHOTO = 3
MOST_PHOTOS = 2000  # from one source; a larger one is sampled, which bounds the memory
HELD_OUT = 0.08
CLEAN_LUMA = (85 / 255, 175 / 255)


@dataclass(frozen=True)
class Shots:
    """Pictures of one source. Pairs have six channels, the dark photo first; clean photos three."""

    views: Tensor  # n, channels, VIEW, VIEW; float16
    crops: Tensor  # m, channels, CROP, CROP; uint8
    locations: Tensor  # n

    def to(self, device: str) -> Shots:
        return Shots(self.views.to(device), self.crops.to(device), self.locations.to(device))


@dataclass(frozen=True)
class Corpus:
    paired: dict[str, Shots]
    clean: Shots  # well-exposed photos, the pairs' references among them
    unpaired: Shots | None = None  # photos in any light, which the rule renders
    real_share: float = 0.4  # of the pictures or scenes drawn; the rest are simulated

    def to(self, device: str) -> Corpus:
        paired = {name: shots.to(device) for name, shots in self.paired.items()}
        unpaired = self.unpaired and self.unpaired.to(device)
        return Corpus(paired, self.clean.to(device), unpaired, self.real_share)


def _crops(pictures: list[np.ndarray], random: np.random.Generator) -> Tensor:
    if len(pictures) == 1:  # shrinking hides a clean photo's own grain and JPEG blocks
        scale = min(1.0, max(random.uniform(0.6, 1), CROP / min(pictures[0].shape[:2])))
        pictures = [cv2.resize(pictures[0], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)]
    pictures = [padded_to(picture, CROP) for picture in pictures]
    height, width = pictures[0].shape[:2]
    count = int(np.clip(round(height * width / CROP**2), 1, CROPS_PER_PHOTO))
    tops = random.integers(0, height - CROP + 1, count)
    lefts = ((np.arange(count) + random.random(count)) / count * (width - CROP)).astype(int)
    crops = [
        torch.cat([to_tensor(p[top : top + CROP, left : left + CROP]) for p in pictures], 1)
        for top, left in zip(tops, lefts, strict=True)
    ]
    return (255 * torch.cat(crops)).round().byte()


def _is_well_exposed(view: Tensor) -> bool:
    return CLEAN_LUMA[0] <= luma(view[:, -3:].float()).mean().item() <= CLEAN_LUMA[1]


Sample = tuple[Tensor, Tensor]  # one view and its crops


def _read_source(
    pairs: Sequence[Pair], with_crops: bool, tell: Callable[[str], None]
) -> list[Sample]:
    def read(index: int) -> Sample | None:
        try:
            pictures = [picture for picture in read_pair(pairs[index]) if picture is not None]
        except PhotoError as error:
            tell(f"passed over {error}")
            return None
        view = torch.cat([thumbnail(picture, VIEW) for picture in pictures], 1).half()
        if not with_crops:
            return view, torch.empty(0, view.shape[1], CROP, CROP, dtype=torch.uint8)
        return view, _crops(pictures, np.random.default_rng(index))

    chosen = np.unique(np.linspace(0, len(pairs) - 1, min(len(pairs), MOST_PHOTOS)).astype(int))
    with ThreadPoolExecutor(usable_cores()) as pool:
        return [photo for photo in pool.map(read, chosen) if photo is not None]


def _split(photos: list[Sample]) -> list[list[tuple[Sample, int]]]:
    """The photos to train on and those held out, each with its location. No seed changes this."""
    locations = group_locations([view[0, -3:].permute(1, 2, 0).numpy() for view, _ in photos])
    count = max(locations) + 1
    held = set(np.random.default_rng(0).permutation(count)[: max(1, round(HELD_OUT * count))])
    placed = list(zip(photos, locations, strict=True))
    return [[item for item in placed if (item[1] in held) == wanted] for wanted in (False, True)]


def _stack(placed: list[tuple[Sample, int]], channels: int) -> Shots:
    return Shots(
        torch.cat([view[:, -channels:] for (view, _), _ in placed]),
        torch.cat([crops[:, -channels:] for (_, crops), _ in placed]),
        torch.tensor([location for _, location in placed]),
    )


@dataclass(frozen=True)
class TrainingFiles:
    paired: dict[str, list[Pair]]
    clean: list[Path]
    unpaired: list[Path]


def open_sources(
    datasets: Sequence[Dataset], clean: Sequence[Path], unpaired: Sequence[Path]
) -> TrainingFiles:
    """The training pairs of each data set, and the other photos. No test folder is read."""
    paired: dict[str, list[Pair]] = {}
    for dataset in {it.root: it for it in datasets}.values():
        paired[str(dataset.root) if dataset.name in paired else dataset.name] = dataset.pairs

    def pairs_in(folders: Sequence[Path]) -> list[Pair]:
        opened = (open_dataset(str(folder.absolute()), split="train") for folder in folders)
        return [pair for dataset in opened for pair in dataset.pairs]

    return TrainingFiles(
        paired,
        [pair.high or pair.low for pair in pairs_in(clean)],
        [pair.low for pair in pairs_in(unpaired)],
    )


def load_corpus(
    sources: TrainingFiles,
    with_crops: bool,
    tell: Callable[[str], None],
) -> tuple[Corpus, Corpus]:
    """The part to train on, and the part held out for validation."""
    splits = {}
    for name, pairs in sources.paired.items():
        if any(pair.high is None for pair in pairs):
            raise DatasetError(f"{name} has no references; pass well-exposed photos as --clean")
        photos = _read_source(pairs, with_crops, tell)
        if not photos or not all(parts := _split(photos)):
            raise DatasetError(f"{name} needs pairs from two locations or more, to hold one out")
        splits[name] = parts

    photos = _read_source([Pair(path.name, path, None) for path in sources.clean], with_crops, tell)
    good = [photo for photo in photos if _is_well_exposed(photo[0])]
    if len(good) < len(photos):
        tell(f"left out {len(photos) - len(good)} clean photos that are too dark or too bright")
    split_sources = [*splits.values(), *([_split(good)] if good else [])]
    found = _read_source([Pair(path.name, path, None) for path in sources.unpaired], False, tell)
    unpaired = _split(found) if found else ([], [])
    if not unpaired[0]:  # a single location is trained on, and nothing of it held out
        unpaired = unpaired[1], []

    corpora = []
    for part in (0, 1):
        everything = [item for source in split_sources for item in source[part]]
        if not everything:
            raise DatasetError("--clean needs well-exposed photos of two locations or more")
        exposed = [item for item in everything if _is_well_exposed(item[0][0])] or everything
        paired = {name: _stack(parts[part], 6) for name, parts in splits.items()}
        in_any_light = _stack(unpaired[part], 3) if unpaired[part] else None
        corpora.append(Corpus(paired, _stack(exposed, 3), in_any_light))
    return corpora[0], corpora[1]
