"""Pairs of a dark photo and its reference, matched by name and never by position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lowlight_cli.errors import DatasetError
from lowlight_cli.photos import find_photos, read_rgb

LOW_WORDS = "low|lowlight|input|dark|lq|noisy"
HIGH_WORDS = "high|normal|normallight|target|gt|groundtruth|reference|ref|bright|hq|expertc"


@dataclass(frozen=True)
class Pair:
    """A dark photo and, where there is one, its well-exposed reference."""

    name: str
    low: Path
    high: Path | None


def read_pair(pair: Pair) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels of both photos, which must be of one size."""
    low = read_rgb(pair.low)
    return low, None if pair.high is None else read_partner(pair.high, pair.low, low)


def read_partner(partner: Path, photo: Path, photo_pixels: np.ndarray) -> np.ndarray:
    """The pixels of `partner`, which must line up with those of `photo`."""
    pixels = read_rgb(partner)
    if pixels.shape != photo_pixels.shape:
        raise DatasetError(
            f"{photo} is {_size(photo_pixels)} but its partner {partner} is {_size(pixels)}; "
            "the two must be the same size"
        )
    return pixels


def pair_folders(low_dir: Path, high_dir: Path) -> list[Pair]:
    """Pair the photos of two folders by name. Their sizes are not looked at."""
    for folder in (low_dir, high_dir):
        if not folder.is_dir():
            raise DatasetError(f"{folder} is not a folder")
    lows = list(find_photos(low_dir))
    if not lows:
        raise DatasetError(f"{low_dir} holds no photos")
    partners = pair_photos(lows, list(find_photos(high_dir)))
    return [Pair(low.name, low, high) for low, high in partners.items()]


def pair_photos(lows: Sequence[Path], highs: Sequence[Path]) -> dict[Path, Path]:
    """Give every dark photo its reference, or name those on either side that have no partner."""
    partners = match_names(lows, highs)
    taken = set(partners.values())
    alone = {
        "no reference for": [low for low in lows if low not in partners],
        "no dark photo for": [high for high in highs if high not in taken],
    }
    if problems := [f"{lack} {name_some(paths)}" for lack, paths in alone.items() if paths]:
        raise DatasetError(
            f"{'; '.join(problems)}. Partners have the same name: add, rename or remove these"
        )
    return {low: partners[low] for low in lows}


def match_names(photos: Sequence[Path], candidates: Sequence[Path]) -> dict[Path, Path]:
    """Match by whole name, then without the extension, then without words such as 'low'."""
    matches: dict[Path, Path] = {}
    for key in (_whole_name, _stem, bare_stem):
        taken = set(matches.values())
        offered = _grouped((path for path in candidates if path not in taken), key)
        for name, wanting in _grouped((p for p in photos if p not in matches), key).items():
            if name not in offered:
                continue
            if len(wanting) > 1 or len(offered[name]) > 1:
                raise DatasetError(
                    f"cannot tell which of {name_some(wanting + offered[name])} belong together; "
                    "keep one of each name"
                )
            matches[wanting[0]] = offered[name][0]
    return matches


def is_marked(path: Path, words: str) -> bool:
    """Whether a file's name starts or ends with one of the words, as `low00690.png` does."""
    return re.search(_mark(words), _stem(path)) is not None


def name_some(things: Sequence[object], limit: int = 5) -> str:
    """The first few of a list that may be long."""
    rest = f" and {len(things) - limit} more" if len(things) > limit else ""
    return ", ".join(map(str, things[:limit])) + rest


def _mark(words: str) -> str:
    return rf"^(?:{words})(?![a-z])[ _.-]*|[ _.-]*(?<![a-z])(?:{words})$"


def _whole_name(path: Path) -> str:
    # macOS stores accents decomposed, so equal-looking names can differ in their bytes.
    return unicodedata.normalize("NFC", path.name)


def _stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem).casefold()


def bare_stem(path: Path) -> str:
    """What partners' names share: no extension, letter case, or word such as 'low'."""
    return re.sub(_mark(f"{LOW_WORDS}|{HIGH_WORDS}|enhanced|output|result"), "", _stem(path))


def _grouped(paths: Iterable[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups


def _size(pixels: np.ndarray) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"
