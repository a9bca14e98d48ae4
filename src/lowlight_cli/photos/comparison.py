"""A before-and-after picture."""

import numpy as np

from lowlight_cli.photos.photo import Photo, upright
from lowlight_cli.photos.writing import encode, shrunk

_LONGEST_SIDE = 2048


def half(photo: Photo) -> np.ndarray:
    """An upright copy of a photo as it is now, sized for a screen."""
    return upright(shrunk(photo.channels(), _LONGEST_SIDE), photo.orientation)


def side_by_side(before: np.ndarray, photo: Photo) -> bytes:
    """A JPEG of an earlier `half` and the photo now. Of its metadata, only the profile goes in."""
    pair = Photo.from_channels(np.hstack([before, half(photo)]), "array")
    pair.space, pair.icc = photo.space, photo.icc
    return encode(pair, "JPEG")
