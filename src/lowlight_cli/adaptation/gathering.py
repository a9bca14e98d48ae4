"""Reading a sample of the photos into `Evidence`, and leaving out what would mislead."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.adaptation.alignment import align
from lowlight_cli.adaptation.evidence import SIDE, Evidence, noise_patches
from lowlight_cli.adaptation.folders import Sources, Tell
from lowlight_cli.cores import usable_cores
from lowlight_cli.datasets import Pair
from lowlight_cli.errors import DatasetError, PhotoError
from lowlight_cli.model.pictures import luma
from lowlight_cli.photos import read_rgb
from lowlight_cli.runtime.arrays import thumbnail

MOST_UNPAIRED, MOST_PAIRS = 40, 100
MOST_OPENED = 1000  # in search of them
MOST_READERS = 4  # each holds a whole photo
# Mean lumas. Pairs may be lighter, since a reference shows what even such a photo needs.
DAYLIGHT, DAYLIGHT_IN_PAIRS, TOO_DARK_TO_LIKE = 90 / 255, 128 / 255, 55 / 255

Item = TypeVar("Item")


@dataclass(frozen=True)
class _Shot:
    path: Path
    picture: Tensor
    noise: Tensor | None = None
    reference: Tensor | None = None


def _read_dark(pair: Pair) -> _Shot | None:
    pixels = read_rgb(pair.low)  # whole: a reduced JPEG has lost its noise, and rounds its black
    dark = thumbnail(pixels, SIDE)
    if luma(dark).mean() >= (DAYLIGHT if pair.high is None else DAYLIGHT_IN_PAIRS):
        return None
    if dark.max() - dark.min() < 0.5 / 255:
        raise PhotoError(f"{pair.low}: it is blank")
    if pair.high is None:
        return _Shot(pair.low, dark, noise_patches(pixels))
    reference = align(dark, thumbnail(read_rgb(pair.high, at_least=2 * SIDE), SIDE))
    if reference is None:
        raise PhotoError(f"{pair.low}: its reference {pair.high} does not show the same view")
    if luma(reference).mean() < 0.7 * luma(dark).mean():
        raise PhotoError(f"{pair.low}: its reference {pair.high} is darker; are they swapped?")
    return _Shot(pair.low, dark, noise_patches(pixels), reference)


def _read_liked(path: Path) -> _Shot | None:
    picture = thumbnail(read_rgb(path, at_least=2 * SIDE), SIDE)
    return _Shot(path, picture) if luma(picture).mean() >= TOO_DARK_TO_LIKE else None


def _sample(
    items: Sequence[Item], read: Callable[[Item], _Shot | None], most: int, unfit: str, tell: Tell
) -> list[_Shot]:
    """Up to `most` shots from all over the list. `read` gives None for one that is `unfit`."""

    def attempt(item: Item) -> _Shot | PhotoError | None:
        try:
            return read(item)
        except PhotoError as error:
            return error

    order = np.random.default_rng(0).permutation(len(items))[: max(most, MOST_OPENED)]
    shots: list[_Shot] = []
    opened = left_out = 0
    pool = ThreadPoolExecutor(
        min(usable_cores(), MOST_READERS), "read", torch.set_num_threads, (1,)
    )
    with pool:
        while len(batch := order[opened : opened + most - len(shots)]):
            opened += len(batch)
            for result in pool.map(attempt, [items[index] for index in batch]):
                if isinstance(result, PhotoError):
                    tell(f"passed over {result}")
                elif result is None:
                    left_out += 1
                else:
                    shots.append(result)
    if not shots:
        among = f" among the {opened} opened" if opened < len(items) else ""
        reason = f"the photos are {unfit}" if left_out else "no photo is usable"
        raise DatasetError(f"nothing to learn from{among}: {reason}")
    if left_out:
        tell(f"left out {left_out} of {opened} photos as {unfit}")
    if opened < len(items):
        tell(f"sampled {len(shots)} of {len(items)} photos")
    return sorted(shots, key=lambda shot: shot.path)


def gather(sources: Sources, tell: Tell, most: int | None = None) -> tuple[Evidence, list[Path]]:
    """The evidence, and the dark photos that went into it. `most` overrides the sample's size."""
    most = most or (MOST_UNPAIRED if sources.pairs[0].high is None else MOST_PAIRS)
    torch.get_num_threads()  # fixes this thread's count before the readers set theirs
    shots = _sample(sources.pairs, _read_dark, most, "well lit already", tell)
    references = [shot.reference for shot in shots if shot.reference is not None]
    liked = (
        _sample(sources.like, _read_liked, most, "too dark for --like", tell)
        if sources.like
        else []
    )
    evidence = Evidence(
        torch.cat([shot.picture for shot in shots]),
        torch.cat([shot.noise for shot in shots if shot.noise is not None]),
        torch.cat(references) if references else None,
        torch.cat([shot.picture for shot in liked]) if liked else None,
    )
    # Rounded as the scene file will hold it, so that a refit starts from the very same values.
    return Evidence.from_stored(evidence.stored()), [shot.path for shot in shots]
