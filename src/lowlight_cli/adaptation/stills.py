"""A picture to learn from: a photo, or one frame of a clip."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.plain import read_as_stored
from lowlight_cli.video import extra as video

FRAMES_PER_CLIP = 8


class Still(NamedTuple):
    path: Path
    moment: float | None = None  # as a share of the clip's length
    reference: Path | None = None

    @classmethod
    def of_clip(cls, path: Path) -> list[Still]:
        return [cls(path, number / FRAMES_PER_CLIP) for number in range(FRAMES_PER_CLIP)]

    def read(self) -> tuple[np.ndarray, int]:
        """Whole, with the rows that its sensor had, and the orientation to show it in."""
        if self.moment is None:
            return read_as_stored(self.path)
        try:
            still: tuple[np.ndarray, int] = video.load("decoding").read_still(
                self.path, self.moment
            )
        except (PhotoError, OSError) as error:
            raise PhotoError(f"{self.path}: {error}") from error
        return still
