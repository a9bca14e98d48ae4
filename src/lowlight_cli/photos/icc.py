"""Reading and writing ICC profiles (ICC.1)."""

import struct
from functools import lru_cache

import numpy as np

from lowlight_cli.photos.colour import (
    D50_XYZ,
    RAMP,
    SRGB,
    SRGB_COLORANTS,
    ColourSpace,
    usable_space,
)

_HEADER = 128
_MALFORMED = (struct.error, ValueError, KeyError, IndexError, OSError)


def describes(profile: bytes | None, model: bytes) -> bool:
    """Whether a profile is for `RGB `, `GRAY` or `CMYK` pixels."""
    return profile is not None and profile[16:20] == model


def _tags(profile: bytes) -> dict[bytes, bytes]:
    table = profile[_HEADER + 4 :][: 12 * int.from_bytes(profile[_HEADER : _HEADER + 4])]
    entries = struct.iter_unpack(">4sII", table[: len(table) // 12 * 12])
    return {name: profile[start : start + size] for name, start, size in entries}


def _numbers(data: bytes) -> np.ndarray:
    return np.frombuffer(data, ">i4", len(data) // 4) / 65536


def _curve(tag: bytes) -> np.ndarray:
    if tag.startswith(b"curv"):
        points = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(points) < 2:
            return RAMP ** (points[0] / 256 if len(points) else 1)
        return np.interp(RAMP, np.linspace(0, 1, len(points)), points / 65535)
    kind = int.from_bytes(tag[8:10])
    given = _numbers(tag[12:])[: (1, 3, 4, 5, 7)[kind]]
    gamma, a, b, c, d, e, f = np.append(given, (1, 1, 0, 0, 0, 0, 0)[len(given) :])
    power = np.maximum(a * RAMP + b, 0) ** gamma
    return power + c if kind < 3 else np.where(d <= RAMP, power + e, c * RAMP + f)


def _tone_curve(profile: bytes, tags: dict[bytes, bytes]) -> np.ndarray:
    if tag := tags.get(b"gTRC") or tags.get(b"kTRC"):
        return _curve(tag)
    from lowlight_cli.photos.colour_engine import probed_curve

    return probed_curve(profile)


@lru_cache(maxsize=16)
def colour_space(profile: bytes) -> ColourSpace:
    """The space of an RGB or grey profile; sRGB for a broken one, as viewers take it."""
    try:
        tags = _tags(profile)
        curve = np.maximum.accumulate(_tone_curve(profile, tags))
        columns = [_numbers(tags[n][8:20]) for n in (b"rXYZ", b"gXYZ", b"bXYZ") if n in tags]
        matrix = np.stack(columns, axis=1) if columns else SRGB_COLORANTS
        return usable_space(curve, matrix)
    except _MALFORMED:
        return SRGB


def code_points(profile: bytes) -> tuple[int, int] | None:
    """The H.273 primaries and transfer that a profile states, which is how it marks HDR."""
    tag = _tags(profile).get(b"cicp", b"")
    return (tag[8], tag[9]) if len(tag) >= 12 else None


def _xyz(values: np.ndarray) -> bytes:
    return b"XYZ \0\0\0\0" + np.rint(values * 65536).astype(">i4").tobytes()


def profile_of(space: ColourSpace, grey: bool = False) -> bytes:
    """A version 2 display profile, for a space that its file named in some other way."""
    name = b"sRGB\0" if space.is_srgb else b"lowlight: the source's colour space\0"
    points = np.rint(space.curve[::3] * 65535).astype(">u2")
    curve = struct.pack(">4s4xI", b"curv", len(points)) + points.tobytes()
    tags = {
        b"desc": struct.pack(">4s4xI", b"desc", len(name)) + name + bytes(78),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": _xyz(D50_XYZ),
    }
    if grey:
        tags[b"kTRC"] = curve
    else:
        for channel, column in zip((b"r", b"g", b"b"), space.colorants.T, strict=True):
            tags |= {channel + b"XYZ": _xyz(column), channel + b"TRC": curve}
    start = _HEADER + 4 + 12 * len(tags)
    table, body = struct.pack(">I", len(tags)), b""
    for tag, data in tags.items():
        if data not in body:
            body += data + bytes(-len(data) % 4)
        table += struct.pack(">4sII", tag, start + body.index(data), len(data))
    kind = b"mntr" + (b"GRAY" if grey else b"RGB ") + b"XYZ "
    header = struct.pack(
        ">I4xI12s3H6x4s28x", start + len(body), 0x02100000, kind, 2000, 1, 1, b"acsp"
    )
    return (header + _xyz(D50_XYZ)[8:]).ljust(_HEADER, b"\0") + table + body
