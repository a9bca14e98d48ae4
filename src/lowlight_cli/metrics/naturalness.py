"""NIQE: Mittal, Soundararajan, Bovik, "Making a 'Completely Blind' Image Quality Analyzer", 2013.

Where the paper leaves a choice (borders, resizing, the grid of shapes), the authors' MATLAB release
decides, since published scores come from it.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from lowlight_cli.metrics.fidelity import require_comparable

PATCH = 96
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
# Keys' cubic kernel, stretched by two against aliasing, as MATLAB's imresize(picture, 0.5) has it.
_HALVING_KERNEL = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256


def niqe(picture: np.ndarray) -> float:
    """Distance from the statistics of pristine photos; NaN without two textured patches."""
    require_comparable(picture)
    rows, columns = (side // PATCH for side in picture.shape[:2])
    if rows * columns < 2:
        return math.nan
    full = _studio_luma(picture[: rows * PATCH, : columns * PATCH])
    features = np.hstack([_features(full, PATCH), _features(_halved(full), PATCH // 2)])
    complete = features[np.isfinite(features).all(axis=1)]
    if len(complete) < 2:
        return math.nan
    pristine_mean, pristine_covariance = _pristine_model()
    gap = pristine_mean - np.nanmean(features, axis=0)
    pooled = (pristine_covariance + np.cov(complete, rowvar=False)) / 2
    return math.sqrt(gap @ np.linalg.pinv(pooled, hermitian=True) @ gap)  # Eq. 10


def _studio_luma(picture: np.ndarray) -> np.ndarray:
    """The Y of BT.601 YCbCr, from 16 to 235, in whole levels."""
    return np.rint(picture @ (np.array([65.481, 128.553, 24.966]) / 255) + 16)


def _halved(plane: np.ndarray) -> np.ndarray:
    kernel = _HALVING_KERNEL
    blurred = cv2.sepFilter2D(
        plane, -1, kernel, kernel, anchor=(3, 3), borderType=cv2.BORDER_REFLECT
    )
    return blurred[::2, ::2]


def _normalised(plane: np.ndarray) -> np.ndarray:
    """Eq. 1: each pixel less its local mean, over its local contrast."""
    mean, mean_square = (
        cv2.GaussianBlur(values, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE)
        for values in (plane, plane * plane)
    )
    detail = plane - mean
    # Flat areas leave only rounding error, whose sign would make the score depend on the machine.
    detail[np.abs(detail) < 1e-9] = 0
    return detail / (np.sqrt(np.abs(mean_square - mean * mean)) + 1)


def _features(plane: np.ndarray, size: int) -> np.ndarray:
    """Eighteen numbers for each patch: a fit to its pixels, and to four neighbour products."""
    features = []
    for band in np.split(_normalised(plane), len(plane) // size):
        patches = np.stack(np.hsplit(band, band.shape[1] // size))
        shape, left, right, _ = _fit_asymmetric_gaussian(patches)
        columns = [shape, (left + right) / 2]
        for offset in _NEIGHBOURS:
            products = patches * np.roll(patches, offset, axis=(1, 2))
            shape, left, right, mean = _fit_asymmetric_gaussian(products)
            columns += [shape, mean, left, right]
        features.append(np.column_stack(columns))
    return np.vstack(features)


def _fit_asymmetric_gaussian(patches: np.ndarray) -> tuple[np.ndarray, ...]:
    """Eq. 6 to 8, by matching moments: each patch's shape, left and right scale, and mean."""
    values = patches.reshape(len(patches), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.einsum("pv,pv->p", side, side) for side in sides]
    with np.errstate(invalid="ignore", divide="ignore"):  # a flat patch has no fit
        left = np.sqrt(energies[0] / (values < 0).sum(axis=1))
        right = np.sqrt(energies[1] / (values > 0).sum(axis=1))
        magnitude = sides[1].sum(axis=1) - sides[0].sum(axis=1)
        ratio = magnitude**2 / (values.shape[1] * (energies[0] + energies[1]))
        skew = left / right
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, first, second, third = _gamma_table()
    best = np.abs(second**2 / (first * third) - ratio[:, None]).argmin(axis=1)
    spread = np.sqrt(first[best] / third[best])
    left, right = left * spread, right * spread
    return shapes[best], left, right, (right - left) * second[best] / first[best]


@cache
def _gamma_table() -> tuple[np.ndarray, ...]:
    """The candidate shapes, and the gamma function of 1, 2 and 3 over each."""
    shapes = np.arange(200, 10001) / 1000
    return shapes, *(np.array([math.gamma(k / shape) for shape in shapes]) for k in (1, 2, 3))


@cache
def _pristine_model() -> tuple[np.ndarray, np.ndarray]:
    with np.load(Path(__file__).with_name("constants") / "niqe.npz") as model:
        return model["mean"], model["covariance"]
