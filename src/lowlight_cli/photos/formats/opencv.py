"""OpenCV's codecs, spoken to in RGB."""

from collections.abc import Sequence

import cv2
import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats.refusals import DAMAGED
from lowlight_cli.photos.photo import bands

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def use_calling_thread() -> None:
    """Beside other workers, OpenCV's own would spin between one band and the next."""
    cv2.setNumThreads(1)


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """In place, and by bands: given the whole frame, OpenCV would first copy it."""
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        code = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        for band in bands(pixels):
            pixels[band] = cv2.cvtColor(pixels[band], code)
    return pixels


def decode(data: bytes, flags: int) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise PhotoError(DAMAGED)
    return pixels


def encode(extension: str, channels: np.ndarray, options: Sequence[int] = ()) -> memoryview:
    """Encode an array, and leave it in BGR order."""
    done, encoded = cv2.imencode(extension, swap_red_and_blue(channels), options)
    if not done:
        raise PhotoError(f"the {extension} encoder refused the picture; try --format tif")
    return encoded.reshape(-1).data
