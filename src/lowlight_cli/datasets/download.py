"""Fetching a data set's archive, and keeping it only if it holds the original pictures."""

import http.client
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import IO

from lowlight_cli.datasets.known import KnownSet, how_to_get, pixel_digest
from lowlight_cli.datasets.layout import list_pairs
from lowlight_cli.errors import DatasetError, PhotoError

Progress = Callable[[int, int | None], None]
"""Told the bytes received so far, and the total if the server states one."""

_LARGEST_SET = 2 * 2**30
_TIMEOUT_SECONDS = 30


def download(known: KnownSet, url: str, destination: Path, progress: Progress | None) -> None:
    """Make `destination` a verified copy of the set, or leave nothing behind."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=destination.parent, prefix=".download-") as scratch,
        tempfile.TemporaryFile(dir=scratch) as archive,
    ):
        unpacked = Path(scratch) / known.name
        try:
            _fetch(url, archive, progress)
            _unpack(archive, unpacked)
            _verify(known, unpacked)
        except (
            OSError,
            http.client.HTTPException,
            zipfile.BadZipFile,
            zlib.error,
            DatasetError,
            PhotoError,
        ) as error:
            raise DatasetError(
                f"could not download {known.name} from {url} ({getattr(error, 'reason', error)}); "
                f"try again, or {how_to_get(known)}"
            ) from error
        if not destination.exists():  # another run may have finished first
            unpacked.rename(destination)


def _fetch(url: str, archive: IO[bytes], progress: Progress | None) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        total, received = response.length, 0
        while chunk := response.read(2**20):
            received += archive.write(chunk)
            if received > _LARGEST_SET:
                raise DatasetError("the archive is far larger than the set")
            if progress:
                progress(received, total)
    if total is not None and received < total:
        raise DatasetError(f"the transfer broke off after {received} of {total} bytes")


def _unpack(archive: IO[bytes], folder: Path) -> None:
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
