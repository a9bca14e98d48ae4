"""The `.xmp` file beside a photo, where editors keep ratings, keywords and places."""

import os
from pathlib import Path

from lowlight_cli.photos.metadata import exif, xmp
from lowlight_cli.photos.photo import Photo


def read_sidecar(source: Path) -> bytes | None:
    """`a.dng.xmp`, as darktable and digiKam name it, or else Lightroom's `a.xmp`."""
    for stem in (source.name, source.stem):
        for extension in (".xmp", ".XMP"):
            if os.path.isfile(path := source.parent / (stem + extension)):  # noqa: PTH113 (a name may be too long)
                return path.read_bytes()
    return None


def add_sidecar(photo: Photo, data: bytes) -> None:
    sidecar, metadata = xmp.Packet(data), photo.metadata
    if sidecar.is_damaged:
        photo.dropped.add("damaged sidecar")
    if position := xmp.position(sidecar):  # most programs look for it in EXIF alone
        metadata.exif = exif.with_position(metadata.exif, *position)
    metadata.xmp = xmp.with_sidecar(metadata.xmp, sidecar, photo.dropped)
