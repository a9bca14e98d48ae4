"""The way from a photo's own colours to the sRGB-encoded RGB that the model sees, and back."""

from collections.abc import Callable

import cv2
import numpy as np

from lowlight_cli.photos import hdr, icc
from lowlight_cli.photos.colour import SRGB, brightest, from_code_points, mix, scaled
from lowlight_cli.photos.photo import Photo, bands

ChangeInPlace = Callable[[np.ndarray], bool]

# Colour outside sRGB that is darker than this (about level 7 of 255) is noise, and is not lifted.
_NOISE_FLOOR = 0.002


def set_colour(
    photo: Photo, profile: bytes | None, code_points: tuple[int, int] | None = None
) -> None:
    """Take a photo's space from its profile or H.273 codes, and tone-map it if it is HDR."""
    if profile and icc.describes(profile, b"GRAY" if photo.grey else b"RGB "):
        photo.icc, photo.space = profile, icc.colour_space(profile)
        code_points = icc.code_points(profile) or code_points
    elif profile and icc.describes(profile, b"RGB "):
        photo.space = icc.colour_space(profile)  # left behind when the picture was made grey
    elif code_points:
        photo.space = from_code_points(*code_points)
    if code_points and code_points[1] in (hdr.PQ, hdr.HLG):
        if photo.alpha is not None and not photo.deep:
            photo.alpha = photo.alpha * np.uint16(257)
        photo.pixels = hdr.tone_map(photo.pixels, code_points[1])
        photo.icc, photo.space, photo.colour_chunks = None, from_code_points(*code_points), []
        photo.dropped.add("HDR range (tone-mapped)")


def _linear_srgb(photo: Photo, band: slice) -> np.ndarray:
    return mix(photo.space.linear(photo.pixels[band]), photo.space.to_srgb)


def as_srgb(photo: Photo, dtype: type = np.uint16) -> np.ndarray:
    """The pixels in sRGB proper, with colours outside it clipped."""
    converted: np.ndarray = np.empty(photo.pixels.shape, dtype)
    for band in bands(converted):
        converted[band] = SRGB.encode(_linear_srgb(photo, band), converted.dtype)
    return converted


def model_view(photo: Photo) -> np.ndarray:
    """H x W x 3 sRGB-encoded values: the photo's own array wherever that will do.

    A gain does the same under any primaries, so Display P3 is shown as it is, at no cost.
    """
    pixels = photo.pixels if photo.space.is_near_srgb else as_srgb(photo)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if photo.grey else pixels


def _store(photo: Photo, view: np.ndarray) -> None:
    """Write a changed view back. What sRGB could not hold is lifted by each pixel's own gain."""
    if photo.grey:
        view = view[..., 1:2]
    if photo.space.is_near_srgb:
        if view is not photo.pixels:
            photo.pixels[...] = view
        return
    from_srgb = np.linalg.inv(photo.space.to_srgb)
    for band in bands(view):
        before, after = _linear_srgb(photo, band), SRGB.linear(view[band])
        shown = np.clip(before, 0, 1)
        gain = (brightest(after) + _NOISE_FLOOR) / (brightest(shown) + _NOISE_FLOOR)
        after += scaled(before - shown, gain)
        photo.pixels[band] = photo.space.encode(mix(after, from_srgb), photo.pixels.dtype)


def change_photo(photo: Photo, change_in_place: ChangeInPlace) -> bool:
    """Let a function change the model's view of a photo; False if it changed nothing."""
    hidden = None if photo.alpha is None else photo.alpha[..., 0] == 0
    if hidden is not None and hidden.any():
        # What lies under full transparency, usually black, must not set the exposure.
        under = photo.pixels[hidden]
        mean = cv2.mean(photo.pixels, (~hidden).view(np.uint8))
        photo.pixels[hidden] = mean[: photo.pixels.shape[2]]
    else:
        under = None
    view = model_view(photo)
    changed = change_in_place(view)
    if changed:
        _store(photo, view)
    if under is not None:
        photo.pixels[hidden] = under
    return any([changed, *(change_photo(other, change_in_place) for other in photo.other_views)])
