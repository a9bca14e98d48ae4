"""From a file's bytes to a Photo. The content decides the format, not the name."""

import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from lowlight_cli.errors import PhotoError, is_out_of_memory, missing_extra
from lowlight_cli.photos.names import is_raw_name
from lowlight_cli.photos.photo import Photo, Size

MAX_PIXELS = 300_000_000

_EXTRA_OF_MODULE = {"pillow_heif": "heic", "rawpy": "raw"}
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RAW_MAGIC = (b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM")
_HEIC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}


@dataclass(frozen=True)
class Header:
    format: str
    size: Size


def codec(format: str) -> ModuleType:
    """The module of `formats` for a format, imported only when a file needs it."""
    try:
        return importlib.import_module(f"lowlight_cli.photos.formats.{format.lower()}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_OF_MODULE:
            raise
        need = missing_extra(_EXTRA_OF_MODULE[error.name], error.name.replace("_", "-"))
        raise PhotoError(f"{format} files need {need}") from error


@contextmanager
def codec_errors(what: str) -> Iterator[None]:
    """Codecs meet a damaged file with every kind of exception; make each a PhotoError."""
    try:
        yield
    except PhotoError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        detail = " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(f"{what} ({detail})") from error


def _identify(file: BinaryIO, name: Path) -> str:
    head = file.read(64)
    file.seek(0)
    if not head:
        raise PhotoError("the file is empty")
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG"):
        return "PNG"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WebP"
    if head.startswith(b"BM") and head[15:18] == bytes(3):
        return "BMP"
    if head[4:8] == b"ftyp":
        brands = {head[at : at + 4] for at in range(8, min(int.from_bytes(head[:4]), 64), 4)}
        if brands & {b"avif", b"avis"}:
            return "AVIF"
        if brands & _HEIC_BRANDS:
            return "HEIC"
        if b"crx " in brands:
            return "RAW"
        raise PhotoError("it is a video, not a photo")
    if is_raw_name(name) or head.startswith(_RAW_MAGIC) or head[8:11] == b"CR\2":
        return "RAW"
    if head.startswith(_TIFF_MAGIC):
        return "RAW" if codec("TIFF").holds_sensor_data(file) else "TIFF"
    if head.startswith(b"GIF8"):
        raise PhotoError("GIF, still or animated, is not supported; save its frames as PNG")
    raise PhotoError("not a JPEG, PNG, TIFF, WebP, AVIF, BMP, HEIC or RAW picture")


def read_header(file: BinaryIO, name: Path) -> Header:
    """A file's format and size, refusing what is too large before any memory goes to it."""
    with codec_errors("the header is damaged or truncated"):
        format = _identify(file, name)
        file.seek(0)
        size = codec(format).measure(file)
    file.seek(0)
    if size.width <= 0 or size.height <= 0:
        raise PhotoError("the header is damaged: it gives the picture no size")
    if size.width * size.height > MAX_PIXELS:
        raise PhotoError(
            f"{size.width} x {size.height} pixels is over the limit of {MAX_PIXELS // 10**6} MP;"
            " scale it down or cut it up"
        )
    return Header(format, size)


def decode(data: bytes, name: Path, at_least: int | None = None) -> Photo:
    """Decode a file; a JPEG may come smaller, with its shorter side `at_least` that long."""
    header = read_header(io.BytesIO(data), name)
    try:
        with codec_errors(f"the {header.format} data is damaged or truncated"):
            reader = codec(header.format).decode
            photo: Photo = reader(data, at_least) if header.format == "JPEG" else reader(data)
    except PhotoError:
        # Some codecs report a failed allocation as damage. If that was it, this fails too.
        np.empty((header.size.height, header.size.width, 12), np.uint8)
        raise
    if not photo.pixels.size:
        raise PhotoError("the header is damaged: it crops the picture to nothing")
    return photo
