"""Reading a data set's folder tree: which photos are dark, which references, and of which split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from lowlight_cli.datasets.pairs import (
    HIGH_WORDS,
    LOW_WORDS,
    Pair,
    is_marked,
    match_names,
    pair_photos,
)
from lowlight_cli.errors import DatasetError
from lowlight_cli.photos import find_photos

Split = Literal["train", "test"]
WHOLE_FOLDER = "whole folder"

_SPLITS = {
    "train": r"train(ing)?(set|data)?\d*|our485",
    "test": r"(test(ing)?|eval(uation)?)(set|data)?\d*",
    "validation": r"val(id|idation)?(set|data)?\d*",
}
# Many copies of LOL call its test folder 'val', so that is held out of training too.
_HELD_OUT = ("test", "validation")
_ROLES = {"low": LOW_WORDS, "high": HIGH_WORDS}
_FILLER = r"set|data|dataset|images?|imgs?|photos?|\d+"
# 'enhanced' is where `lowlight enhance` writes, beside its inputs.
_NOT_DATA = ("enhanced", "__MACOSX", "@eaDir")


def list_pairs(root: Path, split: Split) -> tuple[str, list[Pair]]:
    """The pairs of one split under `root`, and a label that says which folder they came from."""
    if split == "train":
        _refuse_test_folder(root)
    by_split: dict[str | None, list[Path]] = defaultdict(list)
    labels: dict[str | None, set[str]] = defaultdict(set)
    for photo in walk_photos(root, skip=_HELD_OUT if split == "train" else ()):
        named = [part for part in photo.relative_to(root).parts[:-1] if split_of(part)]
        kind = split_of(named[-1]) if named else None
        by_split[kind].append(photo)
        labels[kind].update(named[-1:])
    for kind in ("train", None) if split == "train" else (*_HELD_OUT, None):
        if kind in by_split:
            label = ", ".join(sorted(labels[kind])) or _unsplit_label(root)
            return label, _pair_up(root, by_split[kind])
    if by_split:
        raise DatasetError(
            f"{root} holds only training data; to score that, pass its training folder as --dataset"
        )
    outside = " outside its test folders" if split == "train" else ""
    raise DatasetError(f"{root} holds no photos{outside}")


def walk_photos(
    folder: Path, skip: tuple[str, ...] = (), _above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Every photo under a folder, without entering the folders of the splits in `skip`."""
    place = folder.resolve()
    if place in _above:
        return
    yield from find_photos(folder)
    for child in subfolders(folder):
        if not {split_of(child.name), split_of(child.resolve().name)} & set(skip):
            yield from walk_photos(child, skip, _above | {place})


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder that could hold data."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir()]
    return [folder / n for n in sorted(names) if not n.startswith(".") and n not in _NOT_DATA]


def split_of(folder_name: str) -> str | None:
    """The split that a name such as 'eval15', 'Training data' or 'test_low' stands for."""
    words = [w for w in _words(folder_name) if not _lookup(w.removesuffix("s"), _ROLES)]
    return _lookup(words[-1], _SPLITS) if words else None


def role_of(folder_name: str) -> str | None:
    """'low' or 'high' for a name such as 'Low', 'inputs' or 'ground_truth'."""
    words = [word for word in _words(folder_name) if not _lookup(word, _SPLITS)]
    return _lookup("".join(words).removesuffix("s"), _ROLES)


def _words(name: str) -> list[str]:
    return [w for w in re.findall(r"[^\W_]+", name.casefold()) if not re.fullmatch(_FILLER, w)]


def _lookup(word: str, patterns: dict[str, str]) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.fullmatch(pattern, word)), None)


def _unsplit_label(root: Path) -> str:
    if split_of(root.name):
        return root.name
    has_splits = any(split_of(child.name) for child in subfolders(root))
    return "outside the split folders" if has_splits else WHOLE_FOLDER


def _refuse_test_folder(root: Path) -> None:
    for place in (root.absolute(), root.resolve()):
        for folder in (place, *place.parents):
            # Higher up, the name alone is no evidence: /home/test is somebody's home.
            if split_of(folder.name) in _HELD_OUT and (
                folder == place
                or any(split_of(other.name) == "train" for other in subfolders(folder.parent))
            ):
                raise DatasetError(
                    f"{folder} is named like a test split, and test data is never trained on; "
                    "pass the training folder, or rename this one if it is not test data"
                )


def _pair_up(root: Path, photos: list[Path]) -> list[Pair]:
    # A group is a photo's folder path with 'low' or 'high' taken out: partners share it.
    groups: dict[Path, dict[str | None, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for photo in photos:
        folders = list(photo.relative_to(root).parts[:-1])
        named = [index for index, name in enumerate(folders) if role_of(name)]
        role = role_of(folders.pop(named[-1])) if named else None
        groups[Path(*folders)][role].append(photo)
    if not any(roles["high"] for roles in groups.values()):
        for roles in groups.values():
            _sort_by_file_name(roles)
    has_lows, has_highs = (any(roles[role] for roles in groups.values()) for role in _ROLES)
    if has_highs and not has_lows:
        raise DatasetError(
            f"{root} holds references but no dark photos; put those in a folder named 'low'"
        )
    found: list[tuple[Path, Path, Path | None]] = []
    for group, roles in groups.items():
        if has_highs:
            found += [(group, *both) for both in pair_photos(roles["low"], roles["high"]).items()]
        else:
            found += [(group, low, None) for low in roles["low" if has_lows else None]]
    shared = os.path.commonpath([group for group, _, _ in found])
    pairs = [
        Pair((group.relative_to(shared) / low.name).as_posix(), low, high)
        for group, low, high in found
    ]
    return sorted(pairs, key=lambda pair: pair.name)


def _sort_by_file_name(roles: dict[str | None, list[Path]]) -> None:
    """Recognise `low00690.png` beside `normal00690.png` in one folder."""
    photos = roles[None] + roles["low"]
    lows = [photo for photo in photos if is_marked(photo, LOW_WORDS)]
    highs = [p for p in photos if is_marked(p, HIGH_WORDS) and not is_marked(p, LOW_WORDS)]
    # Most of the folder must be named so: 'low tide' and 'high tide' among others are no pair.
    if 2 * len(lows + highs) > len(photos) and match_names(lows, highs):
        roles.update({"low": lows, "high": highs, None: []})
