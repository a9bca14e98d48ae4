import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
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
    def packet(attributes=b"", elements=b""):
        return (
            b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
            b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            b'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="secret-xmp"'
            + attributes + b">" + elements + b"</rdf:Description></rdf:RDF></x:xmpmeta>"
        )  # fmt: skip

    @staticmethod
    def dng(samples, *tags, **options):
        """A camera with sRGB's primaries under light that is weak in blue."""
        matrix = [3241, -1537, -499, -969, 1876, 42, 56, -204, 1057]
        standard = {
            271: ("s", 0, "Lowlight"),
            272: ("s", 0, "Test camera"),
            50706: ("B", 4, (1, 4, 0, 0)),
            50721: ("2i", 9, [n for value in matrix for n in (value, 1000)]),
            50728: ("2I", 3, (1, 1, 1, 1, 1, 2)),
            50778: ("H", 1, 21),
        }
        if samples.ndim == 2:
            standard |= {33421: ("H", 2, (2, 2)), 33422: ("B", 4, (0, 1, 1, 2))}
        standard |= {tag: rest for tag, *rest in tags}
        tifffile.imwrite(
            file := io.BytesIO(),
            np.rint(samples).astype(np.uint16),
            photometric="cfa" if samples.ndim == 2 else "linear_raw",
            planarconfig=None if samples.ndim == 2 else "contig",
            extratags=[(tag, *rest) for tag, rest in standard.items()],
            metadata=None,
            **options,
        )
        return file.getvalue()

    @staticmethod
    def error(first, second):
        return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.fixture(scope="session")
def kit():
    return Kit()
