"""A weights file as plain arrays, which is all that the CPU's runtime needs: no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lowlight_cli.errors import WeightsError
from lowlight_cli.store.container import Arrays, fingerprint_of, read_file, under, write_file
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.migrations import migrate_weights
from lowlight_cli.store.scenes import CameraProfile

ILLUMINATION, HEAD = "illumination.", "illumination.head."  # the starts of their arrays' names


@dataclass
class StoredWeights:
    path: Path
    arrays: Arrays  # by their names in `Model`
    architecture: dict[str, Any]
    # These two are of the arrays as the file holds them, so a migration changes neither.
    fingerprint: str
    base: str  # the illumination network's fingerprint, by which a scene knows its weights
    camera: CameraProfile

    def restorer_fingerprints(self) -> dict[str, str]:
        modes = self.architecture["restorers"]
        return {mode: fingerprint_of(under(f"restorers.{mode}.", self.arrays)) for mode in modes}


def read_weights(path: Path | None = None) -> StoredWeights:
    """The weights in a file, or the shipped ones, in the current format."""
    path = path or shipped("base")
    arrays, details = read_file(path, "weights")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise WeightsError(f"{path} holds values that are not finite; its training diverged")
    fingerprints = fingerprint_of(arrays), fingerprint_of(under(ILLUMINATION, arrays))
    try:
        arrays, architecture = migrate_weights(arrays, details)
        camera = CameraProfile.from_json(details.get("camera", {}))
    except (KeyError, TypeError, ValueError) as error:
        raise WeightsError(f"{path} does not match its architecture ({error})") from error
    return StoredWeights(path, arrays, architecture, *fingerprints, camera)


def write_weights(path: Path, arrays: Arrays, architecture: dict[str, Any], **notes: Any) -> None:
    write_file(path, "weights", arrays, {"architecture": architecture, **notes})
