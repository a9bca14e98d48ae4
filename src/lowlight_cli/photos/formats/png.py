"""PNG: libpng for the pixels, at full depth, and the chunks handled here."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import cv2
import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import colour
from lowlight_cli.photos.formats import opencv
from lowlight_cli.photos.formats.refusals import TRUNCATED, require_one_frame
from lowlight_cli.photos.metadata import exif, photoshop
from lowlight_cli.photos.photo import Metadata, Photo, Size
from lowlight_cli.photos.working import set_colour

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = len(SIGNATURE) + 25
_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_COLOUR = (b"iCCP", b"sRGB", b"gAMA", b"cHRM")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_RAW_PROFILE = b"Raw profile type "  # ImageMagick's and ExifTool's hexadecimal text
_INCHES_A_METRE = 1 / 0.0254
_INFLATED_LIMIT = 64 << 20


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name, and the whole of it with length and checksum."""
    position, name = len(SIGNATURE), b""
    while name != b"IEND":
        end = position + 12 + int.from_bytes(data[position : position + 4])
        if end > len(data):
            raise PhotoError(TRUNCATED)
        if (name := data[position + 4 : position + 8]) == bytes(4):
            raise PhotoError(TRUNCATED)
        yield name, memoryview(data)[position:end]
        position = end


def _chunk(name: bytes, payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + name + payload + zlib.crc32(name + payload).to_bytes(4)


def measure(file: BinaryIO) -> Size:
    name, width, height, bits = struct.unpack(">12x4sIIB", file.read(25))
    if name != b"IHDR":
        raise PhotoError("the PNG header is damaged or Apple's variant; save it again as PNG")
    return Size(width, height, bits > 8)


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _INFLATED_LIMIT)


def _text(name: bytes, rest: bytes) -> bytes:
    """What follows the keyword of a text chunk, as plain bytes."""
    if name == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return _inflate(text) if rest.startswith(b"\1") else text
    return _inflate(rest[1:]) if name == b"zTXt" else rest


def _take_text(metadata: Metadata, name: bytes, payload: bytes) -> None:
    keyword, _, rest = payload.partition(b"\0")
    kind = keyword.removeprefix(_RAW_PROFILE).lower()
    if keyword == _XMP_KEYWORD:
        metadata.xmp = _text(name, rest)
    elif kind != keyword.lower() and kind in (b"exif", b"app1", b"xmp", b"iptc", b"8bim"):
        data = bytes.fromhex(_text(name, rest).split(b"\n", 3)[3].decode())
        if kind == b"xmp":
            metadata.xmp = data
        elif kind in (b"exif", b"app1"):
            metadata.exif = metadata.exif or exif.from_payload(data)
        else:
            wrapped = data.startswith(b"8BIM")
            metadata.photoshop |= photoshop.parse(data) if wrapped else photoshop.from_iptc(data)
    else:
        metadata.native.append((name, payload))


def _take_metadata(photo: Photo, name: bytes, payload: bytes) -> None:
    if name == b"eXIf":
        photo.metadata.exif = exif.from_payload(payload)
    elif name == b"pHYs" and payload.endswith(b"\1"):
        x, y = struct.unpack(">IIx", payload)
        photo.metadata.dpi = (x / _INCHES_A_METRE, y / _INCHES_A_METRE)
    elif name in _TEXT:
        _take_text(photo.metadata, name, payload)
    elif name == b"tIME" or name[3:].islower():  # the chunk says that it is safe to copy
        photo.metadata.native.append((name, payload))
    elif name in (b"caBX", b"gmAP"):
        photo.dropped.add("content credentials" if name == b"caBX" else "gain map")


def _take_code_points(photo: Photo, chunk: bytes) -> None:
    primaries, transfer, _, is_full_range = chunk
    if not is_full_range:
        top = np.iinfo(photo.pixels.dtype).max
        levels = (np.arange(top + 1) * 256 / (top + 1) - 16) / 219
        table = np.rint(levels.clip(0, 1) * top).astype(photo.pixels.dtype)
        photo.pixels = colour.look_up(photo.pixels, table)
    photo.colour_chunks.insert(0, (b"cICP", chunk[:3] + b"\1"))
    set_colour(photo, None, (primaries, transfer))


