"""Photos as plain sRGB arrays, for training, scoring and previews."""

from pathlib import Path

import cv2
import numpy as np

from lowlight_cli.errors import PhotoError


def read_rgb(path: Path, *, at_least: int | None = None) -> np.ndarray:
    """An upright H x W x 3 array of uint8 or uint16."""
    try:
        data = np.frombuffer(path.read_bytes(), np.uint8)
    except OSError as error:
        raise PhotoError(f"{path}: {error.strerror}") from error
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if data.size else None
    if pixels is None:
        raise PhotoError(f"{path}: not a readable picture")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)


def encode_rgb(pixels: np.ndarray, extension: str, quality: int | None = None) -> bytes:
    """An RGB array as a file's bytes, with no metadata."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if quality else []
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode("." + extension.lstrip("."), bgr, options)[1].tobytes()
