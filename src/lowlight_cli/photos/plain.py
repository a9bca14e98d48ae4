"""Photos as plain sRGB arrays, for training, scoring and previews."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lowlight_cli.errors import NO_MEMORY, PhotoError
from lowlight_cli.photos.names import format_of
from lowlight_cli.photos.photo import Photo, upright
from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.working import model_view
from lowlight_cli.photos.writing import encode


def read_rgb(path: Path, *, at_least: int | None = None) -> np.ndarray:
    """A photo as the model sees it, upright: H x W x 3, sRGB-encoded, uint8 or uint16.

    With `at_least`, a JPEG may come reduced, its shorter side no less than that.
    """
    return upright(*read_as_stored(path, at_least=at_least))


def read_as_stored(path: Path, *, at_least: int | None = None) -> tuple[np.ndarray, int]:
    """The same with its rows as the sensor had them, and the orientation to show it in."""
    with naming_errors(path):
        photo = decode(path.read_bytes(), path, at_least)
    return model_view(photo), photo.orientation


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Whatever keeps a photo from being read becomes a PhotoError that names it."""
    try:
        yield
    except OSError as error:
        raise PhotoError(f"{path}: {error.strerror}") from error
    except MemoryError as error:
        raise PhotoError(f"{path}: {NO_MEMORY}") from error
    except PhotoError as error:
        raise PhotoError(f"{path}: {error}") from error


def encode_rgb(pixels: np.ndarray, extension: str, quality: int | None = None) -> bytes:
    """An RGB array of uint8 or uint16 as a file's bytes, with no metadata."""
    return encode(Photo.from_channels(pixels.copy(), "array"), format_of(extension), quality)
