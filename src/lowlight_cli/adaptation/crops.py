"""Pieces of photos at full size, each with the same view in a burst or in a reference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lowlight_cli.adaptation.evidence import CROP, grid_corners
from lowlight_cli.runtime.pixels import white_level

SMALL = 640  # pixels a side at most, at which whole frames are aligned
SAME_VIEW = 0.7  # the least correlation of two aligned frames
MARGIN = 8  # around a crop, for its own small shift
SHARP = 1.35, 1.8  # the largest misfit of a burst, and of one crop; more would teach blur
STILL = 1.5  # a crop whose difference is this many times the usual one has motion in it
# The same for a pair, whose tones differ too, as a difference over the root of the level.
MOST_APART = 0.04
LEAST_OF_REFERENCE = 0.9  # of the photo's size; a smaller reference would teach blur


class AlignablePicture:
    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.reduction = max(1, max(pixels.shape) / SMALL)
        size = [max(1, round(side / self.reduction)) for side in pixels.shape[1::-1]]
        small = cv2.resize(pixels[..., 1].astype(np.float32), size, interpolation=cv2.INTER_AREA)
        # The root keeps lamps from deciding the alignment, and evens out exposures.
        self.small = np.sqrt(cv2.GaussianBlur(small / (small.mean() + 1e-6), (0, 0), 1.2))

    def warp_to(self, other: AlignablePicture) -> np.ndarray | None:
        """The homography from this frame's pixels to another's, if that shows the same view."""
        target = cv2.resize(other.small, self.small.shape[::-1], interpolation=cv2.INTER_AREA)
        if min(self.small.shape) < 32:
            return None
        window = cv2.createHanningWindow(target.shape[::-1], cv2.CV_32F)
        (right, down), _ = cv2.phaseCorrelate(self.small.copy(), target.copy(), window)
        shifted = cv2.computeECC(self.small, np.roll(target, (-round(down), -round(right)), (0, 1)))
        if shifted <= (in_place := cv2.computeECC(self.small, target)):
            right = down = 0
        if not max(shifted, in_place) > SAME_VIEW - 0.2:
            return None
        warp = np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], np.float32)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-5)
        try:
            likeness, found = cv2.findTransformECC(
                self.small, target, warp, cv2.MOTION_HOMOGRAPHY, stop
            )
        except cv2.error:  # how OpenCV says that it did not converge
            return None
        if likeness < SAME_VIEW:
            return None
        own, theirs = (_enlarging(self.small.shape, it.pixels.shape) for it in (self, other))
        return np.asarray(theirs @ found @ np.linalg.inv(own))

    def crop(self, corner: tuple[int, int]) -> np.ndarray:
        """From 0 to 1."""
        top, left = corner
        piece = self.pixels[top : top + CROP, left : left + CROP]
        return piece.astype(np.float32) / white_level(self.pixels.dtype)

    def warped_crop(self, corner: tuple[int, int], warp: np.ndarray) -> np.ndarray | None:
        """Where `warp` takes another frame's crop. None if that is beyond the edge."""
        top, left = corner
        warp = warp @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        ends = cv2.perspectiveTransform(
            np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]]) * (CROP - 1.0), warp
        )[0]
        if (ends < -0.5).any() or (ends > np.array(self.pixels.shape[1::-1]) - 0.5).any():
            return None
        start = (ends.min(0) - MARGIN).clip(0).astype(int)
        stop = (ends.max(0) + MARGIN).astype(int)
        around = self.pixels[start[1] : stop[1], start[0] : stop[0]].astype(np.float32)
        warp = np.array([[1, 0, -start[0]], [0, 1, -start[1]], [0, 0, 1]]) @ warp
        flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
        piece = cv2.warpPerspective(around, warp, (CROP, CROP), None, flags, cv2.BORDER_REFLECT)
        return piece / white_level(self.pixels.dtype)


