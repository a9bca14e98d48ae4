"""From what the user typed to a list of pairs."""

import os
from dataclasses import dataclass
from pathlib import Path

from lowlight_cli.datasets.download import Progress, download
from lowlight_cli.datasets.known import (
    KNOWN_SETS,
    KnownSet,
    known_set,
    locate,
    pixel_digest,
)
from lowlight_cli.datasets.layout import Split, list_pairs, split_of
from lowlight_cli.datasets.pairs import Pair
from lowlight_cli.errors import DatasetError
from lowlight_cli.store.disk import atomic_write, cache_dir


@dataclass(frozen=True)
class Dataset:
    """One split of a data set. `split` is a label for people, such as 'eval15'."""

    name: str
    root: Path
    split: str
    pairs: list[Pair]

    @property
    def has_references(self) -> bool:
        """Either every pair has a reference or none has."""
        return self.pairs[0].high is not None

    @property
    def noise_only(self) -> bool:
        """Whether its pairs differ in noise alone."""
        return (known := known_set(self.name)) is not None and known.noise_only


def open_dataset(
    name_or_dir: str, *, split: Split, root: Path | None = None, progress: Progress | None = None
) -> Dataset:
    """List a named set or any folder. With split 'train', no test folder is entered.

    `root` applies to named sets only: the set's folder or one above it, remembered for next time.
    `progress` follows a download.
    """
    known = known_set(name_or_dir)
    if known and known.noise_only and split == "train":
        raise DatasetError(f"{known.name} is a test set, and test data is never trained on")
    if known is None:
        folder = _absolute(Path(name_or_dir))
        if not (name_or_dir and folder.is_dir()):
            names = ", ".join(each.name for each in KNOWN_SETS)
            raise DatasetError(f"'{name_or_dir}' is neither a folder nor a known set ({names})")
        return Dataset(folder.name, folder, *list_pairs(folder, split))
    if root is not None:
        folder = locate(known, _absolute(root))
    elif Path(name_or_dir).is_dir():
        folder = locate(known, _absolute(Path(name_or_dir)))
    else:
        folder = _remembered(known) or _downloaded(known, progress)
    if split == "test" and split_of(folder.name) == "train":
        raise DatasetError(
            f"{folder} is {known.name}'s training data; pass the whole set as --root"
        )
    dataset = Dataset(known.name, folder, *list_pairs(folder, split))
    if root is not None:
        with atomic_write(_root_file(known)) as file:
            file.write(os.fsencode(folder))
    return dataset


def is_original(dataset: Dataset, split: Split) -> bool | None:
    """Whether the pictures are the published ones; None for a set with no known checksum."""
    known = known_set(dataset.name)
    if known is None or split not in known.originals:
        return None
    return pixel_digest(dataset.pairs) == known.originals[split]


def _absolute(path: Path) -> Path:
    # Links stay unresolved, since a link's own name may be what says which set it is.
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on an unknown ~name)
    return path.resolve() if ".." in path.parts else path.absolute()


def _root_file(known: KnownSet) -> Path:
    return cache_dir("datasets") / f"{known.name}.root"


def _remembered(known: KnownSet) -> Path | None:
    record = _root_file(known)
    if not record.is_file():
        return None
    folder = Path(os.fsdecode(record.read_bytes()))
    if not (folder.is_absolute() and folder.is_dir()):
        raise DatasetError(
            f"{known.name} was last at {folder}, which is gone; pass its folder with --root DIR, "
            f"or delete {record} to forget it"
        )
    return folder


def _downloaded(known: KnownSet, progress: Progress | None) -> Path:
    folder = _absolute(cache_dir("datasets") / known.name)
    if not folder.is_dir():
        download(known, folder, progress)
    return folder
