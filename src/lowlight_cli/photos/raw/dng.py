"""What a DNG asks of its reader and LibRaw leaves out (the DNG specification, 1.7)."""

import io
import struct
from collections.abc import Iterator

import cv2
import numpy as np
import tifffile

from lowlight_cli.photos.formats import tiff
from lowlight_cli.photos.metadata import directories
from lowlight_cli.photos.metadata.directories import LONG, SHORT, Block, Directory, pack

_WHITE_LEVEL, _CROP_ORIGIN, _CROP_SIZE, _ACTIVE_AREA = 50717, 50719, 50720, 50829
_EXPOSURES = 50730, 51109  # the camera's baseline, and its profile's offset
_INTERLEAVE = 50975, 52547  # of rows, and of columns
_OPCODE_LISTS = 51009, 51022  # for linear values: before demosaicing, and after
_WARPS, _VIGNETTE, _POLYNOMIAL, _GAIN_MAP = (1, 2, 14), 3, 8, 9
_LOSSY_JPEG, _JPEG_XL = 34892, 52546
_TILES = 322, 323, 324, 325
_SENSOR_DATA = tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW


class Dng:
    def __init__(self, data: bytes) -> None:
        self._block = Block(data)
        self._first = self._block.fields(self._block.first)
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            pages = tiff.with_children(file.pages.first)
        self._page = next(
            it for it in pages if it.photometric in _SENSOR_DATA and not it.subfiletype
        )
        self._fields = self._block.fields(self._page.offset)
        self.size = int(self._page.imagewidth), int(self._page.imagelength)
        self.is_jpeg_xl = self._page.compression == _JPEG_XL

    @classmethod
    def of(cls, data: bytes) -> Dng | None:
        block = Block(data)
        is_dng = data.startswith((b"II", b"MM")) and tiff.DNG_VERSION in block.fields(block.first)
        return cls(data) if is_dng else None

    def _values(self, tag: int) -> list[float]:
        return self._block.values(self._fields.get(tag) or self._first.get(tag))

    def baseline_exposure(self) -> float:
        """In stops."""
        return float(np.clip(sum(sum(self._values(tag)) for tag in _EXPOSURES), -8, 8))

    def active_area(self) -> tuple[slice, slice]:
        top, left, bottom, right = map(int, self._values(_ACTIVE_AREA) or (0, 0, *self.size[::-1]))
        return slice(top, bottom), slice(left, right)

    def crop(self) -> tuple[float, float, float, float] | None:
        """The finished picture's left, top, width and height on the sensor."""
        origin, size = self._values(_CROP_ORIGIN) or [0, 0], self._values(_CROP_SIZE)
        if len(origin) != 2 or len(size) != 2:
            return None
        rows, columns = self.active_area()
        return columns.start + origin[0], rows.start + origin[1], size[0], size[1]

    def uncompressed(self) -> bytes:
        """The file with plain samples, since LibRaw cannot decode JPEG XL."""
        data, order = self._block.data, self._block.order
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            pages = tiff.with_children(file.pages.first)
            samples = next(it for it in pages if it.offset == self._page.offset).asarray(
                maxworkers=1
            )
        for axis, tag in enumerate(_INTERLEAVE):
            if (factor := int(sum(self._values(tag)))) > 1:
                stored = (np.arange(samples.shape[axis]) % factor).argsort(kind="stable")
                samples = samples.take(stored.argsort(), axis)
        fields: Directory = {}
        if samples.dtype.kind != "f":
            samples, count = samples.astype(np.uint16), self._page.samplesperpixel
            fields[_WHITE_LEVEL] = pack(order, LONG, *[2**self._page.bitspersample - 1] * count)
        # This becomes the first directory and the only one, so it takes the colour tags too.
        fields |= {tag: field for tag, field in self._first.items() if tag >= tiff.DNG_VERSION}
        fields |= {tag: self._first[tag] for tag in (271, 272, 274) if tag in self._first}
        fields |= self._fields
        edited = bytearray(data + bytes(len(data) % 2))
        fields |= {
            258: pack(order, SHORT, *[8 * samples.itemsize] * self._page.samplesperpixel),
            259: pack(order, SHORT, tifffile.COMPRESSION.NONE),
            273: pack(order, LONG, len(edited)),
            278: pack(order, LONG, len(samples)),
            279: pack(order, LONG, samples.nbytes),
        }
        for tag in (*_TILES, *_INTERLEAVE, tiff.CHILDREN):
            fields.pop(tag, None)
        edited += samples.astype(samples.dtype.newbyteorder(">" if order == ">" else "<")).tobytes()
        edited[:8] = directories.header(order, directories.append(edited, order, fields))
        return bytes(edited)

    def opcodes(self) -> Iterator[tuple[int, bytes, bool]]:
        """Each one's number and parameters, and whether it speaks of demosaiced planes."""
        for is_demosaiced, tag in enumerate(_OPCODE_LISTS):
            data, position = self._fields[tag].data if tag in self._fields else b"", 4
            while position + 16 <= len(data):
                number, length = struct.unpack_from(">I8xI", data, position)
                position += 16 + length
                yield number, data[position - length : position], bool(is_demosaiced)

    def corrects_distortion(self) -> bool:
        return any(number in _WARPS for number, _, _ in self.opcodes())

    def has_corrections(self) -> bool:
        return any(self._is_left_to_us(number) for number, _, _ in self.opcodes())

    def _is_left_to_us(self, number: int) -> bool:
        is_linearised_by_libraw = self._page.compression == _LOSSY_JPEG
        return number in (_VIGNETTE, _GAIN_MAP) or (
            number == _POLYNOMIAL and not is_linearised_by_libraw
        )

    def correct(self, light: np.ndarray, colours: np.ndarray | None) -> None:
        """Apply lens shading and curves in place to the active area: H x W x planes, from 0 to 1.

        `colours` gives each photosite's, if it is a mosaic. Shading is smooth, so what is meant
        for after demosaicing does the same before it.
        """
        for number, parameters, is_demosaiced in self.opcodes():
            if number == _VIGNETTE:
                light *= _vignette(parameters, *light.shape[:2])[..., None]
            elif self._is_left_to_us(number):
                _correct_area(light, colours if is_demosaiced else None, number, parameters)


