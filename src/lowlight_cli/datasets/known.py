"""The data sets that have a name, and how to find one under a root."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lowlight_cli.datasets.layout import Split, role_of, split_of, subfolders
from lowlight_cli.datasets.pairs import Pair, name_some, read_pair
from lowlight_cli.errors import DatasetError


@dataclass(frozen=True)
class KnownSet:
    """A public data set. `folder` matches its folder's name, in letters and digits only."""

    name: str
    folder: str
    home: str
    aliases: tuple[str, ...] = ()
    archive: tuple[str, str] | None = None  # a repository on Hugging Face, and a file in it
    noise_only: bool = False  # its pairs differ in noise alone, and are for testing only
    # The `pixel_digest` of each split, as its authors published it.
    originals: Mapping[Split, str] = field(default_factory=dict)


_LOL_V2_HOME = "https://github.com/flyywh/CVPR-2020-Semi-Low-Light"

KNOWN_SETS = (
    KnownSet(
        "LOL",
        r"lol(v1)?(dataset)?",
        "https://daooshee.github.io/BMVC2018website/",
        aliases=("LOL-v1",),
        archive=("geekyrakshit/LoL-Dataset", "lol_dataset.zip"),
        originals={
            "train": "511b0aecabd2d75148adb004c929d43a285a054706707c3464bd4c1997695698",
            "test": "9b9219973af1557250b0c5cb1b28d6e1f3facda29ae4237cf278e99469383d2a",
        },
    ),
    KnownSet("LOL-v2-real", r"(lolv2)?realcaptured|lolv2real", _LOL_V2_HOME),
    KnownSet("LOL-v2-synthetic", r"synthetic|lolv2syn(thetic)?", _LOL_V2_HOME),
    KnownSet(
        "FiveK",
        r"mit|(mit)?(adobe)?(fivek|5k)(dataset)?",
        "https://data.csail.mit.edu/graphics/fivek/",
        aliases=("MIT",),
    ),
    KnownSet("LSRW", r"lsrw(dataset|huawei|nikon)?", "https://github.com/JianghaiSCU/R2RNet"),
    KnownSet(
        "VOC",
        r"(voc|syntheticlowlight)(dataset)?",
        "https://phi-ai.buaa.edu.cn/project/AgLLNet/index.htm",
    ),
    KnownSet(
        "SIDD",
        r"sidd(val(idation)?)?",
        "https://github.com/alwaysuu/ScoreDVI (its data/SIDD_Val)",
        aliases=("SIDD-Val",),
        noise_only=True,
    ),
    KnownSet("DARKFACE", r"darkface.*", "https://flyywh.github.io/CVPRW2019LowLight/"),
    KnownSet(
        "ExDark",
        r"exdark(dataset)?|exclusivelydark.*",
        "https://github.com/cs-chan/Exclusively-Dark-Image-Dataset",
    ),
)


def known_set(name: str) -> KnownSet | None:
    """The set of that name in any letter case. A path such as `./lol` is not a name."""
    wanted = re.sub(r"[ _-]", "", name.casefold())
    return next((s for s in KNOWN_SETS if wanted in map(_plain, (s.name, *s.aliases))), None)


def locate(known: KnownSet, root: Path) -> Path:
    """The set's own folder, given that folder or one up to two levels above it."""
    if not root.is_dir():
        raise DatasetError(
            f"--root {root} is not a folder; unpack {known.name} and pass its folder"
        )
    children = _possible_sets(root)
    grandchildren = [folder for child in children for folder in _possible_sets(child)]
    for level in (children, grandchildren):
        found = [folder for folder in level if _is_folder_of(known, folder)]
        if len(found) == 1:
            return found[0]
        if _is_folder_of(known, root):
            return root
        if found:
            raise DatasetError(f"{name_some(found)} could each be {known.name}; pass one as --root")
    # Any name will do for the set's folder, but another set must not be scored as this one.
    for folder in (root, *children, *grandchildren):
        for other in KNOWN_SETS:
            if _is_folder_of(other, folder):
                raise DatasetError(
                    f"found {other.name} but no {known.name} in {root}; {how_to_get(known)}"
                )
    return root


def how_to_get(known: KnownSet) -> str:
    """The advice that ends every message about a missing set."""
    return f"get it from {known.home}, unpack it, and pass its folder with --root DIR"


def pixel_digest(pairs: Sequence[Pair]) -> str:
    """A checksum of the pictures themselves, which survives renaming and lossless re-saving."""
    digests = []
    for pair in pairs:
        digest = hashlib.sha256()
        for pixels in read_pair(pair):
            digest.update(b"" if pixels is None else pixels.tobytes())
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _possible_sets(folder: Path) -> list[Path]:
    try:
        children = subfolders(folder)
    except PermissionError:  # such as lost+found at the top of a data disk
        return []
    return [
        child
        for child in children
        if known_set(child.name) or not (split_of(child.name) or role_of(child.name))
    ]


def _is_folder_of(known: KnownSet, folder: Path) -> bool:
    return re.fullmatch(known.folder, _plain(folder.name)) is not None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
