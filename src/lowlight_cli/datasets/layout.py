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
    bare_stem,
    is_marked,
    pair_folders,
    pair_photos,
)
from lowlight_cli.errors import DatasetError
from lowlight_cli.photos.folders import walk
from lowlight_cli.photos.names import OUTPUT_FOLDER, is_hidden, is_photo_name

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


def list_pairs(root: Path, split: Split) -> tuple[str, list[Pair]]:
    """The pairs of one split under `root`, and a label that says which folder they came from."""
    if split == "train":
        _refuse_test_folder(root)
    by_split: dict[str | None, list[Path]] = defaultdict(list)
    for photo in sorted(_photos_under(root, skip=_HELD_OUT if split == "train" else ())):
        by_split[split_of(_split_folder(root, photo))].append(photo)
    for kind in ("train", None) if split == "train" else (*_HELD_OUT, None):
        if photos := by_split.get(kind):
            pairs = _pair_simulated(photos) or _pair_up(root, photos)
            label = ", ".join(sorted({_split_folder(root, pair.low) for pair in pairs}))
            return label or _unsplit_label(root), pairs
    if by_split:
        raise DatasetError(
            f"{root} holds only training data; to score that, pass its training folder as --dataset"
        )
    outside = " outside its test folders" if split == "train" else ""
    raise DatasetError(f"{root} holds no photos{outside}")


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, but for hidden ones."""
    return [path for path in sorted(folder.iterdir()) if not is_hidden(path) and path.is_dir()]


def split_of(folder_name: str) -> str | None:
    """The split that a name such as 'eval15', 'Training data' or 'test_huawei' stands for."""
    kinds = _splits_named(folder_name)
    # With spaces it is prose, where the first word proves nothing: 'train station'.
    telling = kinds[-1:] if " " in folder_name else kinds[:1] + kinds[-1:]
    return next((kind for kind in (*_HELD_OUT, "train") if kind in telling), None)


def role_of(folder_name: str) -> str | None:
    """'low' or 'high' for a name such as 'Low', 'inputs' or 'ground_truth'."""
    words = [word for word in _words(folder_name) if not _lookup(word, _SPLITS)]
    return _lookup("".join(words).removesuffix("s"), _ROLES)


def role_by_folder(root: Path, photo: Path) -> tuple[str | None, Path]:
    """The role of the nearest folder that has one, and the photo's folder path without that one."""
    folders = list(photo.relative_to(root).parts[:-1])
    named = [index for index, name in enumerate(folders) if role_of(name)]
    role = role_of(folders.pop(named[-1])) if named else None
    return role, Path(*folders)


def _photos_under(root: Path, skip: tuple[str, ...]) -> Iterator[Path]:
    def descend(folder: Path) -> bool:
        names = (folder.name, folder.resolve().name)
        return folder.name != OUTPUT_FOLDER and not any(split_of(name) in skip for name in names)

    for found in walk(root, descend):
        if isinstance(found, OSError):
            raise found
        if is_photo_name(found):
            yield found


def _splits_named(name: str) -> list[str | None]:
    words = [word for word in _words(name) if not _lookup(word.removesuffix("s"), _ROLES)]
    return [_lookup(word, _SPLITS) for word in words]


def _words(name: str) -> list[str]:
    return [w for w in re.findall(r"[^\W_]+", name.casefold()) if not re.fullmatch(_FILLER, w)]


def _lookup(word: str, patterns: dict[str, str]) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.fullmatch(pattern, word)), None)


def _split_folder(root: Path, photo: Path) -> str:
    """The name of the nearest folder above a photo that stands for a split, if any does."""
    return next(filter(split_of, reversed(photo.relative_to(root).parts[:-1])), "")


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
                (folder == place and _splits_named(folder.name)[-1] in _HELD_OUT)
                or _has_training_twin(folder)
            ):
                raise DatasetError(
                    f"{folder} is named like a test split, and test data is never trained on; "
                    "pass the training folder, or rename this one if it is not test data"
                )


def _has_training_twin(folder: Path) -> bool:
    return any(split_of(other.name) == "train" for other in subfolders(folder.parent))


def _pair_simulated(photos: list[Path]) -> list[Pair]:
    """Recognise Lv et al.'s layout: clean photos in `test`, dark and noisy in `test_lowlight`."""
    folders = {photo.parent for photo in photos}
    for clean in sorted(folders):
        if (noisy := Path(f"{clean}_lowlight")) in folders:
            return pair_folders(noisy, clean)
    return []


def _pair_up(root: Path, photos: list[Path]) -> list[Pair]:
    # A group is a photo's folder path with 'low' or 'high' taken out: partners share it.
    groups: dict[Path, dict[str | None, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for photo in photos:
        role, group = role_by_folder(root, photo)
        groups[group][role].append(photo)
    if not any(roles["high"] for roles in groups.values()):
        for roles in groups.values():
            if named_so := sort_by_file_name(roles[None] + roles["low"]):
                roles.update({"low": named_so[0], "high": named_so[1], None: []})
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
            lows = roles["low" if has_lows else None]
            found += [(low.parent.relative_to(root), low, None) for low in lows]
    shared = os.path.commonpath([group for group, _, _ in found])
    pairs = [
        Pair((group.relative_to(shared) / low.name).as_posix(), low, high)
        for group, low, high in found
    ]
    return sorted(pairs, key=lambda pair: pair.name)


def sort_by_file_name(photos: list[Path]) -> tuple[list[Path], list[Path]] | None:
    """The dark photos and the references, if they are named like `low690.png`, `normal690.png`."""
    lows = [photo for photo in photos if is_marked(photo, LOW_WORDS)]
    highs = [p for p in photos if is_marked(p, HIGH_WORDS) and not is_marked(p, LOW_WORDS)]
    # Much of the folder must be named so: 'low tide' and 'high tide' among others are no pair.
    is_the_rule = 2 * len(lows + highs) > len(photos)
    has_partners = {bare_stem(low) for low in lows} & {bare_stem(high) for high in highs}
    return (lows, highs) if is_the_rule and has_partners else None
