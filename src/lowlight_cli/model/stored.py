"""A weights file as plain arrays, which is all that the CPU's runtime needs: no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lowlight_cli.errors import WeightsError
from lowlight_cli.model.files import Arrays, checksum, read_file, under
from lowlight_cli.storage import shipped

ILLUMINATION = "illumination."  # the start of its arrays' names


@dataclass(frozen=True)
class StoredWeights:
    path: Path
    arrays: Arrays  # by their names in `Model`
    architecture: dict[str, Any]

    def fingerprint(self, part: str = "") -> str:
        return fingerprint_of(under(part, self.arrays))


def fingerprint_of(arrays: Arrays) -> str:
    return checksum(arrays)[:16]


def read_weights(path: Path | None = None) -> StoredWeights:
    """The weights in a file, or the shipped ones."""
    path = path or shipped("base")
    arrays, details = read_file(path, "weights")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise WeightsError(f"{path} holds values that are not finite; its training diverged")
    return StoredWeights(path, arrays, details["architecture"])
