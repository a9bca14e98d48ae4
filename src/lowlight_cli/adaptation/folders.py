"""Which files `adapt` learns from, in folders as people keep them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lowlight_cli.datasets import Pair
from lowlight_cli.datasets.layout import (
    role_by_folder,
    role_of,
    sort_by_file_name,
    split_of,
    subfolders,
)
from lowlight_cli.datasets.pairs import match_names, name_some
from lowlight_cli.errors import DatasetError, UsageError
from lowlight_cli.photos import is_photo_name
from lowlight_cli.photos.folders import walk
from lowlight_cli.photos.names import OUTPUT_FOLDER, is_video_name, is_visible_video

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Sources:
    pairs: Sequence[Pair]  # either all have a reference or none has
    like: Sequence[Path] = field(default_factory=list)
    clips: Sequence[Path] = field(default_factory=list)  # only beside photos without references


def find_sources(folder: Path, reference: Path | None, like: Path | None, tell: Tell) -> Sources:
    """The dark photos under `folder`, with their references or the photos to look like."""
    other = reference or like
    if reference and like:
        raise UsageError("--reference and --like are two ways to learn; give one of them")
    if reference and reference.resolve() == folder.resolve():
        raise UsageError(f"{folder} cannot be its own --reference; name the folder of references")
    files = _photos(folder, other, tell, with_videos=not reference)
    clips = [path for path in files if is_video_name(path)]
    lows, highs = _by_role(folder, [path for path in files if not is_video_name(path)])
    if not lows and (highs or not clips):
        raise DatasetError(f"{folder} holds references but no dark photos")
    if reference:
        return Sources(_paired(folder, lows, reference, _photos(reference, folder, tell), tell))
    if highs and not like:
        return Sources(_paired(folder, lows, folder, highs, tell))
    liked = _photos(like, folder, tell) if like else []
    return Sources([Pair(low.name, low, None) for low in lows], liked, clips)


def _photos(folder: Path, but: Path | None, tell: Tell, with_videos: bool = False) -> list[Path]:
    """Subfolders count, as on a memory card, except our own results and a data set's test part."""
    if not folder.is_dir():
        raise DatasetError(f"{folder} is not a folder")

    def descend(child: Path) -> bool:
        held_out = split_of(child.name) in ("test", "validation") and any(
            split_of(sibling.name) == "train" for sibling in subfolders(child.parent)
        )
        return not (
            held_out or child.name == OUTPUT_FOLDER or (but and child.resolve() == but.resolve())
        )

    photos = []
    for found in walk(folder, descend):
        if isinstance(found, OSError):
            tell(f"passed over {found.filename}: {found.strerror}")
        elif is_photo_name(found) or (with_videos and is_visible_video(found)):
            photos.append(found)
    if not photos:
        raise DatasetError(f"{folder} holds no photos")
    return sorted(photos)


def _by_role(root: Path, photos: list[Path]) -> tuple[list[Path], list[Path]]:
    """The dark photos and the references, told apart by their folders' names, or by their own."""
    roles = defaultdict(list)
    for photo in photos:
        roles[role_by_folder(root, photo)[0]].append(photo)
    if roles["high"]:
        return roles["low"] or roles[None], roles["high"]
    return sort_by_file_name(photos) or (photos, [])


def _paired(
    low_root: Path, lows: list[Path], high_root: Path, highs: list[Path], tell: Tell
) -> list[Pair]:
    """By name: within like-named subfolders first, since cameras reuse names, then anywhere."""

    def subfolder(root: Path, photo: Path) -> tuple[str, ...]:
        return tuple(part for part in photo.relative_to(root).parts[:-1] if not role_of(part))

    groups: dict[tuple[str, ...], tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, (root, photos) in enumerate(((low_root, lows), (high_root, highs))):
        for photo in photos:
            groups[subfolder(root, photo)][side].append(photo)
    partners: dict[Path, Path] = {}
    for both in groups.values():
        partners |= match_names(*both)
    spare = sorted(set(highs) - set(partners.values()))
    partners |= match_names([low for low in lows if low not in partners], spare)
    if not partners:
        raise DatasetError(
            f"no reference ({name_some(highs, 2)}) has the name of a dark photo"
            f" ({name_some(lows, 2)}); name partners alike, or use --like for unpaired photos"
        )
    if alone := [low for low in lows if low not in partners]:
        tell(f"passed over, for want of a reference of the same name: {name_some(alone)}")
    return [Pair(low.name, low, partners[low]) for low in lows if low in partners]
