"""JPEG: libjpeg-turbo for the pixels, and the marker segments handled here."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import icc
from lowlight_cli.photos.colour import ADOBE_RGB
from lowlight_cli.photos.formats import extents, mpf, opencv
from lowlight_cli.photos.formats.refusals import TRUNCATED
from lowlight_cli.photos.metadata import exif, photoshop, xmp
from lowlight_cli.photos.photo import Metadata, Photo, Size
from lowlight_cli.photos.working import set_colour

DEFAULT_QUALITY = 95
START, END = b"\xff\xd8", b"\xff\xd9"
_HUFFMAN, _SCAN, _COMMENT = b"\xc4", b"\xda", b"\xfe"
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEGMENT_LIMIT = 65533
_READ_AHEAD = 64

# A kind of segment is a marker and the start of its payload.
_JFIF = (b"\xe0", b"JFIF\0")
_EXIF = (b"\xe1", exif.PREFIX[:5])
_XMP = (b"\xe1", b"http://ns.adobe.com/xap/1.0/\0")
_MORE_XMP = (b"\xe1", b"http://ns.adobe.com/xmp/extension/\0")
_ICC = (b"\xe2", b"ICC_PROFILE\0")
_MPF = (b"\xe2", b"MPF\0")
_PHOTOSHOP = (b"\xed", b"Photoshop 3.0\0")
_ISO_GAIN_MAP = (b"\xe2", b"urn:iso:std:iso:ts:21496")
_ADOBE, _APPLE_MPF = (b"\xee", b"Adobe"), (b"\xe0", b"AMPF")
_REWRITTEN = (_JFIF, _EXIF, _XMP, _MORE_XMP, _ICC, _MPF, _PHOTOSHOP, _ADOBE, _APPLE_MPF)
_STALE = {
    _ISO_GAIN_MAP: "gain map",
    (b"\xea", b"AROT"): "gain map",
    (b"\xe0", b"JFXX"): "embedded preview",
    (b"\xe2", b"FPXR"): "embedded preview",
    (b"\xeb", b"JP"): "content credentials",
}
_SAMPLING = {
    (1, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    (2, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    (2, 2): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
}
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}

Segment = tuple[bytes, bytes]


def _segments(file: BinaryIO) -> Iterator[Segment]:
    """The segments before the first scan. Like libjpeg, this steps over stray bytes."""
    file.seek(len(START))
    previous = b""
    while marker := file.read(1):
        if previous == b"\xff" and 0xC0 <= marker[0] < 0xFF and not 0xD0 <= marker[0] <= 0xD9:
            if marker == _SCAN:
                return
            length = max(int.from_bytes(file.read(2)) - 2, 0)
            if len(payload := file.read(length)) < length:
                break
            yield marker, payload
        previous = marker
    raise PhotoError("the file is truncated before the picture begins")


def _is(segment: Segment, kind: Segment) -> bool:
    return segment[0] == kind[0] and segment[1].startswith(kind[1])


def _payloads(segments: list[Segment], kind: Segment) -> list[bytes]:
    return [segment[1][len(kind[1]) :] for segment in segments if _is(segment, kind)]


def _frame(segments: list[Segment]) -> tuple[Size, int, tuple[int, int]]:
    """The size, the number of components, and the pixels that share a chroma sample."""
    for marker, payload in segments:
        if marker[0] in _FRAME_MARKERS:
            bits, height, width, components, sampling = struct.unpack_from(">BHHBxB", payload)
            return Size(width, height, bits > 8), components, divmod(sampling, 16)
    raise PhotoError("the JPEG header is damaged")


def measure(file: BinaryIO) -> Size:
    return _frame(list(_segments(file)))[0]


def _xmp(segments: list[Segment]) -> bytes | None:
    """The packet together with its extension, whose parts have a digest, a length and an offset."""
    packet = next(iter(_payloads(segments, _XMP)), None)
    if packet is None or b"HasExtendedXMP" not in packet:
        return packet
    parts = {part[:40]: part[40:] for part in _payloads(segments, _MORE_XMP) if part[:32] in packet}
    return xmp.joined(packet, b"".join(parts[head] for head in sorted(parts)))


def _metadata(segments: list[Segment]) -> Metadata:
    block = exif.from_payload(next(iter(_payloads(segments, _EXIF)), None))
    metadata = Metadata(
        exif=block,
        xmp=_xmp(segments),
        photoshop=photoshop.parse(b"".join(_payloads(segments, _PHOTOSHOP))),
        dpi=exif.dpi(block),
    )
    for jfif in _payloads(segments, _JFIF)[:1]:
        unit, x, y = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
        if unit in (1, 2) and x and y:
            metadata.dpi = (x, y) if unit == 1 else (x * 2.54, y * 2.54)
    metadata.native = [
        segment
        for segment in segments
        if (segment[0] == _COMMENT or 0xE0 <= segment[0][0] <= 0xEF)
        and not any(_is(segment, kind) for kind in (*_REWRITTEN, *_STALE))
    ]
    return metadata


def _pixels(
    data: bytes, segments: list[Segment], profile: bytes | None, at_least: int | None
) -> np.ndarray:
    size, components, _ = _frame(segments)
    if size.deep:
        raise PhotoError("12-bit JPEG is not supported; convert it to a 16-bit TIFF")
    if components == 4:
        from PIL.JpegImagePlugin import JpegImageFile

        from lowlight_cli.photos.colour_engine import cmyk_to_srgb

        return cmyk_to_srgb(np.asarray(JpegImageFile(io.BytesIO(data))), profile)
    flags = cv2.IMREAD_GRAYSCALE if components == 1 else cv2.IMREAD_COLOR_RGB
    if at_least:
        spare = min(size.width, size.height) // at_least
        flags |= next((flag for step, flag in _REDUCTIONS.items() if step <= spare), 0)
    return opencv.decode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)


def _codes_flat_as_zeros(segments: list[Segment]) -> bool:
    """Whether zero bits mean "end of block" in luma. In the standard tables they do not."""
    for tables in (payload for marker, payload in segments if marker == _HUFFMAN):
        while len(tables) > 17:
            if tables[0] == 0x10 and tables[17] == 0:  # the first AC table, and its first symbol
                return True
            tables = tables[17 + sum(tables[1:17]) :]
    return False


def decode(data: bytes, at_least: int | None = None) -> Photo:
    file = io.BytesIO(data)
    segments = list(_segments(file))
    end = data.find(END, file.tell())
    if end < 0:  # some cameras leave the marker out; zeros are what an interrupted copy leaves
        end = extents.content_end(data)
    is_baseline = any(marker in (b"\xc0", b"\xc1") for marker, _ in segments)
    stream = data
    if is_baseline and data.find(b"\xff" + _SCAN, file.tell(), end) < 0:
        if not _codes_flat_as_zeros(segments) and data.find(extents.SECTOR, file.tell(), end) >= 0:
            raise PhotoError(TRUNCATED)
        # At an early end marker libjpeg paints the rest grey; with none, running out is an error.
        stream = b"".join([memoryview(data)[:end], bytes(_READ_AHEAD)])
    profile = b"".join(part[2:] for part in sorted(_payloads(segments, _ICC))) or None
    photo = Photo.from_channels(_pixels(stream, segments, profile, at_least), "JPEG")
    _, components, photo.chroma_step = _frame(segments)
    photo.metadata, photo.lossless = _metadata(segments), False
    photo.orientation = exif.orientation(photo.metadata.exif)
    if components == 4:
        photo.dropped.add("CMYK (now sRGB)")
        photo.icc = icc.profile_of(photo.space)
    else:
        set_colour(photo, profile)
        if not profile and exif.declares_adobe_rgb(photo.metadata.exif):
            photo.space = ADOBE_RGB
    photo.dropped |= {what for kind, what in _STALE.items() if _payloads(segments, kind)}
    _take_trailer(photo, data, segments, end + len(END))
    return photo


def _take_trailer(photo: Photo, data: bytes, segments: list[Segment], end: int) -> None:
    """Keep further views of the scene, and name whatever else follows the picture."""
    attached = []
    for index in _payloads(segments, _MPF)[:1]:
        attached = mpf.attachments(data, data.index(index), end)
    for kind, picture in attached:
        inner = list(_segments(io.BytesIO(picture)))
        if _payloads(inner, _ISO_GAIN_MAP) or xmp.mentions_gain_map(
            b"".join(_payloads(inner, _XMP))
        ):
            photo.dropped.add("gain map")
        elif mpf.is_preview(kind):
            photo.dropped.add("embedded preview")
        elif mpf.is_view(kind) or _frame(inner)[:2] == _frame(segments)[:2]:
            if _frame(inner)[0] > _frame(segments)[0]:
                raise PhotoError("it holds several pictures of different sizes; save each alone")
            photo.other_views.append(decode(picture))
        else:
            photo.dropped.add("depth map or mask")
    if data.find(b"ftyp", end) >= 0:
        photo.dropped.add("motion photo video")
    elif not attached and data[end:].strip(b"\0\xff"):
        photo.dropped.add("data after the picture")


def _split(data: bytes, room: int) -> list[bytes]:
    return [data[start : start + room] for start in range(0, len(data), room)]


def _xmp_segments(packet: bytes) -> list[Segment]:
    """One segment, and for a long packet the extension that XMP part 3 defines."""
    room = _SEGMENT_LIMIT - len(_XMP[1])
    packet, extension = (packet, b"") if len(packet) <= room else xmp.split(packet, room)
    prefix = _MORE_XMP[1] + xmp.digest(extension) + len(extension).to_bytes(4)
    return [(_XMP[0], _XMP[1] + packet)] + [
        (_MORE_XMP[0], prefix + (65000 * number).to_bytes(4) + part)
        for number, part in enumerate(_split(extension, 65000))
    ]


def _header_segments(photo: Photo) -> list[Segment]:
    metadata = photo.metadata
    x, y = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
    segments = [(_JFIF[0], _JFIF[1] + struct.pack(">3B2H2x", 1, 1, bool(metadata.dpi), x, y))]
    if block := metadata.exif:
        if len(block) > exif.JPEG_LIMIT:
            block = exif.without_bulk(block)
            photo.dropped.add("MakerNote and long EXIF fields (over JPEG's 64 KB)")
        segments.append((_EXIF[0], exif.PREFIX + block))
    if metadata.xmp:
        segments += _xmp_segments(metadata.xmp)
    parts = _split(photo.icc or b"", _SEGMENT_LIMIT - len(_ICC[1]) - 2)
    for number, part in enumerate(parts, 1):
        segments.append((_ICC[0], _ICC[1] + bytes([number, len(parts)]) + part))
    for part in _split(
        photoshop.serialise(metadata.photoshop), _SEGMENT_LIMIT - len(_PHOTOSHOP[1])
    ):
        segments.append((_PHOTOSHOP[0], _PHOTOSHOP[1] + part))
    return segments + metadata.native


def _joined(segments: list[Segment]) -> bytes:
    return b"".join(
        b"\xff" + marker + (len(payload) + 2).to_bytes(2) + payload for marker, payload in segments
    )


def encode(photo: Photo, quality: int | None) -> bytes:
    sampling = _SAMPLING.get(photo.chroma_step, _SAMPLING[1, 1])
    options = [cv2.IMWRITE_JPEG_QUALITY, quality or DEFAULT_QUALITY]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    encoded = opencv.encode(".jpg", photo.pixels, options)
    picture = encoded[4 + int.from_bytes(encoded[4:6]) :]  # past OpenCV's own JFIF segment
    head = START + _joined(_header_segments(photo))
    others = [encode(view, quality) for view in photo.other_views]
    if others:
        index_at = len(head) + 4 + len(_MPF[1])
        index = mpf.index(index_at, len(picture), [len(other) for other in others])
        head += _joined([(_MPF[0], _MPF[1] + index)])
    return b"".join([head, picture, *others])