def _enlarging(small: tuple[int, ...], large: tuple[int, ...]) -> np.ndarray:
    down, across = large[0] / small[0], large[1] / small[1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _compared(own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The other crop's blurred grey in this one's tones, and what is left of this one beside it."""
    own, other = (cv2.GaussianBlur(it.mean(2), (0, 0), 1.5) for it in (own, other))
    centred = (other - other.mean()) / (other.std() + 1e-6)
    terms = np.stack([centred**0, centred, centred**2], -1).reshape(-1, 3).astype(float)
    fitted = terms @ np.linalg.solve(terms.T @ terms + 1e-3 * np.eye(3), terms.T @ own.ravel())
    return fitted.reshape(own.shape), own - fitted.reshape(own.shape)


def _matching(
    own: np.ndarray, corner: tuple[int, int], other: AlignablePicture, warp: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The same view in another frame, and how much of their difference is not like noise.

    Lucas-Kanade steps take up what the whole frame's warp has left.
    """
    for _ in range(3):
        if (warped := other.warped_crop(corner, warp)) is None:
            return None
        piece = warped
        fitted, left_over = _compared(own, piece)
        slopes = np.stack(np.gradient(fitted)[::-1]).reshape(2, -1)
        normal = slopes @ slopes.T + (30 * left_over.var() + 1e-12) * np.eye(2)
        right, down = np.linalg.solve(normal, slopes @ left_over.ravel()).clip(-2, 2)
        if np.hypot(right, down) < 0.08:
            break
        warp = warp @ np.array([[1, 0, right], [0, 1, down], [0, 0, 1]])
    worst = cv2.resize(np.square(left_over), (4, 4), interpolation=cv2.INTER_AREA).max()
    return piece, float(np.sqrt(worst / (own.mean() + 0.05)))


def _corners(
    frame: AlignablePicture, count: int, random: np.random.Generator
) -> list[tuple[int, int]]:
    corners = grid_corners(frame.pixels.shape, CROP, 64)
    return [corners[index] for index in random.permutation(len(corners))[:count]]


def burst_crops(frames: Sequence[AlignablePicture], count: int) -> Iterator[np.ndarray]:
    """About `count` of CROP x CROP x 6: a frame, and the mean of the others where nothing moves.

    They come in order from left to right, so that the last ones can be held out.
    """
    warps = {frame: warp for frame in frames if (warp := frames[0].warp_to(frame)) is not None}
    random, found = np.random.default_rng(0), []
    for frame, warp in warps.items():
        for corner in _corners(frame, -(-count // len(warps)), random):
            own = frame.crop(corner)
            matches = (
                _matching(own, corner, it, warps[it] @ np.linalg.inv(warp))
                for it in warps
                if it is not frame
            )
            # A copy of the same file would teach the restorer to keep its noise.
            found.append(
                (corner[1], own, [it for it in matches if it and np.abs(it[0] - own).mean() > 2e-4])
            )
    if not (errors := [error for *_, others in found for _, error in others]):
        return
    usual = np.quantile(errors, 0.4)
    crops = [
        np.dstack([own, np.mean(still, 0)])
        for _, own, others in sorted(found, key=lambda each: each[0])
        if (still := [piece for piece, error in others if error <= STILL * usual])
    ]
    misfits = [_misfit(crop) for crop in crops]
    if np.median(misfits) <= SHARP[0]:  # or these are views from other places, and no burst
        yield from (crop for crop, misfit in zip(crops, misfits, strict=True) if misfit <= SHARP[1])


def _misfit(crop: np.ndarray) -> float:
    """The two halves' squared difference at edges, over that elsewhere. Noise alone gives 1."""
    own, others = crop[..., :3].mean(2), crop[..., 3:].mean(2)
    slope = np.hypot(*np.gradient(cv2.GaussianBlur(own + others, (0, 0), 1.5)))
    squares = np.square(own - others - cv2.GaussianBlur(own - others, (0, 0), 4))
    at_edges = slope >= np.quantile(slope, 0.8)
    return float(
        squares[at_edges].mean() / (squares[slope <= np.quantile(slope, 0.8)].mean() + 1e-12)
    )


class PairedCrop(NamedTuple):
    pixels: np.ndarray  # CROP x CROP x 6: a dark photo and its reference
    box: np.ndarray  # top, left, bottom and right, as fractions of the frame


def paired_crops(dark: np.ndarray, reference: np.ndarray, count: int) -> Iterator[PairedCrop]:
    """Up to `count` of them."""
    if min(np.divide(reference.shape[:2], dark.shape[:2])) < LEAST_OF_REFERENCE:
        return
    if reference.shape != dark.shape:
        reference = cv2.resize(reference, dark.shape[1::-1], interpolation=cv2.INTER_AREA)
    frame, other = AlignablePicture(dark), AlignablePicture(reference)
    if (warp := frame.warp_to(other)) is None:
        return
    for corner in _corners(frame, count, np.random.default_rng(int(frame.small.sum()))):
        own = frame.crop(corner)
        if (match := _matching(own, corner, other, warp)) and match[1] < MOST_APART:
            box = np.add(corner, [[0], [CROP]]) / dark.shape[:2]
            yield PairedCrop(np.dstack([own, match[0]]), box.ravel())
