"""Fetching a data set's archive, and keeping it only if it holds the original pictures."""

import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from lowlight_cli.datasets.known import KnownSet, how_to_get, pixel_digest
from lowlight_cli.datasets.layout import list_pairs
from lowlight_cli.errors import DatasetError

Progress = Callable[[int, int | None], None]
"""Told the bytes received so far, and the total if the server states one."""

_LARGEST_SET = 2 * 2**30


def download(known: KnownSet, destination: Path, progress: Progress | None) -> None:
    """Make `destination` a verified copy of the set, or leave nothing there."""
    if known.archive is None:
        raise DatasetError(f"{known.name} has no automatic download; {how_to_get(known)}")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".download-") as scratch:
        unpacked = Path(scratch) / known.name
        try:
            _unpack(_fetch(*known.archive, progress), unpacked)
            _verify(known, unpacked)
        except Exception as error:  # the client passes on its transports' errors, of no common type
            cause = " ".join(str(error).split())
            raise DatasetError(
                f"could not download {known.name} from {known.archive[0]} on Hugging Face"
                f" ({cause}); try again, or {how_to_get(known)}"
            ) from error
        if not destination.exists():  # another run may have finished first
            unpacked.rename(destination)


def _fetch(repository: str, name: str, progress: Progress | None) -> str:
    """The archive's path in Hugging Face's cache."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import tqdm

    class Relay(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if progress:
                progress(int(self.n), self.total and int(self.total))

    return hf_hub_download(repository, name, repo_type="dataset", tqdm_class=Relay)


def _unpack(archive: str, folder: Path) -> None:
    with zipfile.ZipFile(archive) as contents:
        for name in contents.namelist():
            path = PureWindowsPath(name)  # which knows both kinds of slash, and drive letters
            if path.anchor or ".." in path.parts:
                raise DatasetError(f"the archive holds the unsafe path {name}")
        if sum(member.file_size for member in contents.infolist()) > _LARGEST_SET:
            raise DatasetError("the archive unpacks to far more than the set")
        contents.extractall(folder)


def _verify(known: KnownSet, folder: Path) -> None:
    for split, digest in known.originals.items():
        label, pairs = list_pairs(folder, split)
        if pixel_digest(pairs) != digest:
            raise DatasetError(f"the pictures in {label} are not the known originals")
