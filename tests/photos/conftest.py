import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from lowlight_cli.photos.reading import decode
from lowlight_cli.photos.working import change_photo
from lowlight_cli.photos.writing import encode


class Kit:
    """Makes files with other libraries than the code under test, and runs that code on them."""

    @staticmethod
    def scene(height=48, width=64, top=60):
        """A smooth, dark picture that looks different in every orientation."""
        coarse = np.random.default_rng(0).uniform(0.45, 1, (3, 4, 3))
        coarse *= np.linspace(0.3, 1, 12).reshape(3, 4, 1)
        smooth = cv2.resize(coarse, (width, height))
        return np.rint(smooth * top).astype(np.uint8 if top <= 255 else np.uint16)

    @staticmethod
    def saved(picture, format, **options):
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        image.save(file := io.BytesIO(), format, **options)
        return file.getvalue()

    @staticmethod
    def opened(data):
        return Image.open(io.BytesIO(data))

    @staticmethod
    def decoded(data):
        return decode(data, Path("photo"))

    @staticmethod
    def double(pixels):
        assert pixels.shape[2] == 3 and pixels.flags.c_contiguous and pixels.flags.writeable
        top = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        pixels[...] = np.minimum(pixels * 2.0, top)
        return True

    def enhanced(self, data, format=None, *, change=None, **options):
        """The file with its values doubled. What was dropped is left in `dropped`."""
        photo = self.decoded(data)
        change_photo(photo, change or self.double)
        written = encode(photo, format or photo.format, **options)
        self.dropped = photo.dropped
        return written

    @staticmethod
    def with_segment(jpeg, marker, payload):
        return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload + jpeg[2:]

    @staticmethod
    def error(first, second):
        return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.fixture(scope="session")
def kit():
    return Kit()
