"""Reading a sample of the photos into `Evidence`, and leaving out what would mislead."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lowlight_cli.adaptation.alignment import align
from lowlight_cli.adaptation.camera import VISIBLE_ROW_NOISE
from lowlight_cli.adaptation.crops import AlignablePicture, PairedCrop, burst_crops, paired_crops
from lowlight_cli.adaptation.evidence import SIDE, Evidence, noise_patches
from lowlight_cli.adaptation.folders import Sources, Tell
from lowlight_cli.adaptation.locations import views_of
from lowlight_cli.adaptation.stills import Still
from lowlight_cli.cores import usable_cores
from lowlight_cli.errors import DatasetError, PhotoError
from lowlight_cli.model.pictures import luma
from lowlight_cli.photos import read_rgb
from lowlight_cli.photos.photo import upright
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.runtime.stripes import measure_row_noise, row_offsets, without_offsets

MOST_UNPAIRED, MOST_PAIRS = 40, 100
MOST_OPENED = 1000  # in search of them
CROPS = 240  # at full size, from all photos together
MOST_BURSTS, MOST_FRAMES, BURST_BYTES = 4, 8, 320 << 20
MOST_READERS = 4  # each holds a whole photo
# Mean lumas. Pairs may be lighter, since a reference shows what even such a photo needs.
DAYLIGHT, DAYLIGHT_IN_PAIRS, TOO_DARK_TO_LIKE = 90 / 255, 128 / 255, 55 / 255

Advance = Callable[[float], None]
"""Told each further share of the work that is done."""


@dataclass(frozen=True)
class _Shot:
    still: Still
    picture: Tensor
    noise: Tensor | None = None
    row_noise: float = 0
    reference: Tensor | None = None
    crops: Sequence[PairedCrop] = ()
    size: int = 0  # in bytes


def _without_row_noise(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """As the restorer will see a photo, and the deviation that its rows had."""
    if (deviation := measure_row_noise(pixels)) < VISIBLE_ROW_NOISE:
        return pixels, deviation
    return without_offsets(pixels, row_offsets(pixels, deviation)), deviation


def _stacked(crops: Iterable[np.ndarray]) -> Tensor | None:
    found = [torch.from_numpy(crop).permute(2, 0, 1) for crop in crops]
    return torch.stack(found) if found else None


def _read_dark(crops: int, still: Still) -> _Shot | None:
    pixels, orientation = still.read()
    dark = thumbnail(pixels, SIDE)
    if luma(dark).mean() >= (DAYLIGHT if still.reference is None else DAYLIGHT_IN_PAIRS):
        return None
    if dark.max() - dark.min() < 0.5 / 255:
        raise PhotoError(f"{still.path}: it is blank")
    pixels, row_noise = _without_row_noise(pixels)
    shot = _Shot(still, dark, noise_patches(pixels), row_noise, size=pixels.nbytes)
    if still.reference is None:
        return shot
    bright = upright(read_rgb(still.reference), {6: 8, 8: 6}.get(orientation, orientation))
    if (reference := align(dark, thumbnail(bright, SIDE))) is None:
        raise PhotoError(
            f"{still.path}: its reference {still.reference} does not show the same view"
        )
    if luma(reference).mean() < 0.7 * luma(dark).mean():
        raise PhotoError(
            f"{still.path}: its reference {still.reference} is darker; are they swapped?"
        )
    return replace(shot, reference=reference, crops=[*paired_crops(pixels, bright, crops)])


def _bursts(shots: list[_Shot]) -> list[list[_Shot]]:
    """The longest few runs of photos with one layout, each of as many as fit in memory."""
    layouts = views_of(torch.cat([shot.picture for shot in shots])).tolist()
    runs = defaultdict(list)
    for layout, shot in zip(layouts, shots, strict=True):
        runs[layout, shot.size].append(shot)
    longest = sorted((it for it in runs.values() if len(it) > 1), key=len, reverse=True)
    return [
        run[: min(MOST_FRAMES, max(2, BURST_BYTES // run[0].size))] for run in longest[:MOST_BURSTS]
    ]


def _read_bursts(shots: list[_Shot], pool: ThreadPoolExecutor) -> Tensor | None:
    def frame(shot: _Shot) -> AlignablePicture:
        return AlignablePicture(_without_row_noise(shot.still.read()[0])[0])

    bursts = _bursts(shots)
    return _stacked(
        crop
        for burst in bursts
        for crop in burst_crops([*pool.map(frame, burst)], CROPS // len(bursts))
    )


def _read_liked(path: Path) -> _Shot | None:
    picture = thumbnail(read_rgb(path, at_least=2 * SIDE), SIDE)
    return _Shot(Still(path), picture) if luma(picture).mean() >= TOO_DARK_TO_LIKE else None


def _sample[Item](
    items: Sequence[Item],
    read: Callable[[Item], _Shot | None],
    most: int,
    unfit: str,
    tell: Tell,
    pool: ThreadPoolExecutor,
) -> list[_Shot]:
    """Up to `most` shots from all over the list. `read` gives None for one that is `unfit`."""

    def attempt(item: Item) -> _Shot | PhotoError | None:
        try:
            return read(item)
        except PhotoError as error:
            return error

    order = np.random.default_rng(0).permutation(len(items))[: max(most, MOST_OPENED)]
    shots: list[_Shot] = []
    opened, left_out, told = 0, 0, set[str]()
    while len(batch := order[opened : opened + most - len(shots)]):
        opened += len(batch)
        for result in pool.map(attempt, [items[index] for index in batch]):
            if isinstance(result, PhotoError):
                if str(result) not in told:  # a clip fails at each of its frames
                    tell(f"passed over {result}")
                told.add(str(result))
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
    return sorted(shots, key=lambda shot: (shot.still.path, shot.still.moment))


def gather(
    sources: Sources, tell: Tell, advance: Advance = lambda _: None, effort: float = 1
) -> tuple[Evidence, list[Still]]:
    """The evidence, and the dark photos that went into it. `effort` multiplies the sample."""
    stills = [Still(pair.low, None, pair.high) for pair in sources.pairs]
    stills += [still for clip in sources.clips for still in Still.of_clip(clip)]
    is_paired = stills[0].reference is not None
    most = round(effort * (MOST_PAIRS if is_paired else MOST_UNPAIRED))
    count = min(most, len(stills))

    def read(still: Still) -> _Shot | None:
        advance(1 / count)
        return _read_dark(ceil(effort * CROPS / count), still)

    torch.get_num_threads()  # fixes this thread's count before the readers set theirs
    readers = min(usable_cores(), MOST_READERS)
    with ThreadPoolExecutor(readers, "read", torch.set_num_threads, (1,)) as pool:
        shots = _sample(stills, read, most, "well lit already", tell, pool)
        unfit = "too dark for --like"
        liked = _sample(sources.like, _read_liked, most, unfit, tell, pool) if sources.like else []
        in_bursts = None if is_paired else _read_bursts(shots, pool)

    def joined(parts: Iterable[Tensor | None]) -> Tensor | None:
        present = [part for part in parts if part is not None]
        return torch.cat(present) if present else None

    places = [
        [(number + 0.5) / len(shots), *crop.box]
        for number, shot in enumerate(shots)
        for crop in shot.crops
    ]
    evidence = Evidence(
        torch.cat([shot.picture for shot in shots]),
        torch.cat([shot.noise for shot in shots if shot.noise is not None]),
        joined(shot.reference for shot in shots),
        joined(shot.picture for shot in liked),
        _stacked(crop.pixels for shot in shots for crop in shot.crops),
        in_bursts,
        torch.tensor([shot.row_noise / 255 for shot in shots]),
        torch.tensor(places, dtype=torch.float32) if places else None,
    )
    # Rounded as the scene file will hold it, so that a refit starts from the very same values.
    return Evidence.from_stored(evidence.stored()), [shot.still for shot in shots]