def _correct_area(
    light: np.ndarray, colours: np.ndarray | None, number: int, parameters: bytes
) -> None:
    """With `colours`, the opcode's planes are those colours of the mosaic."""
    top, left, bottom, right, first, count, down, across = struct.unpack_from(">8I", parameters)
    area = slice(top, bottom or None, down), slice(left, right or None, across)
    for plane in range(first, min(first + count, light.shape[2] if colours is None else 3)):
        values = light[*area, plane if colours is None else 0]
        if number == _POLYNOMIAL:
            changed = np.polyval(np.frombuffer(parameters, ">f8", offset=36)[::-1], values)
        else:
            changed = values * _gains(parameters[32:], plane - first, area, light.shape[:2])
        np.copyto(values, changed, where=True if colours is None else colours[area] == plane)


def _gains(
    parameters: bytes, plane: int, area: tuple[slice, slice], size: tuple[int, ...]
) -> np.ndarray:
    """A GainMap at each pixel of its area. Its grid lies in fractions of the whole picture."""
    rows, columns, *placing, planes = struct.unpack_from(">2I4dI", parameters)
    grid = np.frombuffer(parameters, ">f4", rows * columns * planes, 44).reshape(rows, columns, -1)
    weights = []
    for span, side, points, spacing, origin in zip(
        area, size, (rows, columns), placing[:2], placing[2:], strict=True
    ):
        at = ((np.arange(side)[span] + 0.5) / side - origin) / (spacing or 1)
        nearness = 1 - np.abs(at.clip(0, points - 1)[:, None] - np.arange(points))
        weights.append(nearness.clip(0).astype(np.float32))
    return weights[0] @ grid[..., min(plane, planes - 1)].astype(np.float32) @ weights[1].T


def _vignette(parameters: bytes, height: int, width: int) -> np.ndarray:
    """FixVignetteRadial: a polynomial in the squared radius, which is 1 at the farthest corner."""
    *terms, centre_x, centre_y = struct.unpack(">7d", parameters)
    farthest = (max(centre_x, 1 - centre_x) * width) ** 2 + (
        max(centre_y, 1 - centre_y) * height
    ) ** 2
    y, x = ((np.arange(512) + 0.5) / 512 - centre for centre in (centre_y, centre_x))
    squared = ((height * y[:, None]) ** 2 + (width * x) ** 2) / farthest
    return cv2.resize(np.polyval([*terms[::-1], 1], squared).astype(np.float32), (width, height))
