"""Which photos show the same location, so that validation never sees one that training saw."""

from collections.abc import Sequence

import cv2
import numpy as np

SAME_LOCATION = 0.85  # correlation of two layouts of light and shade


def group_locations(pictures: Sequence[np.ndarray]) -> list[int]:
    """A location number for each H x W x 3 picture, from 0, whatever its exposure."""
    layouts = np.stack([_layout(picture) for picture in pictures])
    alike = (layouts @ layouts.T > SAME_LOCATION) | np.eye(len(layouts), dtype=bool)
    labels = np.arange(len(layouts))
    while ((lowest := np.array([labels[row].min() for row in alike])) != labels).any():
        labels = lowest
    return [int(label) for label in np.unique(labels, return_inverse=True)[1]]


def _layout(picture: np.ndarray) -> np.ndarray:
    small = cv2.resize(picture.astype(np.float32), (12, 12), interpolation=cv2.INTER_AREA).mean(2)
    layout = np.log(small / (small.mean() + 1e-9) + 0.3)
    # Many unrelated locations are bright above and dark below: half of that trend is discounted.
    layout = (layout - layout.mean() - (layout.mean(1, keepdims=True) - layout.mean()) / 2).ravel()
    return np.asarray(layout / (np.linalg.norm(layout) + 1e-9))