def _take_colour(photo: Photo, chunks: dict[bytes, bytes]) -> None:
    """By the first that there is of cICP, iCCP, sRGB, and gAMA with cHRM."""
    photo.colour_chunks = [(name, chunks[name]) for name in _COLOUR if name in chunks]
    if len(codes := chunks.get(b"cICP", b"")) == 4 and codes[0] in colour.PRIMARIES:
        _take_code_points(photo, codes)
    elif b"iCCP" in chunks:
        set_colour(photo, _inflate(chunks[b"iCCP"].partition(b"\0")[2][1:]))
        photo.colour_chunks = [it for it in photo.colour_chunks if it[0] in (b"gAMA", b"cHRM")]
    elif b"sRGB" not in chunks:
        gamma = int.from_bytes(chunks.get(b"gAMA", b"")[:4]) / 1e5
        # Writers say 1/2.2 when they mean sRGB.
        is_own = 0.1 < gamma < 10 and abs(gamma - 1 / 2.2) > 0.01
        curve = colour.RAMP ** (1 / gamma) if is_own else colour.SRGB_CURVE
        corners = np.frombuffer(chunks.get(b"cHRM", b""), ">u4") / 1e5
        has_corners = len(corners) == 8 and corners[1] > 0
        if is_own or has_corners:
            matrix = colour.colorants(list(corners)) if has_corners else colour.SRGB_COLORANTS
            photo.space = colour.usable_space(curve, matrix)


def decode(data: bytes) -> Photo:
    chunks = list(_chunks(data))
    others = [(name, bytes(whole[8:-4])) for name, whole in chunks if name != b"IDAT"]
    by_name = dict(others)
    if b"acTL" in by_name:
        first_is_a_frame = next(n for n, _ in chunks if n in (b"fcTL", b"IDAT")) == b"fcTL"
        require_one_frame(int.from_bytes(by_name[b"acTL"][:4]) + (not first_is_a_frame))
    # Given only the picture, libpng has no profile or text to complain of on stderr.
    picture = b"".join([SIGNATURE, *(whole for name, whole in chunks if name in _PICTURE)])
    channels = opencv.swap_red_and_blue(opencv.decode(picture, cv2.IMREAD_UNCHANGED))
    bits, colour_type = by_name[b"IHDR"][8:10]
    if colour_type == 4:  # OpenCV widens grey with alpha to four channels
        channels = channels[..., 2:]
    elif colour_type == 0 and b"tRNS" in by_name:  # and overlooks a transparent grey
        top = np.iinfo(channels.dtype).max
        key = int.from_bytes(by_name[b"tRNS"]) * (top // (2**bits - 1))
        channels = np.dstack([channels, (channels != key) * channels.dtype.type(top)])
    photo = Photo.from_channels(channels, "PNG")
    for name, payload in others:
        try:
            _take_metadata(photo, name, payload)
        except zlib.error, struct.error, ValueError, IndexError:
            photo.dropped.add("damaged metadata")
    photo.orientation = exif.orientation(photo.metadata.exif)
    with suppress(zlib.error, ValueError, IndexError):  # viewers take a broken profile for sRGB
        _take_colour(photo, by_name)
    return photo


def _metadata_chunks(photo: Photo) -> Iterator[tuple[bytes, bytes]]:
    metadata = photo.metadata
    if photo.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(photo.icc)
    yield from photo.colour_chunks
    if metadata.dpi:
        x, y = (min(round(value * _INCHES_A_METRE), 2**31 - 1) for value in metadata.dpi)
        yield b"pHYs", struct.pack(">IIB", x, y, 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP_KEYWORD + bytes(5) + metadata.xmp
    if resources := photoshop.serialise(metadata.photoshop):
        text = b"\nIPTC profile\n%8d\n%s\n" % (len(resources), resources.hex("\n", -36).encode())
        yield b"zTXt", _RAW_PROFILE + b"iptc\0\0" + zlib.compress(text)
    yield from metadata.native


def encode(photo: Photo, quality: int | None) -> bytes:
    import imagecodecs  # OpenCV cannot write grey with alpha

    channels = photo.channels()
    # On photos, matching runs alone is several times faster than a full search, and as small.
    encoded = memoryview(
        imagecodecs.png_encode(
            channels[..., 0] if channels.shape[2] == 1 else channels,
            level=1,
            strategy=imagecodecs.PNG.STRATEGY.RLE,
            filter=imagecodecs.PNG.FILTER.SUB,
        )
    )
    chunks = (_chunk(*chunk) for chunk in _metadata_chunks(photo))
    return b"".join([encoded[:_HEADER_END], *chunks, encoded[_HEADER_END:]])
