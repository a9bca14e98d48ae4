"""Where the pictures that get scored come from. No method is ever shown a reference."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from lowlight_cli.datasets import Dataset
from lowlight_cli.datasets.pairs import match_names, name_some, read_partner
from lowlight_cli.errors import DatasetError
from lowlight_cli.photos import find_photos
from lowlight_cli.photos.photo import upright
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.working import change_photo, model_view
from lowlight_cli.photos.writing import encode


@dataclass(frozen=True)
class Method:
    """One row of the table. `output` maps a dark photo's path and pixels to the result."""

    label: str
    output: Callable[[Path, np.ndarray], np.ndarray]


UNTOUCHED = Method("untouched input", lambda _, pixels: pixels)


def enhancing(label: str, enhance: Callable[[np.ndarray], np.ndarray]) -> Method:
    """Any function from an RGB array to one of the same size and type.

    It is scored on what `enhance --format png` would write, by taking the same steps: the result
    depends on a file's orientation, profile and transparency, which its plain pixels have lost.
    """

    def change_in_place(view: np.ndarray) -> bool:
        result = enhance(view.copy())
        if (result.shape, result.dtype) != (view.shape, view.dtype):
            raise ValueError(
                f"{label} turned {view.shape} {view.dtype} into {result.shape} {result.dtype}"
            )
        changed = not np.array_equal(result, view)
        view[...] = result
        return changed

    def output(path: Path, _: np.ndarray) -> np.ndarray:
        photo = decode(path.read_bytes(), path)
        photo.other_views.clear()  # of a stereo JPEG, only the first view is scored
        change_photo(photo, change_in_place)
        written = decode(encode(photo, "PNG", strip_metadata=True), path.with_suffix(".png"))
        return upright(model_view(written), written.orientation)

    return Method(label, output)


def saved_outputs(folder: Path, dataset: Dataset) -> Method:
    """Another tool's results, found by the names of the dark photos."""
    if not folder.is_dir():
        raise DatasetError(f"--outputs {folder} is not a folder")
    by_place: dict[tuple[Path, Path], list[Path]] = defaultdict(list)
    for pair in dataset.pairs:
        mirrored = folder / pair.low.parent.relative_to(dataset.root)
        by_place[mirrored, folder / Path(pair.name).parent].append(pair.low)
    results: dict[Path, Path] = {}
    for (mirrored, flat), lows in by_place.items():
        place = mirrored if mirrored.is_dir() else flat
        results |= _match_results(lows, find_photos(place) if place.is_dir() else [])
    if missing := [pair.name for pair in dataset.pairs if pair.low not in results]:
        raise DatasetError(
            f"{folder} has no result for {name_some(missing)}; name each as its dark photo"
        )
    return Method(
        f"outputs in {folder.resolve().name}",
        lambda low, pixels: read_partner(results[low], low, pixels),
    )


def side_by_side(folders: list[Path], dataset: Dataset) -> list[Method]:
    """`saved_outputs` of each, labelled with as much of its path as tells it from the others."""
    paths = [folder.resolve().parts for folder in folders]
    depth = next(n for n in count(1) if len({it[-n:] for it in paths}) == len(set(paths)))
    return [
        replace(saved_outputs(folder, dataset), label=f"outputs in {Path(*parts[-depth:])}")
        for folder, parts in zip(folders, paths, strict=True)
    ]


def _match_results(lows: list[Path], files: list[Path]) -> dict[Path, Path]:
    results = match_names(lows, files)
    # Tools often save a copy of the input as 1.png beside 1_enhanced.png.
    if duplicates := match_names(lows, sorted(set(files) - set(results.values()))):
        low, rival = next(iter(duplicates.items()))
        raise DatasetError(
            f"both {results[low]} and {rival} could be the result for {low.name}; keep one"
        )
    return results
