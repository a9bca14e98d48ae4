"""Make training pairs from a folder of bracketed exposures in no order, such as SICE's.

Frames of one view are found by their edges. The one nearest mid grey becomes the reference of
each dark one. Usage: python benchmarks/pair_exposures.py FOLDER OUT
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from lowlight_cli.photos import find_photos, read_rgb

SAME_VIEW = 0.6  # correlation of two frames' edges
DARK, REFERENCE = (3, 60), (105, 150)  # mean luma
MOST_BLOWN = 0.12  # of a reference's pixels
MOST_LIT = 0.1  # of a dark frame's pixels: a larger lit area is washed out in the reference


def describe(path: Path) -> tuple[float, float, float, np.ndarray]:
    """A frame's mean luma, its lit and blown shares, and its edges whatever the exposure."""
    grey = cv2.cvtColor(read_rgb(path), cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = np.log(cv2.resize(grey, (96, 96), interpolation=cv2.INTER_AREA) + 1)
    edges = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    edges = (edges / np.sqrt(cv2.GaussianBlur(edges**2, (0, 0), 3) + 1e-4)).ravel()
    return grey.mean(), (grey > 120).mean(), (grey >= 248).mean(), edges / np.linalg.norm(edges)


def main(folder: Path, out: Path) -> None:
    paths = find_photos(folder)
    means, lit, blown, edges = map(np.array, zip(*map(describe, paths), strict=True))
    usable = (REFERENCE[0] <= means) & (means <= REFERENCE[1]) & (blown <= MOST_BLOWN)
    count = 0
    for dark in np.flatnonzero((DARK[0] <= means) & (means <= DARK[1]) & (lit <= MOST_LIT)):
        if (partners := np.flatnonzero(usable & (edges @ edges[dark] > SAME_VIEW))).size:
            reference = partners[np.abs(means[partners] - 128).argmin()]
            for side, index in (("low", dark), ("high", reference)):
                (out / side).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(paths[index], out / side / paths[dark].name)
            count += 1
    print(f"{count} pairs in {out}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
