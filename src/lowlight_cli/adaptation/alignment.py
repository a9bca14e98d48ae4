"""Laying a hand-held reference over its dark photo."""

import cv2
import numpy as np
import torch
from torch import Tensor

from lowlight_cli.model.pictures import luma

SAME_VIEW = 0.6  # the least correlation of two pictures' ranks of brightness
WORTH_MOVING = 0.002  # in that correlation; resampling a tripod's pair would only blur it


def _ranks(picture: np.ndarray) -> np.ndarray:
    """Each pixel's rank in brightness, which no exposure or tone curve changes."""
    smooth = cv2.GaussianBlur(picture, (0, 0), 1)
    ranks = np.searchsorted(np.sort(smooth, axis=None), smooth) / smooth.size
    return ranks.astype(np.float32)


def _warped(picture: np.ndarray, warp: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        picture, warp, picture.shape[:2], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def align(dark: Tensor, reference: Tensor) -> Tensor | None:
    """The square reference, turned, shifted and scaled onto `dark`; None for another view."""
    fixed, moving = (_ranks(luma(picture)[0, 0].numpy()) for picture in (dark, reference))
    if min(fixed.std(), moving.std()) < 0.01:  # featureless, so there is nothing to line up
        return reference
    likeness = [cv2.computeECC(fixed, np.rot90(moving, turns).copy()) for turns in range(4)]
    turns = int(np.argmax(likeness)) if likeness[0] < SAME_VIEW else 0
    reference, moving = reference.rot90(turns, (2, 3)), np.rot90(moving, turns).copy()

    warp = np.eye(2, 3, dtype=np.float32)
    try:
        for reduction in (4, 2):
            small = (
                cv2.resize(
                    x, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA
                )
                for x in (fixed, moving)
            )
            warp[:, 2] /= reduction
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
            warp = np.asarray(
                cv2.findTransformECC(next(small), next(small), warp, cv2.MOTION_AFFINE, stop)[1]
            )
            warp[:, 2] *= reduction
    except cv2.error:  # how OpenCV says that it did not converge
        warp = np.eye(2, 3, dtype=np.float32)
    moved = cv2.computeECC(fixed, _warped(moving, warp))
    # A warp far from the identity has found a likeness between unrelated views.
    plausible = np.abs(warp[:, :2] - np.eye(2)).max() < 0.25
    if plausible and moved >= max(SAME_VIEW, likeness[turns] + WORTH_MOVING):
        pixels = reference[0].permute(1, 2, 0).contiguous().numpy()
        return torch.from_numpy(_warped(pixels, warp)).permute(2, 0, 1)[None]
    return reference if likeness[turns] >= SAME_VIEW else None
