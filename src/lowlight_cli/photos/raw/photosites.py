"""Finding and mending stuck photosites, which demosaicing would spread into coloured blobs."""

import cv2
import numpy as np

_REACH = 2  # every mosaic has a photosite's own colour within this distance
_PERIOD = 6  # after which Bayer and X-Trans mosaics both repeat
_SURROUNDINGS = np.ones((2 * _REACH + 1,) * 2, np.uint8)
_SURROUNDINGS[_REACH, _REACH] = 0
_OFFSETS = np.argwhere(_SURROUNDINGS) - _REACH
_ADJACENT = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_DEVIATIONS = 5  # of the noise, by which a stuck photosite stands out at least
_STARS_SPREAD = 0.1  # of a point of light's peak, that a lens and a sensor pass to the next sites
_MOST = 0.002  # of the photosites; more than that are detail


def mend_stuck(mosaic: np.ndarray, pattern: np.ndarray, black: int) -> None:
    """In place. A hot or dead photosite is far from all around it, and the next ones are calm."""
    steps = np.diff(mosaic[:: 4 * _PERIOD + 1, ::_PERIOD].astype(np.float32))
    if steps.size == 0:
        return
    margin = _DEVIATIONS * max(float(np.median(np.abs(steps))), 1)
    highest, lowest = cv2.dilate(mosaic, _SURROUNDINGS), cv2.erode(mosaic, _SURROUNDINGS)
    is_hot = mosaic > cv2.addWeighted(highest, 1.5, highest, 0, margin - 0.5 * black)
    is_dead = mosaic < cv2.addWeighted(lowest, 0.3, lowest, 0, 0.7 * black - margin)
    sites = np.stack(np.divmod(np.flatnonzero(is_hot | is_dead), mosaic.shape[1]), 1)
    if not 0 < len(sites) <= _MOST * mosaic.size:
        return

    def expected(at: np.ndarray) -> np.ndarray:
        """The median of the surrounding photosites of the same colour."""
        around = _inside(at[..., None, :] + _OFFSETS, mosaic.shape)
        is_other = (
            _read(pattern, around % pattern.shape) != _read(pattern, at % pattern.shape)[..., None]
        )
        return np.ma.median(np.ma.masked_array(_read(mosaic, around), is_other), -1).filled(black)

    adjacent = _inside(sites[:, None] + _ADJACENT, mosaic.shape)
    wanted = expected(sites)
    spread = np.median(_read(mosaic, adjacent) - expected(adjacent), 1)
    is_stuck = spread / (_read(mosaic, sites) - wanted + 0.25) < _STARS_SPREAD
    mosaic[*sites[is_stuck].T] = wanted[is_stuck]


def _inside(positions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mirrored at the edges."""
    last = np.array(shape) - 1
    return (last - np.abs(last - np.abs(positions))).clip(0)


def _read(plane: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return plane[positions[..., 0], positions[..., 1]]
